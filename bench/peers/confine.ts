import { makeCgroups, removeCgroupTrees } from "../../test/support/engines/cgroups.ts";
import { confined } from "../../test/support/engines/confine.ts";
import { defer } from "../harness/cleanup.ts";
import type { ServiceSpec } from "../harness/service.ts";

/** Keeps an engine in namespaces and cgroups of its own, until the clean-up. */
export function confine(name: string, argv: string[]): Pick<ServiceSpec, "argv" | "stopSignal"> {
  const cgroups = makeCgroups(`sandplane-bench-${process.pid}-${name}`);
  defer(() => removeCgroupTrees(cgroups));
  return { argv: confined(cgroups, argv), stopSignal: "SIGKILL" };
}
