import { newId } from "../../protocol/ids.ts";
import type { ApiRequest, CallOptions } from "./http.ts";

export interface CreationOptions extends CallOptions {
  /** Chosen for you. Pass your own to make a create safe to repeat across runs of your program. */
  idempotencyKey?: string;
}

/** A request that makes a sandbox. Filling one can take long, and the key makes a repeat join the same create. */
export function creation(path: string, options: CreationOptions): ApiRequest {
  const { signal, idempotencyKey, ...body } = options;
  return keyed(path, body, signal, idempotencyKey);
}

/** Long work that a repeat joins, so it is safe to send again. */
export function keyed(path: string, body: object, signal?: AbortSignal, key: string = newId("rq")): ApiRequest {
  return { method: "POST", path, headers: { "idempotency-key": key }, body, patient: true, signal };
}
