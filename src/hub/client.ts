import { backoffMs, sleep, withDeadline } from "../../protocol/async.ts";
import { type Call, Channel } from "../../protocol/call.ts";
import { hasCode, messageOf, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Polled, RunnerMethods } from "../../protocol/link.ts";
import type { Reply } from "../../protocol/peer.ts";
import type { Env } from "../env.ts";
import { currentRequestId } from "../log/log.ts";
import { answered } from "./answered.ts";
import type { Answer, Hub } from "./hub.ts";
import { peerOn } from "./socket.ts";

type Method = keyof RunnerMethods;
type Params<Name extends Method> = RunnerMethods[Name]["params"];
type Result<Name extends Method> = RunnerMethods[Name]["result"];
type ValueOf<Answer> = Answer extends { done: true; value: infer Value } ? Value : never;

/** A hub holds an RPC's input whole, in memory that all the runner's tenants share. */
const RPC_INPUT_BYTES = 8 * 1024;
const POLL_PAUSE_MS = 250;
const MOST_ATTEMPTS = 100;
/** An attempt that lasted this long had reached the runner. */
const REACHED_MS = 1000;

/** A new stub each time, because one that has failed stays broken. */
export function hubOf(env: Env, runnerId: string): DurableObjectStub<Hub> {
  return env.HUB.getByName(runnerId);
}

function hubFailure(error: unknown): SandplaneError {
  // Retrying would make an overload worse.
  if ((error as { overloaded?: boolean }).overloaded)
    return new SandplaneError("rate_limited", "the runner's hub is overloaded");
  return new SandplaneError("disconnected", `the hub was reset: ${messageOf(error)}`);
}

/** Decides how long to keep trying a runner that cannot be reached. */
export class Patience {
  #attempts = 0;
  #attemptAt = Date.now();
  #silentSince: number | undefined;

  /** The runner has just been heard. */
  reset(): void {
    this.#attempts = 0;
    this.#silentSince = undefined;
  }

  /** Waits before the next attempt, or throws if there should be none. */
  async after(error: unknown): Promise<void> {
    if (!hasCode(error, "runner_offline", "disconnected")) throw error;
    const now = Date.now();
    if (error.details.silentMs !== undefined) this.#silentSince = now - error.details.silentMs;
    else if (now - this.#attemptAt > REACHED_MS || !this.#silentSince) this.#silentSince = now;
    if (now - this.#silentSince > LIMITS.reconnectGraceMs || this.#attempts >= MOST_ATTEMPTS) {
      const seconds = Math.round((now - this.#silentSince) / 1000);
      throw new SandplaneError("runner_offline", `the runner has not been reachable for ${seconds} s`);
    }
    await sleep(backoffMs(this.#attempts++, 25, 1000));
    this.#attemptAt = Date.now();
  }
}

/** A Worker's way to one runner, through its hub. */
export class RunnerClient {
  readonly #env: Env;
  readonly #runnerId: string;
  readonly #signal: AbortSignal | undefined;
  readonly #tenantId: string;
  readonly #requestId = currentRequestId();

  /**
   * Once `signal` aborts, streams are closed and nothing is sent again. A socket would outlive its request otherwise.
   * Calls count toward the tenant's share of the hub.
   */
  constructor(env: Env, runnerId: string, signal?: AbortSignal, tenantId = "") {
    this.#tenantId = tenantId;
    this.#signal = signal;
    this.#env = env;
    this.#runnerId = runnerId;
  }

  get abandoned(): boolean {
    return this.#signal?.aborted ?? false;
  }

  /** Repeats the call across cut links and hub resets, which every method allows. */
  async request<Name extends Method>(
    method: Name,
    params: Params<Name>,
    input?: Uint8Array,
  ): Promise<Reply<Result<Name>>> {
    const patience = new Patience();
    for (;;) {
      try {
        return await this.attempt(method, params, input);
      } catch (error) {
        await patience.after(error);
        if (this.#signal?.aborted) throw error;
      }
    }
  }

  /** Asks after long work until it is done, or until the time `by`. */
  async poll<Name extends Method>(
    method: Name,
    params: Params<Name>,
    by: number,
    input?: Uint8Array,
  ): Promise<ValueOf<Result<Name>>> {
    const late = (): Error => new SandplaneError("runner_offline", "the runner did not finish in time");
    for (;;) {
      const { result } = await withDeadline(this.request(method, params, input), by - Date.now(), late);
      const answer = result as Polled<ValueOf<Result<Name>>>;
      if (answer.done) return answer.value;
      if (this.#signal?.aborted) throw new SandplaneError("disconnected", "the client left");
      // A runner holds each of these for a while. One that does not must not use up this request's subrequests.
      await sleep(POLL_PAUSE_MS);
    }
  }

  async attempt<Name extends Method>(
    method: Name,
    params: Params<Name>,
    input?: Uint8Array,
  ): Promise<Reply<Result<Name>>> {
    if (input && (method === "exec.stdin" || input.length > RPC_INPUT_BYTES))
      return this.#upload(method, params, input);
    let answer: Answer;
    try {
      answer = (await hubOf(this.#env, this.#runnerId).request(
        method,
        params,
        input,
        this.#tenantId,
        this.#requestId,
      )) as Answer;
    } catch (error) {
      throw hubFailure(error);
    }
    if ("error" in answer) throw SandplaneError.from(answer.error);
    return answer.reply as Reply<Result<Name>>;
  }

  /** A call that streams, on a socket of its own. */
  async open<Name extends Method>(method: Name, params: Params<Name>): Promise<Call<Result<Name>>> {
    const { webSocket } = await hubOf(this.#env, this.#runnerId)
      .fetch(`https://hub/stream?tenant=${encodeURIComponent(this.#tenantId)}`, { headers: { upgrade: "websocket" } })
      .catch((error) => Promise.reject(hubFailure(error)));
    if (!webSocket) throw hubFailure("it refused the socket");
    const peer = peerOn<RunnerMethods>(webSocket, { side: "dialer", credit: { bytes: LIMITS.workerCreditBytes } });
    const call = peer.open(method, params, this.#requestId);
    const cancel = (): void => call.cancel();
    this.#signal?.addEventListener("abort", cancel);
    call.onClose(() => {
      this.#signal?.removeEventListener("abort", cancel);
      peer.close("the call has ended");
    });
    if (this.#signal?.aborted) cancel();
    return call;
  }

  /** The input stays in this Worker until the runner has room for it, and the call ends if this request does. */
  async #upload<Name extends Method>(
    method: Name,
    params: Params<Name>,
    input: Uint8Array,
  ): Promise<Reply<Result<Name>>> {
    const call = await this.open(method, params);
    try {
      await call.send(Channel.data, input);
      call.end();
      const reply = call.collect().then(async (output) => ({ output, result: await call.result }));
      // A process may take as long as it likes to read its stdin.
      return await (method === "exec.stdin" ? reply : answered(reply));
    } finally {
      call.cancel();
    }
  }
}
