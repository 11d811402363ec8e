import { chownSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { conformance, enforcedBy } from "../conformance/index.ts";
import { outputOf, resultOf, until, untilFile } from "../runner/observe.ts";
import type { Stack } from "../support/stack.ts";
import { IMAGE, SECRET_MARK } from "./docker.ts";
import { type Host, startHost } from "./host.ts";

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
    const programs = ["bwrap", "skopeo", "umoci", "git"];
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

const WAYS = [
  { way: "bubblewrap", isolation: "bubblewrap", enforcement: enforcedBy("watchdog"), features: [] },
  { way: "sibling", isolation: "docker", enforcement: enforcedBy("kernel", "watchdog"), features: [] },
];

for (const { way, ...expects } of WAYS) {
  let project: ReturnType<Host["project"]>;
  let joinToken: string;
  const runner = {
    expects,
    async start({ stack }) {
      joinToken = (await stack.admin.ok("POST", "/v1/runners", { name: way })).token;
      project = host.project(way, {
        SANDPLANE_URL: await host.relayTo(stack.url),
        SANDPLANE_JOIN_TOKEN: joinToken,
        ...(way === "sibling" && siblingVariables(stack)),
      });
      await project.up();
    },
    stop: () => project?.compose("down", "--volumes"),
  };
  conformance({ ...runner, name: `compose.${way}.yaml`, areas: ["limits", "pause", "exec", "files", "pty"] });
  // On a runner of their own, because they replace its container.
  conformance({
    ...runner,
    name: `the container of compose.${way}.yaml`,
    areas: [],
    more(it) {
      describe("in turn", { concurrent: false }, () => {
        it("turns healthy, with its join token in no command line and no log", async () => {
          const { Id, State } = await project.inspect();
          expect(State.Health.Status).toBe("healthy");
          const processes = await host.docker("exec", Id, "ps", "-eww", "-o", "args");
          expect(processes).toContain("sandplane runner");
          expect(processes + (await project.compose("logs"))).not.toContain(joinToken);
        });

        it("gives sandboxes the image's tools, and nothing of the runner's", async ({ box }) => {
          const tools = "node -p 1 && python3 -c 'print(2)' && echo 3 | jq . | rg . && git init -q repository";
          expect(await outputOf(box, tools)).toBe("1\n2\n3\n");
          const { SANDPLANE_BASE: base = "/var/lib/sandplane" } = project.variables;
          const own = `${base}/identity.json ${host.socketVariables.DOCKER_SOCKET}`;
          expect(await outputOf(box, `ls ${own} 2>/dev/null; env | grep -e spj_ -e SANDPLANE_URL; true`)).toBe("");
        });

        it("comes back in a new container without a token, and has its sandboxes' files", async ({ api, box }) => {
          await outputOf(box, "echo kept >file");
          const running = await box.start(untilFile("go"));
          project.variables.SANDPLANE_JOIN_TOKEN = "";
          await project.up("--force-recreate");
          await until(
            async () => (await api.send("POST", `${box.path}/execs`, { command: "touch go" })).status === 200,
          );
          expect(await outputOf(box, "cat file")).toBe("kept\n");
          // Only siblings outlive the runner's container.
          expect((await resultOf(api, running)).end.reason).toBe(way === "sibling" ? "exited" : "lost");
        });
      });
    },
  });
}
