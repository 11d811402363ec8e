import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Profiles(): ReactNode {
  return <Page title="Profiles" />;
}
