import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { type ServerOptions, startServer } from "./http-server.ts";

export { ALLOW_LOOPBACK } from "./http-server.ts";

const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };

export const basic = ({ username, password }) => `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

/** Answers one request with `git http-backend`, which speaks CGI. */
async function runBackend(root: string, request, response) {
  const [path, query = ""] = request.url.split("?");
  const env = {
    ...GIT_ENV,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"],
    REQUEST_METHOD: request.method,
    PATH_INFO: path,
    QUERY_STRING: query,
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
  };
  const child = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
  request.pipe(child.stdin).on("error", () => {});
  response.on("close", () => child.stdout.destroy());
  let head = Buffer.alloc(0);
  for await (const bytes of child.stdout.iterator({ destroyOnReturn: false })) {
    head = Buffer.concat([head, bytes]);
    if (head.includes("\r\n\r\n")) break;
  }
  const end = head.indexOf("\r\n\r\n");
  const lines = head.toString("latin1", 0, end).split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
  response.writeHead(Number.parseInt(Status, 10), headers).write(head.subarray(end + 4));
  child.stdout.pipe(response);
}

/** A real git server on loopback. A runner needs `env: ALLOW_LOOPBACK` to reach it. */
export async function startGitServer(options: ServerOptions = {}) {
  const root = mkdtempSync(join(tmpdir(), "sandplane-test-"));
  const logins = new Map<string, string>();
  const server = await startServer((request, response) => {
    const wanted = logins.get(request.url?.split("/")[1] ?? "");
    if (!wanted || request.headers.authorization === wanted) runBackend(root, request, response).catch(() => {});
    else response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
  }, options);

  /** A repository whose branch `main` has one commit of `files`. With `login`, it is private. */
  const addRepository = (name: string, files: Record<string, string | Buffer>, login?) => {
    const folder = join(root, name);
    mkdirSync(folder);
    if (login) logins.set(name, basic(login));
    const author = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "gc.auto=0"];
    const git = (...args: string[]) =>
      execFileSync("git", [...author, ...args], { cwd: folder, env: GIT_ENV, encoding: "utf8" }).trim();
    /** Returns the commit's id. Scripts are made executable. */
    const commit = (changed: typeof files) => {
      for (const [path, content] of Object.entries(changed)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), content, { mode: path.endsWith(".sh") ? 0o755 : 0o644 });
      }
      git("add", "--all");
      git("commit", "--quiet", "--allow-empty", "--message", "Change files");
      return git("rev-parse", "HEAD");
    };
    git("init", "--quiet", "--initial-branch", "main");
    return { url: `${server.url}/${name}`, folder, git, commit, first: commit(files) };
  };

  const stop = () => {
    server.stop();
    rmSync(root, { recursive: true, force: true });
  };
  return { ...server, addRepository, stop };
}
