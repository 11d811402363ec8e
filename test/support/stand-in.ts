import { once } from "node:events";
import { WebSocket } from "ws";
import { SandplaneError } from "../../protocol/errors.ts";
import { newSecret } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { PING, PROTOCOL_VERSION } from "../../protocol/link.ts";
import { Peer } from "../../protocol/peer.ts";
import { apiClient } from "./api.ts";

export const never = () => new Promise(() => {});

export const STARTED = { done: true, value: null };

export const decline = () => Promise.reject(new SandplaneError("no_runner", "the runner is short of memory"));

export const execReport = (sandboxId: string, id: string, more = {}) => ({
  ...{ sandboxId, id, command: "true", startedAt: Date.now(), durationMs: 1, stdoutBytes: 0, stderrBytes: 0 },
  end: { reason: "exited", exitCode: 0 },
  ...more,
});

/** Speaks a runner's protocol and runs nothing. A test makes it misbehave by replacing `methods`. */
export const OFFERS = {
  backend: "bubblewrap",
  architecture: "amd64",
  features: ["offline"],
  defaultImage: "system",
  images: ["system"],
  mountRoots: [],
  fallbackReason: null,
};

export class StandIn {
  readonly credential = newSecret("spr");
  /** Its inventory, by id. */
  readonly sandboxes = new Map();
  /** Every call so far. */
  readonly calls = [];
  readonly methods = {};
  capacity = { sandboxes: 1000, cpus: 1000, memoryMb: 1_000_000 };
  id = "";
  /** What its hello says, besides the usual. */
  claims = {};
  url = "";
  socket: WebSocket;
  hub: Peer;
  /** Resolves to the code that the socket closed with. */
  closed: Promise<number>;

  readonly usual = {
    "sandbox.start": ({ id, generation }) => {
      if (generation > (this.sandboxes.get(id)?.generation ?? 0))
        this.sandboxes.set(id, { id, generation, state: "running" });
      return STARTED;
    },
    "sandbox.update": () => {},
    "sandbox.stop": ({ id }) => Object.assign(this.sandboxes.get(id), { state: "stopped" }),
    "sandbox.delete": async ({ id }) => {
      this.sandboxes.delete(id);
      this.report({ sandboxes: [{ id, generation: 0, state: "deleted" }] }).catch(() => {});
    },
    "exec.start": async ({ sandboxId, id, wait }, call) => {
      await call.collect();
      const { state, generation } = this.sandboxes.get(sandboxId) ?? {};
      if (!state) throw new SandplaneError("not_found", "it was deleted");
      if (state === "stopped") throw new SandplaneError("sandbox_stopped", "it is stopped", { generation });
      return wait ? { ...execReport(sandboxId, id), head: { stdout: 0, stderr: 0 } } : null;
    },
    "reports.flush": () => {},
  };

  callsOf(method: string) {
    return this.calls.filter((each) => each.method === method);
  }

  async dial() {
    const socket = new WebSocket(`${this.url.replace("http", "ws")}/v1/runners/connect?protocol=${PROTOCOL_VERSION}`, {
      headers: { authorization: `Bearer ${this.credential}` },
    });
    const serve = (method, params, call) => {
      this.calls.push({ method, params, call });
      const handler = this.methods[method] ?? this.usual[method];
      if (!handler) throw new SandplaneError("not_found", `the stand-in has nothing for ${method}`);
      return handler(params, call);
    };
    const hub = new Peer({
      side: "dialer",
      serve,
      send: (bytes) => socket.send(bytes),
      close: () => socket.terminate(),
    });
    const closed = new Promise<number>((resolve) => socket.on("close", resolve));
    socket.on("message", (data, binary) => binary && hub.receive(data));
    await once(socket, "open");
    socket.on("error", () => {});
    const pinger = setInterval(() => socket.send(PING), LIMITS.pingMs).unref();
    closed.then(() => {
      clearInterval(pinger);
      hub.close("the socket closed");
    });
    Object.assign(this, { socket, hub, closed });
  }

  /** Returns the hub's corrections, and does not act on them. */
  async hello() {
    const enforcement = { cpus: "kernel", memoryMb: "kernel", pids: "kernel", diskMb: "kernel" };
    const sandboxes = [...this.sandboxes.values()];
    const hello = {
      isolation: "bubblewrap",
      enforcement,
      offers: OFFERS,
      capacity: this.capacity,
      sandboxes,
      ...this.claims,
    };
    return (await this.hub.request("hello", hello)).result;
  }

  async connect() {
    await this.dial();
    return this.hello();
  }

  async report({ sandboxes = [], execs = [] }) {
    return (await this.hub.request("report", { sandboxes, execs })).result;
  }

  /** Without a goodbye, so the control plane expects it back. */
  drop() {
    this.socket.terminate();
    return this.closed;
  }
}

/** A stand-in that has joined and not connected. */
export async function joinStandIn(stack, register = {}) {
  const { id, token } = await stack.admin.ok("POST", "/v1/runners", { name: "stand-in", ...register });
  const runner = Object.assign(new StandIn(), { id, url: stack.url });
  await apiClient(stack.url, token).ok("POST", "/v1/runners/join", { credential: runner.credential });
  return runner;
}

export async function addStandIn(stack, { capacity = {}, methods = {}, claims = {}, ...register } = {}) {
  const runner = await joinStandIn(stack, register);
  Object.assign(runner.capacity, capacity);
  Object.assign(runner.claims, claims);
  Object.assign(runner.methods, methods);
  await runner.connect();
  return runner;
}

/** A tenant with a stand-in of its own, so that tests on one stack cannot disturb each other. */
export async function tenantWithStandIn(stack, { quota = {}, ...options } = {}) {
  const api = await stack.addTenant(quota);
  return { api, runner: await addStandIn(stack, { tenantId: api.tenantId, ...options }) };
}
