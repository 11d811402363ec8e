import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Reference(): ReactNode {
  return <Page title="Reference" />;
}
