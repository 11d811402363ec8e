import type { UseQueryOptions } from "@tanstack/react-query";
import type { Approval, Page, Sandplane } from "../../../client/sdk/index.ts";

/** Shared by the inbox and the menu's count. An expiry is no event, so it is also polled. */
export function pendingQuery(plane: Sandplane): UseQueryOptions<Page<Approval>> {
  return {
    queryKey: ["approvals", "pending"],
    queryFn: () => plane.approvals.list({ state: "pending", pageSize: 50 }).page(),
    refetchInterval: 60_000,
  };
}
