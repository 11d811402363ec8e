// A template is the runner's default image, a snapshot, or an image.
import { SandplaneError } from "../../../../protocol/errors.ts";
import { fullReference } from "../../../../protocol/images.ts";
import type { Caller } from "../../../access/caller.ts";
import { SNAPSHOT_ID, snapshotsCalled } from "../../../snapshots/snapshots.ts";

export const DEFAULT_TAG = ":default";
const BUILT_IN = ["base", "code-interpreter-v1"];

export function withoutDefaultTag(template: string): string {
  return template.endsWith(DEFAULT_TAG) ? template.slice(0, -DEFAULT_TAG.length) : template;
}

export const isBuiltIn = (template: string): boolean => BUILT_IN.includes(withoutDefaultTag(template));

export function noTemplate(template: string, why = "there is no such snapshot"): SandplaneError {
  return new SandplaneError("not_found", `template '${template}' not found: ${why}`);
}

export async function resolveTemplate(
  caller: Caller,
  template: string,
): Promise<{ snapshot?: string; image?: string }> {
  if (isBuiltIn(template)) return {};
  const name = withoutDefaultTag(template);
  const [snapshot] = await snapshotsCalled(caller, name, 1);
  if (snapshot) return { snapshot: snapshot.id };
  if (name !== template || SNAPSHOT_ID.test(name) || !fullReference(name)) throw noTemplate(template);
  return { image: name };
}
