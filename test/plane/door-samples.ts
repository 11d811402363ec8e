// A valid request for each route of a front door, and for each MCP tool. Beside the fields of access-samples.ts:
//
//   pass          which of E2B's passes it takes, in place of the token
//   stream        its body is one or more messages of a Connect stream
//   headers       more headers, with a pass
//   alsoScope     a second scope that it needs
//   asksFirst     what it asks the runner before it needs approval, none of which may change anything
//   unlike        why no native route has its action with the same scope and kind
//   locked        what to change in the sample so that it departs from a profile that locks its network

import { ALLOWED, snapshot } from "./access-samples.ts";

const ONE = "/sandboxes/{id}";
const PROCESS = "POST /process.Process";
const FILESYSTEM = "POST /filesystem.Filesystem";

const CREATE = { body: { templateID: "base" } };
const OPEN_NETWORK = { allowOut: ["example.com"], denyOut: ["0.0.0.0/0"] };
const E2B_CREATE = { ...CREATE, locked: { body: { ...CREATE.body, network: OPEN_NETWORK } } };
const SELECTED = { process: { pid: 7 } };
const INPUT = { input: { stdin: "YQ==" } };
const inside = (body, more = {}) => ({ pass: "spe", body, ...more });
const context = (more = {}) => ({ pass: "spt", ungated: "it starts no process", ...more });
const WATCHER = inside({ watcherId: "one" }, { unlike: "the watch was logged when it was made" });
const ANYWHERE = { bound: ALLOWED, unlike: "it is about the door itself" };

/** A session that a token cannot see is one that it would have to make. */
const session = (body) => ({ body, boundElsewhere: 403, limited: 409, stranger: null });

export const DOOR_SAMPLES = {
  "POST /sandboxes": E2B_CREATE,
  "POST /v2/sandboxes": E2B_CREATE,
  "GET /sandboxes": { bound: ALLOWED },
  "GET /v2/sandboxes": { bound: ALLOWED },
  [`GET ${ONE}`]: {},
  [`DELETE ${ONE}`]: {},
  [`POST ${ONE}/connect`]: {},
  [`POST /v2${ONE}/connect`]: {},
  [`POST ${ONE}/resume`]: { params: ({ owner, sandbox }) => owner.ok("POST", `${sandbox.path}/pause`) },
  [`POST ${ONE}/pause`]: {},
  [`POST ${ONE}/fork`]: { bound: 403 },
  [`POST ${ONE}/timeout`]: { body: { timeout: 600 } },
  [`POST ${ONE}/refreshes`]: {},
  [`PUT ${ONE}/network`]: { body: { allow_internet_access: false }, locked: { body: OPEN_NETWORK } },
  [`GET ${ONE}/metrics`]: {},
  [`POST ${ONE}/snapshots`]: { bound: 403 },
  "GET /snapshots": {},
  "DELETE /templates/{template}": {
    params: async (scene) => ({ template: (await snapshot(scene)).id }),
    ...{ limited: 404, stranger: 404 },
  },
  "GET /health": inside(),

  [`${PROCESS}/Start`]: inside({ process: { cmd: "true" } }, { stream: true }),
  [`${PROCESS}/Connect`]: inside(SELECTED, { stream: true, ungated: "it only gives output" }),
  [`${PROCESS}/List`]: inside({}, { unlike: "it shows processes' variables", ungated: "it changes nothing" }),
  [`${PROCESS}/SendInput`]: inside({ ...SELECTED, ...INPUT }),
  [`${PROCESS}/StreamInput`]: inside([{ start: SELECTED }, { data: INPUT }], {
    stream: true,
    asksFirst: ["process.find"],
  }),
  [`${PROCESS}/CloseStdin`]: inside(SELECTED),
  [`${PROCESS}/SendSignal`]: inside({ ...SELECTED, signal: 9 }, { ungated: "it only ends what was approved" }),
  [`${PROCESS}/Update`]: inside({ ...SELECTED, pty: {} }, { ungated: "it gives the process no input" }),

  "GET /files": inside(undefined, { query: "path=a" }),
  "POST /files": inside(Buffer.from("text"), {
    query: "path=a",
    headers: { "content-type": "application/octet-stream" },
    variants: [
      {
        body: Buffer.from('--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\ntext\r\n--b--\r\n'),
        headers: { "content-type": "multipart/form-data; boundary=b" },
      },
    ],
  }),
  [`${FILESYSTEM}/Stat`]: inside({ path: "a" }),
  [`${FILESYSTEM}/ListDir`]: inside({ path: "a" }),
  [`${FILESYSTEM}/MakeDir`]: inside({ path: "a" }),
  [`${FILESYSTEM}/Move`]: inside({ source: "a", destination: "b" }),
  [`${FILESYSTEM}/Remove`]: inside({ path: "a" }),
  [`${FILESYSTEM}/WatchDir`]: inside({ path: "a" }, { stream: true }),
  [`${FILESYSTEM}/CreateWatcher`]: inside({ path: "a" }),
  [`${FILESYSTEM}/GetWatcherEvents`]: WATCHER,
  [`${FILESYSTEM}/RemoveWatcher`]: WATCHER,

  "POST /execute": inside({ code: "1" }),
  "POST /contexts": context(),
  "GET /contexts": context(),
  "POST /contexts/{contextId}/restart": context(),
  "DELETE /contexts/{contextId}": context(),

  "GET /rhema/healthz": ANYWHERE,
  "POST /rhema/{session}/exec": session({ command: "true", timeout_secs: 10 }),
  "POST /rhema/{session}/put": session({ path: "/a", content_base64: "YQ==" }),
  "POST /rhema/{session}/get": session({ path: "/a" }),
  "POST /rhema/{session}/seed": session({ tarball_base64: "AAAA" }),

  "POST /mcp": { ...ANYWHERE, body: { jsonrpc: "2.0", id: 1, method: "ping" } },
  "GET /mcp": ANYWHERE,
  "DELETE /mcp": ANYWHERE,
  "tool create_sandbox": { body: { profile: "default" }, limited: 403, locked: { body: { network: "on" } } },
  "tool list_sandboxes": { bound: ALLOWED },
  "tool delete_sandbox": {},
  "tool preview": { body: { port: 3000 } },
  "tool exec": { body: { command: "true" }, variants: [{ body: { command: "true", background: true } }] },
  "tool read_output": { body: { execId: "one" } },
  "tool kill_exec": { body: { execId: "one" }, ungated: "it only ends what was approved" },
  "tool run_code": { body: { code: "1" } },
  "tool read_run": { body: { runId: "one" } },
  "tool read_file": { body: { path: "a" } },
  "tool write_file": { body: { path: "a", content: "text" } },
  "tool edit_file": {
    body: { path: "a", oldText: "a", newText: "b" },
    ...{ alsoScope: "read", unlike: "the native API has no edit" },
  },
  "tool list_files": {},
};
