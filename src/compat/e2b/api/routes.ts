import { SandplaneError } from "../../../../protocol/errors.ts";
import { detailsOf } from "../../../audit/details.ts";
import { disclose } from "../../../db/database.ts";
import { parse } from "../../../http/parse.ts";
import { KEYED } from "../../../http/route.ts";
import { patchSandbox } from "../../../sandboxes/change.ts";
import { type DoorInput, type DoorRoute, type DoorSpec, doorRoute } from "../../door.ts";
import { API_DOOR } from "../doors.ts";
import { create, fork } from "./create.ts";
import { connect, extend, findExisting, findRunning, kill, pause, updateNetwork } from "./lifecycle.ts";
import { ListQuery, list } from "./list.ts";
import { MetricsQuery, metrics } from "./metrics.ts";
import {
  bodyOf,
  Connect,
  DEFAULT_TIMEOUT_MS,
  Fork,
  NewSandbox,
  NewSnapshot,
  Pause,
  queryOf,
  Refresh,
  SetTimeout,
  UpdateNetwork,
} from "./requests.ts";
import { deleteTemplate, listSnapshots, SnapshotQuery, snapshot } from "./snapshots.ts";
import { unsupportedRoutes } from "./unsupported.ts";
import { isPaused, viewConnected, viewDetail } from "./view.ts";

type Handler = (input: DoorInput) => Promise<unknown>;

const ONE = "/sandboxes/{id}";

const look = (path: string, action: string, handler: Handler, more: Partial<DoorSpec> = {}): DoorRoute =>
  doorRoute(API_DOOR, { method: "get", path, scope: "read", action, kind: "look", ...more }, handler);

const change = (path: string, action: string, handler: Handler, more: Partial<DoorSpec> = {}): DoorRoute =>
  look(path, action, handler, { method: "post", scope: "sandboxes", kind: "change", status: 204, ...more });

const CREATING = { status: 201, forBound: false };

const creating: Handler = async ({ caller, context }) => {
  const key = parse(KEYED, context.req.header(), "headers")["idempotency-key"];
  return viewConnected(caller, context, await create(caller, await bodyOf(NewSandbox, context), key));
};

const connecting: Handler = async ({ caller, sandboxId, context }) => {
  const { row, resumed } = await connect(caller, sandboxId, await bodyOf(Connect, context));
  return Response.json(await viewConnected(caller, context, row), { status: resumed ? 201 : 200 });
};

const resuming: Handler = async (input) => {
  if (isPaused(await findExisting(input.caller, input.sandboxId))) return connecting(input);
  throw new SandplaneError("conflict", `sandbox ${input.sandboxId} is already running`);
};

/** Each fork succeeds or fails by itself. */
const forking: Handler = async ({ caller, sandboxId, context }) => {
  const { timeout = DEFAULT_TIMEOUT_MS, count = 1 } = await bodyOf(Fork, context);
  const source = await findRunning(caller, sandboxId, "conflict");
  const forks = await Promise.allSettled(Array.from({ length: count }, () => fork(caller, source, timeout)));
  const made = forks.flatMap((each) => (each.status === "fulfilled" ? each.value : []));
  const errors = forks.flatMap((each) => (each.status === "rejected" ? disclose(each.reason) : []));
  // So that the audit log has it as refused, and not as done.
  if (made.length === 0) throw errors[0];
  caller.note?.({ target: made[0]?.id ?? null, details: { forks: made.map(({ id }) => id) } });
  return [
    ...(await Promise.all(made.map(async (row) => ({ sandbox: await viewConnected(caller, context, row) })))),
    ...errors.map(({ status, message }) => ({ error: { code: status, message } })),
  ];
};

const timing: Handler = async ({ caller, sandboxId, context }) => {
  const { timeout: ttlMs } = await bodyOf(SetTimeout, context);
  caller.note?.({ details: detailsOf({ ttlMs }) });
  await findRunning(caller, sandboxId, "not_found");
  await patchSandbox(caller, sandboxId, { ttlMs });
};

export const e2bApiRoutes: DoorRoute[] = [
  ...unsupportedRoutes,
  change("/sandboxes", "sandbox.create", creating, CREATING),
  change("/v2/sandboxes", "sandbox.create", creating, CREATING),
  change(`${ONE}/connect`, "sandbox.resume", connecting),
  change(`/v2${ONE}/connect`, "sandbox.resume", connecting),
  change(`${ONE}/resume`, "sandbox.resume", resuming),
  change(`${ONE}/fork`, "sandbox.fork", forking, CREATING),
  change(`${ONE}/timeout`, "sandbox.update", timing),
  change(`${ONE}/refreshes`, "sandbox.update", async ({ caller, sandboxId, context }) => {
    const { duration = DEFAULT_TIMEOUT_MS } = await bodyOf(Refresh, context);
    await extend(caller, await findRunning(caller, sandboxId, "not_found"), duration);
  }),
  change(`${ONE}/pause`, "sandbox.pause", async ({ caller, sandboxId, context }) =>
    pause(caller, sandboxId, (await bodyOf(Pause, context)).memory ?? true),
  ),
  change(
    `${ONE}/network`,
    "sandbox.update",
    async ({ caller, sandboxId, context }) => updateNetwork(caller, sandboxId, await bodyOf(UpdateNetwork, context)),
    { method: "put" },
  ),
  change(ONE, "sandbox.delete", ({ caller, sandboxId }) => kill(caller, sandboxId), { method: "delete" }),
  look(
    "/sandboxes",
    "sandbox.list",
    ({ caller, context }) => list(caller, { ...queryOf(ListQuery, context), state: ["running"] }),
    { forBound: true },
  ),
  look("/v2/sandboxes", "sandbox.list", ({ caller, context }) => list(caller, queryOf(ListQuery, context)), {
    forBound: true,
  }),
  look(ONE, "sandbox.get", async ({ caller, sandboxId, context }) =>
    viewDetail(context, await findExisting(caller, sandboxId)),
  ),
  look(`${ONE}/metrics`, "metrics.get", ({ caller, sandboxId, context }) =>
    metrics(caller, sandboxId, queryOf(MetricsQuery, context)),
  ),
  change(
    `${ONE}/snapshots`,
    "snapshot.create",
    async ({ caller, sandboxId, context }) => snapshot(caller, sandboxId, (await bodyOf(NewSnapshot, context)).name),
    CREATING,
  ),
  look("/snapshots", "snapshot.list", ({ caller, context }) => listSnapshots(caller, queryOf(SnapshotQuery, context))),
  change(
    "/templates/{template}",
    "snapshot.delete",
    ({ caller, context }) => deleteTemplate(caller, context.req.param("template") ?? ""),
    { method: "delete" },
  ),
];
