import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Approvals(): ReactNode {
  return <Page title="Approvals" />;
}
