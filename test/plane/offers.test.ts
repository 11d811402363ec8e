import { describe, expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { refusal, useStack } from "../support/fixture.ts";
import { addStandIn, decline, OFFERS } from "../support/stand-in.ts";

const stack = useStack();
const ALL_FEATURES = ["root", "writableRoot", "readOnlyWorkspace", "mounts"];
const WATCHDOG = { cpus: "watchdog", memoryMb: "kernel", pids: "kernel", diskMb: "watchdog" };
const noRunner = (text) => refusal(503, "no_runner", { message: expect.stringContaining(text) });

async function fleet() {
  const api = await stack.addTenant();
  const add = ({ offers = {}, methods = {}, ...claims } = {}) =>
    addStandIn(stack, {
      tenantId: api.tenantId,
      methods,
      claims: {
        ...claims,
        offers: {
          ...OFFERS,
          ...offers,
          features: [...(claims.isolation === "host" ? [] : ["offline"]), "network", ...(offers.features ?? [])],
        },
      },
    });
  const create = (settings = {}) => api.send("POST", "/v1/sandboxes", settings);
  return { api, add, create };
}

describe.concurrent("placement by what runners offer", () => {
  test.for([
    [{ isolation: "gvisor" }, { isolation: "gvisor" }, "isolation gvisor"],
    [{ isolation: ["podman", "docker"] }, { isolation: "docker" }, "isolation podman or docker"],
    [{ architecture: "arm64" }, { offers: { architecture: "arm64" } }, "architecture arm64"],
    [
      { image: "python:3.13" },
      { offers: { images: ["docker.io/library/python:*"] } },
      "image docker.io/library/python:3.13",
    ],
    [
      { image: `example.com/${"long/".repeat(20)}tool` },
      { offers: { images: [`example.com/${"long/".repeat(20)}*`] } },
      "image example.com/long",
    ],
    [{ network: { allow: ["example.com"] } }, { offers: { features: ["networkRules"] } }, "allow list"],
    [{ readOnlyRoot: false }, { offers: { features: ["writableRoot"] } }, "root filesystem writable"],
    [{ profile: "workstation", network: "off" }, { offers: { features: ALL_FEATURES } }, "allow root"],
    [{ profile: "offline_readonly" }, { offers: { features: ALL_FEATURES } }, "workspace read-only"],
  ])("%j goes only to a runner that offers it", async ([settings, claims, unmet], { expect }) => {
    const { add, create } = await fleet();
    await add();
    expect(await create(settings)).toMatchObject(noRunner(unmet));
    const able = await add(claims);
    expect(await create(settings)).toMatchObject({ status: 201, body: { runnerId: able.id } });
  });

  test("no_runner names the need that the nearest runner misses", async ({ expect }) => {
    const { add, create } = await fleet();
    await add({ offers: { images: ["*"] } });
    await add({ isolation: "docker" });
    expect(await create({ isolation: "docker", image: "alpine" })).toMatchObject(
      noRunner("image docker.io/library/alpine"),
    );
  });

  test("an e2b runner takes only what the others have no room for", async ({ expect }) => {
    const { add, create } = await fleet();
    await add({ isolation: "e2b" });
    await add({ capacity: { sandboxes: 2, cpus: 2, memoryMb: 1024 } });
    const placed = [await create(), await create(), await create()].map(({ body }) => body.isolation);
    expect(placed).toEqual(["bubblewrap", "bubblewrap", "e2b"]);
  });

  test("the host backend needs the caller's consent, comes last, and says why it is used", async ({ expect }) => {
    const { api, add, create } = await fleet();
    await add({ isolation: "host", offers: { fallbackReason: "bubblewrap: not installed" } });
    expect(await create()).toMatchObject(noRunner('ask for isolation "host"'));
    expect(await create({ isolation: "host" })).toMatchObject(noRunner('ask for network "on"'));
    const { body } = await create({ isolation: "host", network: "on" });
    const told = { isolation: "host", fallbackReason: "bubblewrap: not installed" };
    expect(body).toMatchObject({ ...told, description: expect.stringContaining("isolation none") });
    expect(body.tier).toBe("read_only");
    const trusted = await stack.admin.ok("POST", "/v1/tokens", {
      name: "t",
      tenantId: api.tenantId,
      maxTier: "full_access",
    });
    const free = await apiClient(stack.url, trusted.token).create({
      isolation: "host",
      network: "on",
      tier: "full_access",
    });
    expect(await free.exec("true")).toMatchObject(told);
    await add();
    await create();
    expect((await create({ isolation: ["host", "bubblewrap"], network: "on" })).body).toMatchObject({
      isolation: "bubblewrap",
      fallbackReason: null,
    });
  });

  test("a watchdog can be refused, and an unenforced limit needs consent", async ({ expect }) => {
    const { add, create } = await fleet();
    await add({ enforcement: { ...WATCHDOG, pids: "none" } });
    expect(await create()).toMatchObject(noRunner("minEnforcement watchdog"));
    expect((await create({ minEnforcement: "none" })).status).toBe(201);
    await add({ enforcement: WATCHDOG });
    expect((await create()).status).toBe(201);
    expect(await create({ minEnforcement: "kernel" })).toMatchObject(noRunner("minEnforcement kernel"));
  });

  test("a sandbox that moves takes its new runner's isolation and default image", async ({ expect }) => {
    const { api, add, create } = await fleet();
    await add({ methods: { "sandbox.start": decline } });
    const other = await add({ isolation: "podman", offers: { defaultImage: "example.com/base:1" } });
    await api.create({ isolation: "podman" });
    const moved = { isolation: "podman", image: "example.com/base:1" };
    expect((await create()).body).toMatchObject({ ...moved, runnerId: other.id });
    expect(other.callsOf("sandbox.start").at(-1).params.setup).toMatchObject(moved);
  });

  test("mounts need a grant for that tenant, path and mode, which others cannot see", async ({ expect }) => {
    const { api, add, create } = await fleet();
    const mountRoots = [
      { tenantId: api.tenantId, path: "/srv/data", mode: "ro" },
      { tenantId: api.tenantId, path: "/srv/out", mode: "rw" },
      { tenantId: "other", path: "/srv/theirs", mode: "rw" },
    ];
    const runner = await add({ offers: { features: ["mounts"], mountRoots } });
    const mounting = (path, mode?) =>
      create({
        mounts: [
          { path: "/srv/out", target: "out" },
          { path, target: "/mnt/a", mode },
        ],
      });
    for (const [path, mode] of [["/srv/theirs"], ["/srv/database"], ["/srv"], ["/srv/data/a", "rw"]])
      expect(await mounting(path, mode)).toMatchObject(noRunner("mounts.roots"));
    expect(await mounting("/srv/out/a", "rw")).toMatchObject(refusal(403, "approval_required"));
    expect((await mounting("/srv//data/./a/")).body.mounts).toEqual([
      { path: "/srv/out", target: "/workspace/out", mode: "ro" },
      { path: "/srv/data/a", target: "/mnt/a", mode: "ro" },
    ]);
    expect((await api.ok("GET", `/v1/runners/${runner.id}`)).offers.mountRoots).toEqual(mountRoots.slice(0, 2));
  });

  test.for([
    [{ image: "Upper/Case" }, "image"],
    [{ image: "a b" }, "image"],
    [{ mounts: [{ path: "/srv", target: "." }], seed: { tarball: { base64: "AAAA" } } }, "mounts.0.target"],
    [{ profile: "constructor" }, "profile"],
    [{ mounts: [{ path: "relative", target: "a" }] }, "mounts.0.path"],
    [{ mounts: [{ path: "/srv/../etc", target: "a" }] }, "mounts.0.path"],
    [{ mounts: [{ path: "/srv", target: "/usr/bin" }] }, "mounts.0.target"],
    [{ mounts: [{ path: "/srv", target: "../run" }] }, "mounts.0.target"],
    [
      {
        mounts: [
          { path: "/srv", target: "a" },
          { path: "/srv", target: "a/b" },
        ],
      },
      "mounts.1.target",
    ],
  ])("%j is refused", async ([settings, field], { expect }) => {
    expect(await stack.api.send("POST", "/v1/sandboxes", settings)).toMatchObject(refusal(400, "invalid", { field }));
  });

  test("creating a name again compares its image, isolation and mounts as they are meant", async ({ expect }) => {
    const { api, add, create } = await fleet();
    const mountRoots = [{ tenantId: api.tenantId, path: "/srv", mode: "rw" }];
    await add({ offers: { images: ["*"], features: ALL_FEATURES, mountRoots } });
    const first = { name: "one", image: "alpine", mounts: [{ path: "/srv/a", target: "a" }] };
    await create(first);
    const same = {
      image: "docker.io/library/alpine:latest",
      isolation: ["bubblewrap", "docker"],
      architecture: "amd64",
      minEnforcement: "kernel",
    };
    expect((await create({ ...first, ...same })).status).toBe(200);
    for (const [field, value] of Object.entries({
      image: "alpine:3",
      architecture: "arm64",
      isolation: "docker",
      mounts: [],
      readOnlyRoot: false,
    }))
      expect(await create({ ...first, [field]: value })).toMatchObject(refusal(409, "conflict", { field }));
  });

  test("a registry login reaches only its tenant's runner call, and is not stored in clear", async ({ expect }) => {
    const [mine, theirs] = [await fleet(), await fleet()];
    const { token } = await stack.admin.ok("POST", "/v1/tokens", {
      name: "m",
      tenantId: mine.api.tenantId,
      scopes: ["manage"],
    });
    const manager = apiClient(stack.url, token);
    const login = { username: "me", password: "a-registry-password" };
    await manager.ok("PUT", "/v1/registries/Example.com:5000", login);
    const loginSent = async ({ add, create }) => {
      const runner = await add({ offers: { images: ["*"] } });
      await create({ image: "example.com:5000/private" });
      return runner.callsOf("sandbox.start")[0].params.preparation.login;
    };
    expect([await loginSent(mine), await loginSent(theirs)]).toEqual([login, undefined]);
    const listed = await manager.ok("GET", "/v1/registries");
    expect(listed.items).toEqual([{ host: "example.com:5000", username: "me", updatedAt: expect.any(String) }]);
    const db = await stack.miniflare.getD1Database("DB");
    expect(
      JSON.stringify(await db.batch(["registries", "sandboxes"].map((table) => db.prepare(`SELECT * FROM ${table}`)))),
    ).not.toContain(login.password);
    await manager.ok("DELETE", "/v1/registries/example.com:5000");
    expect(await loginSent(mine)).toBeUndefined();
  });
});
