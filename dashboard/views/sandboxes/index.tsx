import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Sandboxes(): ReactNode {
  return <Page title="Sandboxes" />;
}
