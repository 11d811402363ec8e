// The product's Worker, wrapped so that tests can see and disturb what the API does not show.
// On local workerd the Worker and its hubs share one isolate, and so these variables.

import { issuePass } from "../../src/access/passes.ts";
import { app } from "../../src/app.ts";
import product, { Hub as ProductHub } from "../../src/index.ts";
import { tracing } from "../../src/log/middleware.ts";

const seen = {
  workerQueries: 0,
  hubQueries: 0,
  auditWrites: 0,
  lastAuditRead: null,
  hubWrites: 0,
  hubAlarms: 0,
  constructions: {},
  largestInput: 0,
  log: [],
};
const faults = { blockD1: false, failD1: null, env: {}, hurry: false };

for (const level of ["log", "warn", "error"]) console[level] = (...parts) => seen.log.push(parts.join(" "));

const realTimeout = setTimeout;
globalThis.setTimeout = (work, ms) => realTimeout(work, faults.hurry && ms > 60_000 ? ms / 200 : ms);

function watchedEnv(env, counter) {
  const gate = async (statements) => {
    const [{ sql: first, values: bound }] = statements;
    seen[first.startsWith("INSERT INTO audit") ? "auditWrites" : counter]++;
    if (/^select .* from "audit"/.test(first)) seen.lastAuditRead = [first, ...bound];
    while (faults.blockD1) await scheduler.wait(10);
    const text = JSON.stringify(statements.map(({ sql, values }) => [sql, values]));
    if (faults.failD1?.every((part) => text.includes(part))) throw new Error("D1_ERROR: Network connection lost.");
  };
  const prepare = (sql, values = []) => {
    const statement = { sql, values, real: env.DB.prepare(sql).bind(...values), bind: (...all) => prepare(sql, all) };
    for (const method of ["run", "all", "raw", "first"]) {
      statement[method] = (...args) => gate([statement]).then(() => statement.real[method](...args));
    }
    return statement;
  };
  const batch = (statements) => gate(statements).then(() => env.DB.batch(statements.map(({ real }) => real)));
  return { ...env, ...faults.env, DB: { prepare, batch } };
}

let watchingStorage = false;

function watchStorage(storage) {
  if (watchingStorage) return;
  watchingStorage = true;
  const count = (object, counter, methods) => {
    const prototype = Object.getPrototypeOf(object);
    for (const method of methods) {
      const real = prototype[method];
      prototype[method] = function (...args) {
        seen[counter]++;
        return real.apply(this, args);
      };
    }
  };
  count(storage, "hubWrites", ["put", "delete", "deleteAll", "transaction", "transactionSync"]);
  count(storage.kv, "hubWrites", ["put", "delete"]);
  count(storage.sql, "hubWrites", ["exec"]);
  count(storage, "hubAlarms", ["setAlarm", "deleteAlarm"]);
}

export class Hub extends ProductHub {
  constructor(state, env) {
    watchStorage(state.storage);
    super(state, watchedEnv(env, "hubQueries"));
    seen.constructions[state.id.name] = (seen.constructions[state.id.name] ?? 0) + 1;
  }

  request(method, params, input, ...rest) {
    seen.largestInput = Math.max(seen.largestInput, input?.length ?? 0);
    return super.request(method, params, input, ...rest);
  }

  abort() {
    this.ctx.abort("reset by a test");
  }

  /** Runs the alarm as the platform would, and says whether it was set again. */
  async ring() {
    await this.ctx.storage.deleteAlarm();
    await this.alarm();
    return (await this.ctx.storage.getAlarm()) !== null;
  }
}

const PROBES = {
  seen: () => seen,
  routes: () => app.routes.filter(({ handler }) => handler !== tracing).map(({ method, path }) => `${method} ${path}`),
  pass: (env, asked) => issuePass(env, ...asked),
  set: (_, change) => Object.assign(faults, change),
  sql: async (env, [sql, ...values]) =>
    (
      await env.DB.prepare(sql)
        .bind(...values)
        .all()
    ).results,
  abort: (env, runnerId) =>
    env.HUB.getByName(runnerId)
      .abort()
      .catch(() => {}),
  ring: (env, runnerId) => env.HUB.getByName(runnerId).ring(),
};

export default {
  async fetch(request, env, context) {
    const probe = PROBES[/\/probe\/(\w+)$/.exec(request.url)?.[1]];
    if (probe) return Response.json((await probe(env, await request.json())) ?? null);
    return product.fetch(request, watchedEnv(env, "workerQueries"), context);
  },
};
