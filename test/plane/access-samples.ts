// A valid request for each route, and what sets the route apart. access-matrix.test.ts tries each as every caller.
//
//   params, query, body   the request; each may be a function of the test's world, and `params` makes what it names
//   bound                 what a token bound to the sandbox gets: by default ALLOWED under it, and 403 elsewhere
//   boundElsewhere        the same for one bound to another sandbox: by default 404 under the sandbox, else as `bound`
//   limited               the same for a token of other profiles: by default 404 under the sandbox, else ALLOWED
//   ownProfile            the same for a token of the sandbox's profile: by default ALLOWED
//   stranger              the same for another tenant: by default 404 if the path has an id, else it acts on its own
//   onlyScope             the scope without which a route of any scope answers 404
//   variants              other forms of the request, to try on a read_only sandbox
//   ungated               why the route needs no approval on a read_only sandbox, though its scope is exec or write

export const ALLOWED = "allowed";

const SANDBOX = "/v1/sandboxes/{id}";
const EXEC = `${SANDBOX}/execs/{execId}`;
const FILES = `${SANDBOX}/files`;
const FILE = { query: "path=a" };
const RUN = { params: { runId: "one" } };
const CONTEXT = { params: { contextId: "python" }, ungated: "it only ends what was approved" };
const BYTES = Buffer.from("text");

const idOf = async (made) => ({ id: (await made).id });
export const snapshot = ({ owner, sandbox }) => idOf(owner.ok("POST", `${sandbox.path}/snapshots`));
const runner = ({ owner }) => idOf(owner.ok("POST", "/v1/runners", { name: "spare" }));
const tenant = ({ tenantId }) => ({ id: tenantId });

async function preview({ owner, mint, sandbox }) {
  const maker = await mint();
  const make = () => maker.send("POST", `${sandbox.path}/previews`, { port: 3000 });
  const { id, error } = (await make()).body;
  if (error) await owner.ok("POST", `/v1/approvals/${error.approvalId}`, { decision: "approve" });
  return { previewId: id ?? (await make()).body.id };
}

async function approval({ mint, sandbox }) {
  const asker = await mint({ maxTier: "read_only" });
  return { id: (await asker.send("POST", `${sandbox.path}/execs`, { command: "true" })).body.error.approvalId };
}

/** The routes of what a tenant stores by name. */
function stored(path: string, parameter: string, name: string, body: object) {
  const params = async ({ owner }) => {
    await owner.ok("PUT", `${path}/${name}`, body);
    return { [parameter]: name };
  };
  return {
    [`GET ${path}`]: { params },
    [`PUT ${path}/{${parameter}}`]: { params: { [parameter]: name }, body },
    [`DELETE ${path}/{${parameter}}`]: { params },
  };
}

