import type { ProcessRef } from "../../../../protocol/processes.ts";
import { excerpt } from "../../../audit/details.ts";
import type { DoorInput } from "../../door.ts";

/** Also names the process in the request's audit entry. */
export function refOf({ caller, sandboxId }: DoorInput, selector: ProcessRef["selector"], details = {}): ProcessRef {
  caller.note?.({ details: { ...("pid" in selector ? selector : { tag: excerpt(selector.tag) }), ...details } });
  return { sandboxId, selector };
}
