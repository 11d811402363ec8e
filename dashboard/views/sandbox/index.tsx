import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function SandboxPage(): ReactNode {
  return <Page title="SandboxPage" />;
}
