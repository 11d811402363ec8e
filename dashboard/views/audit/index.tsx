import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Audit(): ReactNode {
  return <Page title="Audit" />;
}
