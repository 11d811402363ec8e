import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { LIMITS } from "../../protocol/limits.ts";
import { useSession } from "../session.tsx";
import { Choice } from "./fields.tsx";
import { Text } from "./text.tsx";

/** One page of them, since a name is only a courtesy beside an id. */
function useNames(kind: "tokens" | "tenants"): { id: string; name: string }[] {
  const { plane, can } = useSession();
  const { data } = useQuery({
    queryKey: [kind, "names"],
    queryFn: async () => (await plane[kind].list({ pageSize: LIMITS.pageSize }).page()).items,
    enabled: can(kind === "tokens" ? "tokens" : "admin"),
    staleTime: 10_000,
  });
  return data ?? [];
}

export function Named({ name, id }: { name: string | undefined; id: string }): ReactNode {
  if (name === undefined) return <Text>{id}</Text>;
  return (
    <span className="named">
      <strong>
        <Text>{name}</Text>
      </strong>{" "}
      {name !== id && <code className="muted">{id}</code>}
    </span>
  );
}

/** Anyone can give a token any name, so its id is always shown too. */
export function Actor({ id }: { id: string }): ReactNode {
  return <Named id={id} name={useNames("tokens").find((token) => token.id === id)?.name} />;
}

export function TenantName({ id }: { id: string }): ReactNode {
  return <Text>{useNames("tenants").find((tenant) => tenant.id === id)?.name ?? id}</Text>;
}

/** Only an admin has a choice. `none` is what leaving it empty means. */
export function TenantChoice({ none = "Your own" }: { none?: string }): ReactNode {
  const tenants = useNames("tenants").map(({ id, name }): [string, string] => [id, name]);
  return tenants.length > 0 && <Choice label="Tenant" name="tenantId" options={[["", none], ...tenants]} />;
}

export function SandboxLink({ id }: { id: string | null }): ReactNode {
  if (!id) return null;
  return (
    <Link href={`/sandboxes/${encodeURIComponent(id)}`} className="id">
      <Text>{id}</Text>
    </Link>
  );
}
