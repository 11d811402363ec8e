// The product's Worker, wrapped to count what Cloudflare bills. The Worker and its hubs share one isolate here.
import product, { Hub as ProductHub } from "../../src/index.ts";

const counts = {
  requests: 0,
  objectCalls: 0,
  messages: 0,
  alarms: 0,
  objectMs: 0,
  rowsRead: 0,
  rowsWritten: 0,
  storedBytes: 0,
};

let [open, since] = [0, 0];

/** An object's duration is shared by all that it is waiting for. */
async function busy(work) {
  if (open++ === 0) since = Date.now();
  try {
    return await work();
  } finally {
    if (--open === 0) counts.objectMs += Date.now() - since;
  }
}

function tally(result) {
  counts.rowsRead += result.meta.rows_read;
  counts.rowsWritten += result.meta.rows_written;
  counts.storedBytes = result.meta.size_after;
  return result;
}

function counted(env, during = (work) => work()) {
  const prepare = (sql, values = []) => {
    const real = env.DB.prepare(sql).bind(...values);
    const all = () => during(() => real.all()).then(tally);
    // raw() gives no counts, and all() merges a join's columns of one name, so a read is made both ways.
    const raw = () => all().then(({ results }) => (/^select/i.test(sql) ? real.raw() : results.map(Object.values)));
    return { real, all, raw, run: all, bind: (...bound) => prepare(sql, bound) };
  };
  const batch = async (statements) => (await during(() => env.DB.batch(statements.map(({ real }) => real)))).map(tally);
  return { ...env, DB: { prepare, batch } };
}

export class Hub extends ProductHub {
  constructor(state, env) {
    super(state, counted(env, busy));
  }

  request(...args) {
    counts.objectCalls++;
    return busy(() => super.request(...args));
  }

  fetch(request) {
    counts.objectCalls++;
    return super.fetch(request);
  }

  webSocketMessage(...args) {
    counts.messages++;
    return super.webSocketMessage(...args);
  }

  alarm() {
    counts.alarms++;
    return busy(() => super.alarm());
  }
}

export default {
  async fetch(request, env, context) {
    if (request.url.endsWith("/counts")) {
      for (const sql of await request.json()) await counted(env).DB.prepare(sql).run();
      return Response.json(counts);
    }
    counts.requests++;
    return product.fetch(request, counted(env), context);
  },
};
