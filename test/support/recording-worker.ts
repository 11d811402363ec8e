// The product's Worker. At /cost it runs again what a request with `x-record` asked of D1, to tell what that read.
import product from "../../src/index.ts";

export { Hub } from "../../src/index.ts";

const recorded = [];

async function cost(db) {
  const asked = recorded.splice(0);
  const again = (prefix) => db.batch(asked.map(({ sql, values }) => db.prepare(prefix + sql).bind(...values)));
  const [runs, plans] = asked.length > 0 ? [await again(""), await again("EXPLAIN QUERY PLAN ")] : [[], []];
  return {
    rows: runs.reduce((rows, { meta }) => rows + meta.rows_read, 0),
    plans: plans.flatMap(({ results }) => results.map(({ detail }) => detail)),
  };
}

export default {
  async fetch(request, env, context) {
    if (new URL(request.url).pathname === "/cost") return Response.json(await cost(env.DB));
    if (!request.headers.has("x-record")) return product.fetch(request, env, context);
    const prepare = (sql) => {
      const statement = env.DB.prepare(sql);
      const bind = statement.bind.bind(statement);
      statement.bind = (...values) => {
        recorded.push({ sql, values });
        return bind(...values);
      };
      return statement;
    };
    return product.fetch(request, { ...env, DB: { prepare, batch: (all) => env.DB.batch(all) } }, context);
  },
};
