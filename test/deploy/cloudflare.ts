// As much of Cloudflare's API as wrangler uses for a deploy. What is uploaded runs on Miniflare, at `workerUrl`.
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { Hono } from "hono";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { freePort } from "../../bench/harness/service.ts";

export const ACCOUNT = "0123456789abcdef0123456789abcdef";
const WHEN = "2027-01-01T00:00:00Z";
const JWT = `e30.${btoa(JSON.stringify({ exp: 4e9 }))}.x`;

const ok = (result) => Response.json({ success: true, errors: [], messages: [], result, result_info: {} });
const refuse = (status, code) => Response.json({ success: false, errors: [{ code, message: "refused" }] }, { status });
const hidden = ({ text, ...binding }) => (binding.type === "secret_text" ? binding : { ...binding, text });

export async function startCloudflare(folder) {
  const state = {
    databases: [],
    buckets: [],
    worker: undefined,
    /** The names of the secrets in each upload. */
    secretsSent: [],
    routes: [],
    domains: [],
    workersDev: false,
    requests: [],
    unknown: [],
    /** Requests that match are refused. */
    failing: undefined,
  };
  const [port, assets] = [await freePort(), { manifest: {}, blobs: new Map() }];
  let miniflare: Miniflare | undefined;
  let staged: Awaited<ReturnType<typeof receive>>;

  async function receive(request) {
    const form = await request.formData();
    const metadata = JSON.parse(form.get("metadata"));
    state.secretsSent.push(metadata.bindings.filter(({ type }) => type === "secret_text").map(({ name }) => name));
    const before = state.worker?.bindings ?? [];
    const given = metadata.bindings.map((each) =>
      each.type === "inherit" ? before.find(({ name }) => name === each.name) : each,
    );
    const kept = before.filter(
      ({ name, type }) => metadata.keep_bindings?.includes(type) && !given.some((each) => each.name === name),
    );
    const [script, tag] = [
      await form.get(metadata.main_module).text(),
      metadata.migrations?.new_tag ?? state.worker?.tag,
    ];
    return { id: crypto.randomUUID(), metadata, script, tag, bindings: [...given, ...kept] };
  }

  async function activate(worker) {
    const directory = join(folder, "assets", worker.id);
    for (const [path, { hash }] of Object.entries(assets.manifest)) {
      mkdirSync(dirname(join(directory, path)), { recursive: true });
      writeFileSync(join(directory, path), assets.blobs.get(hash), "base64");
    }
    const of = (types, value) =>
      Object.fromEntries(
        worker.bindings.filter(({ type }) => types.includes(type)).map((each) => [each.name, value(each)]),
      );
    const options = {
      modules: true,
      script: worker.script,
      compatibilityDate: worker.metadata.compatibility_date,
      bindings: of(["plain_text", "secret_text"], ({ text }) => text),
      d1Databases: of(["d1"], ({ database_id }) => database_id),
      r2Buckets: of(["r2_bucket"], ({ bucket_name }) => bucket_name),
      durableObjects: of(["durable_object_namespace"], ({ class_name }) => ({
        className: class_name,
        useSQLite: true,
      })),
      assets: {
        directory,
        binding: worker.bindings.find(({ type }) => type === "assets").name,
        routerConfig: {
          has_user_worker: true,
          invoke_user_worker_ahead_of_assets: worker.metadata.assets.config.run_worker_first,
        },
      },
    };
    await miniflare?.dispose();
    const shared = { host: "127.0.0.1", port, cf: false, resourcePersistencePath: join(folder, "state") };
    miniflare = new Miniflare(convertV4MiniflareOptions({ ...shared, workers: [{ name: "uploaded", ...options }] }));
    await miniflare.ready;
    state.worker = worker;
  }

  const ifWorker = (answer) => () => (state.worker ? ok(answer(state.worker)) : refuse(404, 10007));
  const found = (item, code) => (item ? ok(item) : refuse(404, code));
  const script = "/workers/scripts/:name";
  const account = new Hono()
    .get("/d1/database", () => ok(state.databases))
    .get("/d1/database/:key", ({ req }) =>
      found(
        state.databases.find((each) => Object.values(each).includes(req.param("key"))),
        7404,
      ),
    )
    .post("/d1/database", async ({ req }) => {
      state.databases.push({ name: (await req.json()).name, uuid: crypto.randomUUID() });
      return ok(state.databases.at(-1));
    })
    .get("/r2/buckets", () => ok({ buckets: state.buckets }))
    .get("/r2/buckets/:name", ({ req }) =>
      found(
        state.buckets.find(({ name }) => name === req.param("name")),
        10006,
      ),
    )
    .post("/r2/buckets", async ({ req }) => {
      state.buckets.push({ name: (await req.json()).name });
      return ok(state.buckets.at(-1));
    })
    .get("/workers/subdomain", () => ok({ subdomain: "mock" }))
    .get(
      "/workers/services/:name",
      ifWorker(({ tag }) => ({
        default_environment: { script: { migration_tag: tag, last_deployed_from: "wrangler" } },
      })),
    )
    .get(
      "/workers/workers/:name",
      ifWorker(() => ({ subdomain: { enabled: state.workersDev } })),
    )
    .get(
      `${script}/secrets`,
      ifWorker(({ bindings }) => bindings.filter(({ type }) => type === "secret_text").map(hidden)),
    )
    .get(
      `${script}/settings`,
      ifWorker(({ bindings }) => ({ bindings: bindings.map(hidden) })),
    )
    .get(
      `${script}/deployments`,
      ifWorker(({ id }) => ({
        deployments: [{ id, created_on: WHEN, versions: [{ version_id: id, percentage: 100 }] }],
      })),
    )
    .get(
      `${script}/versions/:id`,
      ifWorker(({ id, bindings }) => ({ id, resources: { bindings: bindings.map(hidden) } })),
    )
    .post(`${script}/assets-upload-session`, async ({ req }) => {
      assets.manifest = (await req.json()).manifest;
      const wanted = Object.values(assets.manifest)
        .map(({ hash }) => hash)
        .filter((hash) => !assets.blobs.has(hash));
      return ok({ jwt: JWT, buckets: wanted.length > 0 ? [wanted] : [] });
    })
    .post("/workers/assets/upload", async ({ req }) => {
      for (const [hash, file] of await req.raw.formData()) assets.blobs.set(hash, await file.text());
      return ok({ jwt: JWT });
    })
    .put(script, async ({ req }) => {
      await activate(await receive(req.raw));
      return ok({ deployment_id: state.worker.id });
    })
    .post(`${script}/versions`, async ({ req }) => {
      staged = await receive(req.raw);
      return ok({ id: staged.id, resources: { script: {} } });
    })
    .post(`${script}/deployments`, () => activate(staged).then(() => ok({ id: staged.id })))
    .patch(`${script}/script-settings`, () => ok({}))
    .post(`${script}/subdomain`, async ({ req }) => {
      const asked = await req.json();
      state.workersDev = asked.enabled;
      return ok(asked);
    })
    .put(`${script}/routes`, async ({ req }) => {
      state.routes = await req.json();
      return ok(state.routes);
    })
    .post(`${script}/domains/changeset`, () => ok({ added: [], removed: [], updated: [], conflicting: [] }))
    .put(`${script}/domains/records`, async ({ req }) => {
      state.domains = (await req.json()).origins;
      return ok({});
    });
  const accounts = [{ id: ACCOUNT, name: "Mock" }];
  const app = new Hono()
    .route(`/accounts/${ACCOUNT}`, account)
    .get("/user/tokens/verify", () => ok({ status: "active" }))
    .get("/user", () => ok({ email: "operator@example.com" }))
    .get("/accounts", () => ok(accounts))
    .get("/memberships", () => ok(accounts.map((each) => ({ account: each }))))
    .get("/zones", ({ req }) => ok([{ id: "zone", name: req.query("name") }]))
    .get("/zones/zone/workers/routes", () => ok([]))
    .notFound(({ req }) => {
      state.unknown.push(`${req.method} ${req.path}`);
      return refuse(400, 7003);
    });

  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const [body, line] = [await buffer(incoming), `${method} ${url.split("?")[0]}`];
    state.requests.push(line);
    const answer = state.failing?.test(line)
      ? refuse(400, 10042)
      : await app.request(url, { method, headers, body: body.length > 0 ? body : undefined });
    outgoing.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    state,
    apiUrl: `http://127.0.0.1:${server.address().port}`,
    workerUrl: `http://127.0.0.1:${port}`,
    async stop() {
      server.close();
      await miniflare?.dispose();
    },
  };
}
