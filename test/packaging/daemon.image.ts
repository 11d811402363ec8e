import { execFileSync } from "node:child_process";
import { chownSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { conformance, enforcedBy } from "../conformance/index.ts";
import { outputOf, resultOf, untilFile } from "../runner/observe.ts";
import { buildImage, startRegistry, type TestRegistry } from "../support/registry.ts";
import type { Stack } from "../support/stack.ts";
import { IMAGE, SECRET_MARK } from "./docker.ts";
import { type Host, RELAY_ADDRESS, startHost } from "./host.ts";

const IMAGE_UID = 10_001;

let host: Host;
beforeAll(async () => {
  host = await startHost();
});
afterAll(() => host?.stop());

describe("the image", () => {
  const shell = (script: string, ...flags: string[]) =>
    host.docker("run", "--rm", "--network=none", "--entrypoint=sh", ...flags, IMAGE, "-ec", script);

  it("runs as a numeric user who owns the base's volume, and cannot change the code", async () => {
    const [{ Config }] = JSON.parse(await host.docker("image", "inspect", IMAGE));
    expect(Config).toMatchObject({ User: `${IMAGE_UID}:${IMAGE_UID}`, Volumes: { "/var/lib/sandplane": {} } });
    expect(await shell("find /var/lib/sandplane /opt/sandplane ! -type l -writable")).toBe("/var/lib/sandplane");
  });

  it("has the programs that a runner calls", async () => {
    const programs = ["bwrap", "skopeo", "umoci", "zstd", "git"];
    await shell(`${programs.map((name) => `${name} --version; `).join("")}test -s /etc/ssl/certs/ca-certificates.crt`);
    expect(await host.docker("run", "--rm", "--network=none", IMAGE, "--version")).toMatch(/^\d+\.\d+\.\d+/);
  });

  it("keeps nothing of the build's secrets", async () => {
    const search = `grep -rls ${SECRET_MARK} /etc /root /run /tmp /var /opt; ls -A /etc/apt/apt.conf.d /root /run`;
    expect(await shell(`set +e; ${search}`, "--user=0")).not.toMatch(/^\/.*[^:]$|99build|npmrc|secrets/m);
  });

  it("is not healthy before a runner has connected", async () => {
    const [{ Config }] = JSON.parse(await host.docker("image", "inspect", IMAGE));
    await expect(shell(Config.Healthcheck.Test[1])).rejects.toMatchObject({ code: 1 });
  });
});

describe("compose.up.yaml", () => {
  it("turns healthy, serves on the host's loopback, and keeps files and tokens in its volume", async () => {
    const { up, compose, inspect } = host.project("up");
    const inside = (...argv: string[]) => compose("exec", "-T", "up", ...argv);
    await up();
    expect((await inspect()).State.Health.Status).toBe("healthy");
    const id = await inside("sandplane", "create");
    await inside("sandplane", "exec", id, "--", "sh", "-c", "echo kept >file");
    const { token } = JSON.parse(await inside("cat", "/var/lib/sandplane/credentials.json"));

    await compose("stop");
    expect((await inspect()).State.ExitCode).toBe(0);
    await up("--force-recreate");
    const request = ["--header", `authorization: Bearer ${token}`, "--json", '{"command": "cat file"}'];
    const answer = host.run(
      "curl",
      "-sS",
      "--noproxy",
      "*",
      ...request,
      `http://127.0.0.1:8787/v1/sandboxes/${id}/execs`,
    );
    expect(JSON.parse(answer)).toMatchObject({ stdout: "kept\n" });
    await compose("down", "--volumes");
  });
});

function siblingVariables(stack: Stack) {
  const base = join(stack.folder, "sibling");
  mkdirSync(base);
  chownSync(base, IMAGE_UID, IMAGE_UID);
  return { ...host.socketVariables, SANDPLANE_BASE: base };
}

async function startRunner(way: string, stack: Stack, ...overrides: string[]) {
  const variables = {
    SANDPLANE_URL: await host.relayTo(stack.url),
    SANDPLANE_JOIN_TOKEN: (await stack.admin.ok("POST", "/v1/runners", { name: way })).token,
    ...(way === "sibling" && siblingVariables(stack)),
  };
  const project = host.project(way, variables, ...overrides);
  await project.up();
  return project;
}

/** An operator's second compose file, with a registry and a folder that may be mounted. */
function writeOverride(stack: Stack, environment: object, registryHost: string) {
  const [path, granted] = [join(stack.folder, "override.yaml"), join(stack.folder, "granted")];
  const pulls = { SANDPLANE__SOURCES__ALLOWED_ADDRESSES: RELAY_ADDRESS, SANDPLANE__IMAGES__PLAIN_HTTP: registryHost };
  const runner = { environment: { ...environment, ...pulls }, volumes: [`${granted}:${granted}`] };
  writeFileSync(path, JSON.stringify({ services: { runner } }));
  return path;
}

const features = ["readOnlyWorkspace", "writableRoot", "mounts"];
const WAYS = [
  { way: "bubblewrap", isolation: "bubblewrap", enforcement: enforcedBy("watchdog"), features },
  { way: "sibling", isolation: "docker", enforcement: enforcedBy("kernel", "watchdog"), features },
];

for (const { way, ...expects } of WAYS) {
  let project: ReturnType<Host["project"]>;
  // An override has gone with the stack's folder by then.
  const stop = () => project && host.project(way, project.variables).compose("down", "--volumes");

  conformance({
    name: `compose.${way}.yaml`,
    expects,
    areas: ["limits", "pause", "exec", "files", "pty"],
    async start({ stack }) {
      project = await startRunner(way, stack);
    },
    stop,
  });

  let registry: TestRegistry;
  let registryHost: string;
  // On a runner of their own, because they replace its container.
  conformance({
    name: `the container of compose.${way}.yaml`,
    expects,
    areas: [],
    async start({ stack, env }) {
      registry = await startRegistry();
      registryHost = new URL(await host.relayTo(`http://${registry.host}`)).host;
      project = await startRunner(way, stack, writeOverride(stack, env, registryHost));
    },
    stop: () => Promise.all([stop(), registry?.stop()]),
    more(it) {
      describe("in turn", { concurrent: false }, () => {
        it("turns healthy, with its join token in no command line and no log", async () => {
          const { Id, State } = await project.inspect();
          expect(State.Health.Status).toBe("healthy");
          const processes = await host.docker("exec", Id, "ps", "-eww", "-o", "args");
          expect(processes).toContain("sandplane runner");
          expect(processes + (await project.compose("logs"))).not.toContain(project.variables.SANDPLANE_JOIN_TOKEN);
        });

        it("gives sandboxes the image's tools, and nothing of the runner's", async ({ box }) => {
          const tools = "node -p 1 && python3 -c 'print(2)' && echo 3 | jq . | rg . && git init -q repository";
          expect(await outputOf(box, tools)).toBe("1\n2\n3\n");
          const { SANDPLANE_BASE: base = "/var/lib/sandplane" } = project.variables;
          const own = `${base}/identity.json ${host.socketVariables.DOCKER_SOCKET}`;
          expect(await outputOf(box, `ls ${own} 2>/dev/null; env | grep -e spj_ -e SANDPLANE_URL; true`)).toBe("");
        });

        it("pulls an image from a registry", async ({ create }) => {
          await registry.push("pulled:1", { script: "echo pulled >etc/mark" });
          expect(await outputOf(await create({ image: `${registryHost}/pulled:1` }), "cat /etc/mark")).toBe("pulled\n");
        });

        it("imports an image from an archive", async ({ create, site }) => {
          const archive = join(site.granted, "image.tar");
          const built = await buildImage(site.stack.folder, { script: "echo imported >etc/mark" });
          execFileSync("skopeo", ["--insecure-policy", "copy", "-q", built, `docker-archive:${archive}`]);
          await project.compose("exec", "-T", "runner", "sandplane", "images", "import", archive, "imported:1");
          expect(await outputOf(await create({ image: "imported:1" }), "cat /etc/mark")).toBe("imported\n");
        });

        it("mounts a folder that the container has at the host's path", async ({ create, source }) => {
          writeFileSync(join(source, "file"), "mounted");
          const box = await create({ mounts: [{ path: source, target: "data" }] });
          expect(await outputOf(box, "cat data/file")).toBe("mounted");
        });

        it("comes back in a new container without a token, and has its sandboxes' files", async ({ api, box }) => {
          await outputOf(box, "echo kept >file");
          const running = await box.start(untilFile("go"));
          project.variables.SANDPLANE_JOIN_TOKEN = "";
          await project.up("--force-recreate");
          expect(await outputOf(box, "touch go; cat file")).toBe("kept\n");
          // Only siblings outlive the runner's container.
          expect((await resultOf(api, running)).end.reason).toBe(way === "sibling" ? "exited" : "lost");
        });
      });
    },
  });
}
