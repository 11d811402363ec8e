import { Scope } from "../../protocol/api/access.ts";
import { Feature } from "../../protocol/api/runners.ts";
import { RUN_CODE } from "../../protocol/code.ts";
import { SandplaneError } from "../../protocol/errors.ts";
import { mint } from "../policy/support.ts";
import { probeOf } from "../support/probe.ts";
import { addStandIn, OFFERS } from "../support/stand-in.ts";
import { fill } from "./routes.ts";

export const TENANT_SCOPES = Scope.options.filter((scope) => scope !== "admin");

/** What the stand-in says to any call that it cannot serve, which shows that the request got that far. */
export const REACHED = "the request reached the runner";

async function addTenant(stack) {
  const { id: tenantId } = await stack.admin.ok("POST", "/v1/tenants", { name: crypto.randomUUID() });
  const make = (fields = {}) => mint(stack.admin, { tenantId, ...fields });
  return { tenantId, mint: make, owner: await make({ scopes: TENANT_SCOPES }) };
}

/** Two tenants, of which the first has a stand-in runner. */
export async function newWorld(stack) {
  const [own, stranger] = await Promise.all([addTenant(stack), addTenant(stack)]);
  const offers = { ...OFFERS, features: Feature.options };
  const runner = await addStandIn(stack, { tenantId: own.tenantId, claims: { offers } });
  const snapshot = { done: true, value: { bytes: 0, sha256: "0".repeat(64) } };
  const looks = { "sandbox.touch": () => {}, "process.find": () => {} };
  const served = { ...runner.usual, ...looks, "sandbox.snapshot": () => snapshot };
  const reached = () => Promise.reject(new SandplaneError("conflict", REACHED));
  // It has no kernel's output to give.
  served["exec.start"] = (exec, call) =>
    exec.process.argv?.[0] === RUN_CODE ? reached() : runner.usual["exec.start"](exec, call);
  runner.methods = new Proxy(served, { get: (methods, name) => methods[name] ?? reached });
  return { ...own, stranger, runner };
}

async function sendNatively(client, { method, path, body }) {
  const response = await client.raw(method, path, { body: body instanceof Uint8Array ? body : JSON.stringify(body) });
  const text = await response.text();
  return { status: response.status, text, error: response.ok ? undefined : JSON.parse(text).error };
}

/** Makes a sandbox and whatever else the sample names. `send` then makes its request as any client, through the route's door. */
export async function stage(world, { method, template, through = sendNatively }, sample, settings = {}) {
  const [unique, session] = [crypto.randomUUID(), crypto.randomUUID()];
  const scene = { ...world, sandbox: await world.owner.create({ name: session, ...settings }), unique };
  const resolve = (part) => (typeof part === "function" ? part(scene) : part);
  const params = { id: scene.sandbox.id, execId: "one", session, ...(await resolve(sample.params)) };
  const path = `${fill(template, params)}?${sample.query ?? ""}`;
  const request = { method, path, body: resolve(sample.body), sandboxId: scene.sandbox.id, sample };
  return { ...scene, send: (client) => through(client, request) };
}

/** Reads all that the record holds under some tenants' ids or names, apart from the audit log and the feed. */
export async function recordReader(stack) {
  const { sql } = probeOf(stack);
  const tables = await sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*'");
  const parts = [];
  for (const { name: table } of tables.filter(({ name }) => !["audit", "changes"].includes(name))) {
    const columns = (await sql(`PRAGMA table_info(${table})`)).map(({ name }) => name);
    const keys = columns.filter((name) => ["tenant_id", "id", "name"].includes(name));
    const where = keys.map((name) => `${name} IN (SELECT value FROM json_each(?1))`).join(" OR ");
    const row = columns.map((name) => `quote("${name}")`).join(" || ");
    if (where) parts.push(`(SELECT json_group_array(${row}) FROM ${table} WHERE ${where}) AS ${table}`);
  }
  return (...names) => sql(`SELECT ${parts.join(", ")}`, JSON.stringify(names));
}