export const SAMPLES = {
  "POST /v1/sandboxes": { body: { profile: "default" }, limited: 403 },
  "GET /v1/sandboxes": { bound: ALLOWED },
  [`GET ${SANDBOX}`]: {},
  [`PATCH ${SANDBOX}`]: { body: { labels: { changed: "yes" } } },
  [`DELETE ${SANDBOX}`]: {},
  [`POST ${SANDBOX}/fork`]: { bound: 403 },
  [`POST ${SANDBOX}/stop`]: {},
  [`POST ${SANDBOX}/pause`]: {},
  [`POST ${SANDBOX}/resume`]: {},
  [`POST ${SANDBOX}/seed`]: { body: { tarball: { base64: "AAAA" } } },

  [`POST ${SANDBOX}/execs`]: { body: { command: "true" } },
  [`GET ${SANDBOX}/execs`]: {},
  [`GET ${EXEC}`]: {},
  [`GET ${EXEC}/stdout`]: {},
  [`GET ${EXEC}/stderr`]: {},
  [`GET ${EXEC}/events`]: {},
  [`POST ${EXEC}/stdin`]: { body: BYTES },
  [`POST ${EXEC}/kill`]: { ungated: "it only ends what was approved" },
  [`POST ${EXEC}/resize`]: { body: { cols: 80, rows: 24 }, ungated: "it gives the process no input" },
  [`GET ${EXEC}/attach`]: { ungated: "it gives output, and its socket refuses input" },

  [`POST ${SANDBOX}/runs`]: { body: { code: "1" } },
  [`GET ${SANDBOX}/runs/{runId}`]: RUN,
  [`GET ${SANDBOX}/runs/{runId}/events`]: RUN,
  [`POST ${SANDBOX}/runs/{runId}/interrupt`]: { ...RUN, ungated: "it only ends what was approved" },
  [`POST ${SANDBOX}/contexts`]: { body: {}, ungated: "only a run starts a kernel" },
  [`GET ${SANDBOX}/contexts`]: {},
  [`POST ${SANDBOX}/contexts/{contextId}/restart`]: CONTEXT,
  [`DELETE ${SANDBOX}/contexts/{contextId}`]: CONTEXT,

  [`GET ${FILES}`]: FILE,
  [`PUT ${FILES}`]: {
    ...FILE,
    body: BYTES,
    variants: [{ query: "path=a&upload=12345678&commit=true" }, { body: Buffer.alloc(2 ** 20 + 1) }],
  },
  [`DELETE ${FILES}`]: {
    ...FILE,
    variants: [{ query: "path=a&upload=12345678", ungated: "it drops an unfinished upload, and leaves the file" }],
  },
  [`GET ${FILES}/stat`]: FILE,
  [`GET ${FILES}/list`]: {},
  [`GET ${FILES}/watch`]: {},
  [`GET ${FILES}/archive`]: {},
  [`PUT ${FILES}/archive`]: { body: BYTES },
  [`POST ${FILES}/mkdir`]: { body: { path: "a" } },
  [`POST ${FILES}/move`]: { body: { from: "a", to: "b" } },

  [`POST ${SANDBOX}/snapshots`]: { bound: 403 },
  "GET /v1/snapshots": {},
  "GET /v1/snapshots/{id}": { params: snapshot, limited: 404 },
  "DELETE /v1/snapshots/{id}": { params: snapshot, limited: 404 },

  [`POST ${SANDBOX}/previews`]: { body: { port: 3000 } },
  [`GET ${SANDBOX}/previews`]: {},
  [`DELETE ${SANDBOX}/previews/{previewId}`]: { params: preview, ungated: "it only takes access away" },
  [`GET ${SANDBOX}/ports/{port}/forward`]: { params: { port: 3000 } },

  "GET /v1/usage": {},
  [`GET ${SANDBOX}/metrics`]: {},
  "GET /v1/audit": {},
  "GET /v1/audit/export": {},

  ...stored("/v1/profiles", "name", "own", {}),
  ...stored("/v1/secrets", "name", "KEY", { value: "value" }),
  ...stored("/v1/registries", "host", "registry.example", { username: "user", password: "password" }),
  "GET /v1/profiles/{name}": { params: { name: "default" }, limited: 404 },
  "GET /v1/settings": {},
  "PATCH /v1/settings": { body: { approvalMs: 60_000 } },

  "GET /v1/approvals": { params: approval },
  // Only an approver and the asker may see one.
  "GET /v1/approvals/{id}": { params: approval, onlyScope: "approvals", bound: 404, limited: 404 },
  "POST /v1/approvals/{id}": { params: approval, body: { decision: "approve" } },

  "POST /v1/tenants": { body: ({ unique }) => ({ name: unique }) },
  "GET /v1/tenants": {},
  "GET /v1/tenants/{id}": { params: tenant },
  "PATCH /v1/tenants/{id}": { params: tenant, body: { quota: { sandboxes: 999 } } },

  "POST /v1/tokens": {
    body: ({ sandbox }) => ({ name: "child", sandboxId: sandbox.id }),
    ...{ bound: ALLOWED, boundElsewhere: 403, limited: 404, stranger: 404 },
  },
  "POST /v1/sign-ins": {
    body: ({ sandbox }) => ({ scopes: ["tokens"], sandboxId: sandbox.id }),
    ...{ bound: ALLOWED, boundElsewhere: 403, limited: 404, stranger: 404 },
  },
  "GET /v1/self": { bound: ALLOWED, boundElsewhere: ALLOWED },
  "GET /v1/summary": {},
  "GET /v1/events": { query: "follow=false", bound: ALLOWED },
  "GET /v1/tokens": {},
  "DELETE /v1/tokens/{id}": {
    params: ({ mint, sandbox }) => idOf(mint({ scopes: ["tokens"], sandboxId: sandbox.id, profiles: ["default"] })),
    ...{ bound: ALLOWED, boundElsewhere: 403, limited: 403 },
  },

  "POST /v1/runners": { body: ({ tenantId }) => ({ name: "spare", tenantId }), stranger: 404 },
  "GET /v1/runners": {},
  "GET /v1/runners/{id}": { params: runner },
  "DELETE /v1/runners/{id}": { params: runner },
  "POST /v1/runners/{id}/drain": { params: runner },
  "POST /v1/runners/{id}/undrain": { params: runner },
  "POST /v1/runners/{id}/rotate": { params: (world) => ({ id: world.runner.id }) },
  "POST /v1/runners/{id}/revoke": { params: runner },
  "GET /v1/metrics": { limited: 403, ownProfile: 403 },
};

/** These take a runner's own secret or a sign-in code, and no API token. */
export const RUNNER_SAMPLES = {
  "POST /v1/runners/join": { body: { credential: `spr_${"0".repeat(48)}` } },
  "GET /v1/runners/connect": {},
  "POST /v1/sign-ins/redeem": {},
  "PUT /v1/runners/snapshots/{id}/{part}": { params: { part: 0 }, body: BYTES },
  "GET /v1/runners/snapshots/{id}/{part}": { params: { part: 0 } },
};

/** What is served outside the table, to anybody. */
export const PUBLIC = ["GET /", "GET /assets/{name}", "GET /openapi.json"];
