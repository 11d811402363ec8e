import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Runners(): ReactNode {
  return <Page title="Runners" />;
}
