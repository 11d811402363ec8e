import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Secrets(): ReactNode {
  return <Page title="Secrets" />;
}
