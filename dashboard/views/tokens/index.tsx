import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Tokens(): ReactNode {
  return <Page title="Tokens" />;
}
