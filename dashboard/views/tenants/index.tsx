import type { ReactNode } from "react";
import { Page } from "../../ui/page.tsx";

export function Tenants(): ReactNode {
  return <Page title="Tenants" />;
}
