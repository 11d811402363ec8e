import type { Handlers } from "../../../protocol/peer.ts";
import type { RunnerUsageMethods } from "../../../protocol/usage.ts";
import type { Sandboxes } from "../sandboxes.ts";
import type { Companion, Services } from "../services.ts";

export interface Usage extends Companion {
  methods(sandboxes: Sandboxes): Handlers<RunnerUsageMethods>;
  close(): Promise<void> | void;
}

export function openUsage(_services: Services): Usage {
  return { begin: () => {}, methods: () => ({}), close: () => {} };
}
