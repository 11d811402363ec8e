import { DurableObject } from "cloudflare:workers";
import { z } from "zod";
import { Offers } from "../../protocol/api/runners.ts";
import { Turns } from "../../protocol/async.ts";
import { type Call, relay } from "../../protocol/call.ts";
import { Denials } from "../../protocol/denials.ts";
import { type ErrorBody, hasCode, SandplaneError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { CLOSE_REMOVED, Hello, PING, PONG, Reports, type RunnerMethods } from "../../protocol/link.ts";
import type { Peer, Reply, Serve } from "../../protocol/peer.ts";
import { UsageBatch } from "../../protocol/usage.ts";
import { pruneAudit, recordDenials } from "../audit/runner.ts";
import { database, disclose } from "../db/database.ts";
import { migrate } from "../db/migrate.ts";
import type { Env } from "../env.ts";
import { parse } from "../http/parse.ts";
import { log, setLogLevel, type Trace, withTrace } from "../log/log.ts";
import { applyDeadlines } from "../sandboxes/deadlines.ts";
import { secretsForRunner } from "../secrets/secrets.ts";
import { removeAbandonedSnapshots } from "../snapshots/bucket.ts";
import { recordUsage } from "../usage/record.ts";
import { answered } from "./answered.ts";
import { logged } from "./logged.ts";
import { recordHello, recordOffers, recordOffline, recordReports } from "./record.ts";
import { type Attachment, RunnerLink } from "./runner-link.ts";
import { Shares } from "./shares.ts";
import { closeQuietly, peerOn } from "./socket.ts";
import { pendingRemovals, pruneHistory, standingOf } from "./upkeep.ts";

/** Errors lose their class across RPC, so they travel as values. */
export type Answer = { reply: Reply<object | null> } | { error: ErrorBody };

/** Stored, as is the time of the last revocation. It is written when a runner comes or goes, never for a call. */
interface Presence {
  runnerId: string;
  /** When the runner was last heard, if it is known to be away. */
  goneSince?: number;
  removed?: boolean;
}

const GOING_AWAY = 1001;
/** A tenant that has used up its share of calls must still be able to end what holds them. */
const URGENT = new Set<string>(["exec.kill", "sandbox.stop", "sandbox.delete"] satisfies Array<keyof RunnerMethods>);

/** Holds one runner's socket, passes calls to it, and writes its reports to the record. */
export class Hub extends DurableObject<Env> {
  /** Keeps "online" and "offline" from overtaking each other on the way to D1. */
  readonly #presenceWrites = new Turns();
  /** Shared, so that stalled uploads on many sockets cannot fill the hub's memory. */
  readonly #uploadCredit = { bytes: LIMITS.linkCreditBytes };
  readonly #streams = new Shares("streams", LIMITS.hubStreams);
  readonly #calls = new Shares("calls", LIMITS.hubCalls - LIMITS.hubStreams);
  #link: RunnerLink | undefined;

  constructor(state: DurableObjectState, env: Env) {
    super(state, env);
    setLogLevel(env);
    state.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    const socket = state
      .getWebSockets()
      .find((each) => (each.deserializeAttachment() as Attachment).phase !== "closed");
    if (socket) this.#adopt(socket);
  }

  async request(
    method: keyof RunnerMethods,
    params: unknown,
    input?: Uint8Array,
    tenantId = "",
    requestId?: string,
  ): Promise<Answer> {
    const ask = (): Promise<Reply<object | null>> =>
      this.#toRunner((runner) => answered(runner.request(method, params as never, input, requestId)));
    try {
      return {
        reply: await logged(this.#trace(method, requestId), () => this.#calls.hold(tenantId, ask, URGENT.has(method))),
      };
    } catch (error) {
      return { error: disclose(error).toJSON() };
    }
  }

  async remove(): Promise<void> {
    const link = this.#link;
    this.#presence = { runnerId: this.#presence?.runnerId ?? "", removed: true };
    if (link) closeQuietly(link.socket, CLOSE_REMOVED, "removed");
    link?.peer.close("the runner was removed");
    await this.ctx.storage.deleteAlarm();
  }

  /** Shuts out every connection that was let in before that time. */
  revoke(revokedAt: number): void {
    if (revokedAt > this.#revokedAt) this.ctx.storage.kv.put("revokedAt", revokedAt);
    if (this.#link?.predates(revokedAt)) this.#link.peer.close("this runner's credential was revoked");
  }

  /** `/runner/ID` is the runner's own socket. Any other path is a Worker's, for one tenant's calls that stream. */
  override async fetch(request: Request): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    const runnerId = /^\/runner\/(\w+)$/.exec(pathname)?.[1];
    const revokedAt = Number(searchParams.get("revokedAt"));
    // Its removal or revocation can overtake a runner that has just been let in.
    if (runnerId && this.#presence?.removed) return new Response(null, { status: 403 });
    if (runnerId && revokedAt < this.#revokedAt) return new Response(null, { status: 401 });
    const { 0: theirs, 1: ours } = new WebSocketPair();
    const tenantId = searchParams.get("tenant") ?? "";
    const serve: Serve = (method, params, call, requestId) =>
      logged(this.#trace(method, requestId), () =>
        this.#streams.hold(tenantId, () => this.#stream(method, params, call, requestId)),
      );
    if (runnerId) await this.#acceptRunner(ours, runnerId, revokedAt);
    else peerOn(ours, { side: "listener", serve, credit: this.#uploadCredit });
    return new Response(null, { status: 101, webSocket: theirs });
  }

  override webSocketMessage(socket: WebSocket, message: ArrayBuffer | string): void {
    if (socket === this.#link?.socket && typeof message !== "string") this.#link.receive(message);
  }

  override webSocketClose(socket: WebSocket, code: number): void {
    if (socket !== this.#link?.socket) return;
    // A runner that says goodbye is not about to reconnect, so nothing new should wait for it.
    if (code === GOING_AWAY) this.#noteGone(Date.now(), 0);
    this.#link.peer.close("the runner's socket closed");
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket, 1006);
  }

  /** The only work of an idle hub: noticing silence, and applying deadlines. It stops while the runner is away. */
  override async alarm(): Promise<void> {
    await this.ctx.storage.setAlarm(Date.now() + LIMITS.hubAlarmMs);
    this.#link?.closeIfSilent();
    await withTrace(this.#trace("alarm"), () => (this.#link ? this.#upkeep(this.#link) : this.#rest()).catch(disclose));
  }

  async #upkeep(link: RunnerLink): Promise<void> {
    await migrate(this.env.DB);
    const db = database(this.env);
    // The Worker that changed the record may have failed to tell this hub.
    const standing = await standingOf(db, link.runnerId);
    if (standing?.state === "removed") return this.remove();
    if (standing?.revokedAt && link.predates(standing.revokedAt)) return this.revoke(standing.revokedAt);
    await applyDeadlines(db);
    await pruneHistory(db);
    await pruneAudit(db);
    // Trouble with the bucket must not hold up the removals, nor a runner that is away the bucket's.
    await Promise.all([removeAbandonedSnapshots(this.env).catch(disclose), this.#resendRemovals(link)]);
  }

  /** Stops the alarm once the record is sure to have the runner as offline, for the first write may have failed. */
  async #rest(): Promise<void> {
    const goneSince = this.#noteGone(Date.now());
    const runnerId = this.#presence?.runnerId ?? "";
    await this.#presenceWrites.take(() =>
      recordOffline(database(this.env), runnerId, goneSince + LIMITS.reconnectGraceMs),
    );
    if (!this.#link) await this.ctx.storage.deleteAlarm();
  }

  #trace(call: string, requestId?: string): Trace {
    return { source: "hub", requestId, runnerId: this.ctx.id.name, call };
  }

  get #revokedAt(): number {
    return this.ctx.storage.kv.get<number>("revokedAt") ?? 0;
  }

  get #presence(): Presence | undefined {
    return this.ctx.storage.kv.get("presence");
  }

  set #presence(presence: Presence) {
    this.ctx.storage.kv.put("presence", presence);
  }

  async #acceptRunner(socket: WebSocket, runnerId: string, revokedAt: number): Promise<void> {
    const earlier = this.#link;
    this.ctx.acceptWebSocket(socket);
    socket.serializeAttachment({
      runnerId,
      revokedAt,
      connectedAt: Date.now(),
      phase: "greeting",
    } satisfies Attachment);
    this.#adopt(socket);
    earlier?.peer.close("the runner connected again");
    this.#presence = { runnerId };
    await this.ctx.storage.setAlarm(Date.now() + LIMITS.hubAlarmMs);
  }

  #adopt(socket: WebSocket): void {
    const serve = (method: string, params: unknown): Promise<unknown> =>
      withTrace(this.#trace("from its runner"), () =>
        this.#fromRunner(link, method, params).catch((error) => Promise.reject(disclose(error))),
      );
    const link: RunnerLink = new RunnerLink(this.ctx, socket, serve, () => {
      if (this.#link !== link) return;
      this.#link = undefined;
      this.#noteGone(link.lastHeardAt);
    });
    this.#link = link;
  }

  async #fromRunner(link: RunnerLink, method: string, params: unknown): Promise<unknown> {
    await migrate(this.env.DB);
    const db = database(this.env);
    if (method === "secrets")
      return secretsForRunner(
        this.env,
        link.runnerId,
        parse(z.object({ sandboxId: z.string() }), params, method).sandboxId,
      );
    if (method === "denials") return recordDenials(db, link.runnerId, parse(Denials, params, method));
    if (method === "usage") return recordUsage(db, link.runnerId, parse(UsageBatch, params, method));
    if (method === "offer")
      return this.#presenceWrites.take(() => recordOffers(db, link.runnerId, parse(Offers, params, "offer")));
    if (method !== "hello") return recordReports(db, link.runnerId, parse(Reports, params, "report"));
    const hello = parse(Hello, params, "hello");
    const corrections = await this.#presenceWrites.take(() =>
      link.peer.closed ? [] : recordHello(db, link.runnerId, hello),
    );
    link.greeted();
    this.#resendRemovals(link).catch(disclose);
    return corrections;
  }

  async #resendRemovals(link: RunnerLink): Promise<void> {
    for (const id of await pendingRemovals(database(this.env), link.runnerId)) {
      // A removal that fails is tried again by the next alarm, and must not hold up the others.
      await link
        .use((runner) => answered(runner.request("sandbox.delete", { id })))
        .catch((error) => {
          if (hasCode(error, "disconnected", "runner_offline")) throw error;
        });
    }
  }

  #stream(method: string, params: unknown, call: Call, requestId?: string): Promise<unknown> {
    return this.#toRunner((runner) =>
      relay(call, runner.open(method as keyof RunnerMethods, params as never, requestId)),
    );
  }

  async #toRunner<T>(call: (runner: Peer<RunnerMethods>) => Promise<T>): Promise<T> {
    this.#link?.closeIfSilent();
    const link = this.#link;
    if (!link) throw this.#away();
    // Calls that a stuck runner never answered have left their shares, and are still open.
    if (link.peer.openCalls >= LIMITS.hubCalls)
      throw new SandplaneError("rate_limited", `a runner serves at most ${LIMITS.hubCalls} calls`);
    try {
      return await link.use(call);
    } catch (error) {
      throw link.peer.closed && hasCode(error, "disconnected") ? this.#away() : error;
    }
  }

  #away(): SandplaneError {
    if (this.#presence?.removed) return new SandplaneError("not_found", "the sandbox's runner was removed");
    const silentMs = this.#link ? 0 : Date.now() - this.#noteGone(Date.now());
    return new SandplaneError("runner_offline", "the runner is not connected", { silentMs });
  }

  /** Records the runner's absence once, and returns when that began. After a reset, no close event has done it. */
  #noteGone(lastHeardAt: number, graceMs: number = LIMITS.reconnectGraceMs): number {
    const presence = this.#presence;
    if (!presence || presence.removed || presence.goneSince) return presence?.goneSince ?? 0;
    this.#presence = { ...presence, goneSince: lastHeardAt };
    log(graceMs > 0 ? "warn" : "debug", "a runner is not connected", { source: "hub", runnerId: presence.runnerId });
    this.#presenceWrites
      .take(() => recordOffline(database(this.env), presence.runnerId, lastHeardAt + graceMs))
      .catch(disclose);
    return lastHeardAt;
  }
}
