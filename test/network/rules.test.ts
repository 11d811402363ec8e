import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { beforeAll, expect, it } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { ADDRESSES } from "../support/netns.ts";
import { needPrograms } from "../support/programs.ts";
import { describeWorld } from "./support.ts";

const CLOSED = "private, special or the runner's own";
const UNLISTED = "network.allow does not list that host";
const SETTINGS = {
  SANDPLANE__NETWORK__ALLOWED_ADDRESSES: "fd12:3456::/64",
  SANDPLANE__NETWORK__DENIED_ADDRESSES: ADDRESSES.otherPublic,
};
const [ECHO_PORT, DIGEST_PORT] = [7000, 7001];

describeWorld("a sandbox's network", SETTINGS, (site) => {
  /** Requests that reached a server which no sandbox may reach. */
  const trespasses: string[] = [];
  const echoing = new Set();
  const digests: string[] = [];
  const queried = (part: string) => site.world.queries.filter(({ name }) => name.includes(part));

  beforeAll(async () => {
    needPrograms({ curl: "curl", dig: "bind9-dnsutils" });
    const { world } = site;
    const greet = (request, response) => response.end(`hello from ${request.headers.host}`);
    const note = (request, response) => response.end(`${trespasses.push(request.headers.host)}`);
    await world.serve(["a.example.com", "b.example.com", "deep.x.example.org"], ADDRESSES.public, greet);
    await world.serve(["six.example.com"], ADDRESSES.public6, greet);
    await world.serve(["listed.example.com"], ADDRESSES.private6, greet);
    for (const kind of ["private", "linkLocal", "otherPublic", "runner", "runner6"])
      await world.serve([`${kind.toLowerCase()}.example.com`], ADDRESSES[kind], note);
    await world.listen(createHttpServer(note), "127.0.0.1", 80);
    world.names.set("loopback.example.com", ["127.0.0.1"]);
    world.names.set("mapped.example.com", [`::ffff:${ADDRESSES.private}`]);
    const echo = createServer({ allowHalfOpen: true }, (socket) => {
      echoing.add(socket.on("close", () => echoing.delete(socket)));
      socket.pipe(socket);
    });
    await world.listen(echo, ADDRESSES.public, ECHO_PORT);
    const digest = createServer({ allowHalfOpen: true }, async (socket) => {
      const hash = createHash("sha256");
      for await (const bytes of socket.end()) hash.update(bytes);
      digests.push(hash.digest("hex"));
    });
    await world.listen(digest, ADDRESSES.public, DIGEST_PORT);
  });

  it("reaches public hosts by name and by address, over IPv4 and IPv6, and what the operator lists", async () => {
    const box = await site.create("on");
    const hosts = [
      "a.example.com",
      ADDRESSES.public,
      "six.example.com",
      `[${ADDRESSES.public6}]`,
      "listed.example.com",
    ];
    for (const host of hosts) expect(await box.get(`https://${host}`)).toBe(`hello from ${host}`);
    expect(await box.get("http://missing.example.com")).toContain("Could not resolve host");
    expect(await box.get("http://a.example.com:81")).toContain("reset by peer");
  });

  it("reaches nothing private, special, denied or the runner's own, however it is named", async () => {
    const box = await site.create("on");
    const { private: inner, linkLocal, otherPublic, runner, runner6 } = ADDRESSES;
    const names = ["private", "linklocal", "otherpublic", "runner", "runner6", "loopback", "mapped"];
    const hosts = [inner, linkLocal, otherPublic, runner, `[${runner6}]`, `[::ffff:${inner}]`, `[64:ff9b::${inner}]`];
    for (const host of [...hosts, ...names.map((name) => `${name}.example.com`)])
      expect(await box.get(`http://${host}`), host).toContain(CLOSED);
    expect(await box.sh("dig +short private.example.com")).not.toContain(inner);
    expect(trespasses).toEqual([]);
    await expect.poll(box.denials).toEqual(expect.arrayContaining([`${inner}:80`, "mapped.example.com:80"]));
  });

  it("does not reach the runner at the address of an interface that is down", async () => {
    const address = "93.184.219.9";
    const input = `link add idle type veth peer name idle2\naddress add ${address}/32 dev idle`;
    execFileSync("nsenter", [`--net=/proc/${site.runner.process.pid}/ns/net`, "ip", "-batch", "-"], { input });
    const port = await site.world.listen(
      createHttpServer((_, response) => response.end("reached")),
      address,
    );
    expect(await (await site.create("on")).get(`http://${address}:${port}`)).toContain(CLOSED);
  });

  it("keeps its own loopback, which no other sandbox shares", async () => {
    const [box, other] = [await site.create("on"), await site.create("on")];
    await box.start("python3 -m http.server 8000");
    await expect.poll(() => box.get("http://localhost:8000")).toContain("Directory listing");
    expect(await box.get("http://198.18.0.1:8000")).toContain("Directory listing");
    for (const host of ["localhost", "198.18.0.1"])
      expect(await other.get(`http://${host}:8000`)).toMatch(/Failed to connect/);
  });

  it("answers ordinary DNS, by UDP and by TCP", async () => {
    const box = await site.create("on");
    const records = [
      { type: "MX", data: { preference: 5, exchange: "mail.example.com" } },
      { type: "SRV", data: { priority: 1, weight: 2, port: 3, target: "db.example.com" } },
      { type: "TXT", data: "words" },
    ];
    site.world.names.set("rich.example.com", records);
    const many = Array.from({ length: 14 }, (_, index) => `93.184.218.${index + 1}`);
    site.world.names.set("longlonglong.example.com", many);
    const dig = async (words) => (await box.sh(`dig +short ${words}`)).trim();
    expect(await dig("a.example.com")).toBe(ADDRESSES.public);
    expect(await dig("+tcp six.example.com AAAA")).toBe(ADDRESSES.public6);
    expect(await dig("rich.example.com MX")).toBe("5 mail.example.com.");
    expect(await dig("rich.example.com SRV")).toBe("1 2 3 db.example.com.");
    expect(await dig("rich.example.com TXT")).toBe('"words"');
    // Too long for plain UDP, so it is asked again by TCP.
    expect((await dig("+noedns longlonglong.example.com")).split("\n")).toEqual(many);
    expect(await dig(`-x ${ADDRESSES.private}`)).toBe("");
    expect(queried("arpa")).toEqual([]);
  });

  it("fails other UDP at once, and outlives malformed DNS", async () => {
    const box = await site.create("on");
    const said = await box.python(`import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
for junk in [b"", b"x", bytes(12), b"\\xff" * 40, bytes(5000)] * 20: udp.sendto(junk, ("127.0.0.1", 53))
udp.sendto(b"x", ("${ADDRESSES.public}", 123))`);
    expect(said).toContain("PermissionError");
    expect(await box.get("http://a.example.com")).toBe("hello from a.example.com");
  });

  it("carries large streams whole, and ends each direction by itself", async () => {
    const box = await site.create("on");
    const said = await box.python(`import hashlib, os, socket, threading
data = os.urandom(12_000_000)
def send(to): to.sendall(data); to.shutdown(socket.SHUT_WR)
echo = socket.create_connection(("a.example.com", ${ECHO_PORT}))
threading.Thread(target=send, args=[echo]).start()
assert echo.makefile("rb").read() == data
mute = socket.create_connection(("a.example.com", ${DIGEST_PORT}))
assert mute.recv(1) == b""
send(mute)
print(hashlib.sha256(data).hexdigest(), end="")`);
    await expect.poll(() => digests).toEqual([said]);
    await expect.poll(() => echoing.size).toBe(0);
  });

  it("keeps further connections waiting while it is at its limit", async () => {
    const box = await site.create("on");
    const said = await box.python(`import select, socket
def opened():
  one = socket.create_connection(("${ADDRESSES.public}", ${ECHO_PORT})); one.send(b"x"); return one
held = []
for _ in range(${LIMITS.connections}): held.append(opened()); held[-1].recv(1)
extra = opened()
print(select.select([extra], [], [], 0.3)[0])
held[0].close()
print(extra.recv(1))`);
    expect(said).toBe("[]\nb'x'\n");
    await expect.poll(() => echoing.size).toBe(0);
  });

  it("allows only the names, wildcards, addresses and ports of its list", async () => {
    const allow = ["A.example.com", "*.example.org:443", `[${ADDRESSES.public6}]`, "private.example.com"];
    const box = await site.create({ allow });
    for (const origin of ["http://a.example.com", "https://deep.x.example.org", `http://[${ADDRESSES.public6}]`])
      expect(await box.get(origin)).toContain("hello from");
    for (const host of ["b.example.com", "example.org", "notexample.org", ADDRESSES.public])
      expect(await box.get(`https://${host}`)).toContain(UNLISTED);
    for (const origin of ["http://deep.x.example.org", `http://a.example.com:${ECHO_PORT}`])
      expect(await box.get(origin)).toContain("does not list that port");
    expect(await box.get("http://private.example.com")).toContain(CLOSED);
    await expect.poll(box.denials).toContain("private.example.com:80");
    const items = await box.denialEntries();
    const details = { port: 443, reason: `the sandbox's ${UNLISTED}` };
    expect(items).toContainEqual(expect.objectContaining({ target: "b.example.com", outcome: "refused", details }));
  });

  it("sends no look-up of another name anywhere", async () => {
    const box = await site.create({ allow: ["a.example.com", "*.example.org"] });
    const word = `w${randomBytes(6).toString("hex")}`;
    const names = [`${word}.example.net`, `${word}.a.example.com`, `example.org.${word}.net`];
    const asks = names.flatMap((name) => ["A", "AAAA", "TXT", "MX", "NS", "SRV"].map((type) => `${name} ${type}`));
    const more = [`+tcp ${names[0]}`, `@${ADDRESSES.public} ${names[0]}`, `'${word}.net\\000.example.org'`];
    await box.sh(`dig ${asks.join(" ")}; ${more.map((words) => `dig ${words}`).join(";")}`);
    expect(await box.get(`https://${names[0]}`)).toContain(UNLISTED);
    expect(queried(word)).toEqual([]);
    await expect.poll(box.denials).toEqual(expect.arrayContaining(names));
  });

  it("judges the address that a name has when it is dialled", async () => {
    site.world.names.set("moving.example.com", [ADDRESSES.public]);
    const box = await site.create({ allow: ["moving.example.com"] });
    const address = (await box.sh("dig +short moving.example.com")).trim();
    expect(await box.get(`http://${address}`)).toContain("hello from");
    site.world.names.set("moving.example.com", [ADDRESSES.private]);
    expect(await box.get(`http://${address}`)).toContain(CLOSED);
    site.world.names.set("moving.example.com", [ADDRESSES.private, ADDRESSES.public]);
    expect(await box.get(`http://${address}`)).toContain("hello from");
    expect(trespasses).toEqual([]);
  });

  it("counts a flood of denials, and lists only some", async () => {
    const box = await site.create({ allow: [] });
    await box.python(`import socket\nfor n in range(300): socket.gethostbyname(f"n{n}.example.net")`);
    await expect.poll(async () => (await box.denialEntries()).reduce((sum, { count }) => sum + count, 0)).toBe(300);
    expect(await box.denials()).toContain("*");
  });

  it("changes while it runs, and cuts just the connections that are no longer allowed", async () => {
    const box = await site.create("off");
    expect(await box.get("http://a.example.com")).toContain("Could not resolve host");
    await box.setNetwork("on");
    const hold = (host) => box.python(`import socket\nsocket.create_connection(("${host}", ${ECHO_PORT})).recv(1)`);
    const kept = hold("a.example.com");
    await expect.poll(() => echoing.size).toBe(1);
    await box.setNetwork({ allow: ["a.example.com:*", "b.example.com:*"] });
    const cut = hold("b.example.com");
    await expect.poll(() => echoing.size).toBe(2);
    await box.setNetwork({ allow: ["a.example.com:*"] });
    expect(await cut).toContain("ConnectionResetError");
    await expect.poll(() => echoing.size).toBe(1);
    await box.setNetwork("off");
    expect(await kept).toContain("ConnectionResetError");
    expect(await box.get("http://a.example.com")).toContain("network is off");
  });

  it("keeps a change that was made while it was paused or stopped", async () => {
    const box = await site.create("off");
    for (const [change, host, other] of [
      ["pause", "a.example.com", "b.example.com"],
      ["stop", "b.example.com", "a.example.com"],
    ]) {
      await site.api.ok("POST", `${box.path}/${change}`);
      await box.setNetwork({ allow: [host] });
      await site.api.ok("POST", `${box.path}/resume`);
      expect(await box.get(`https://${host}`)).toBe(`hello from ${host}`);
      expect(await box.get(`https://${other}`)).toContain(UNLISTED);
    }
  });

  it("leaves root in a sandbox no power over it", async () => {
    const box = await site.create("on", { profile: "workstation" });
    const { stdout, stderr } = await box.exec("ip route del default; curl -sS a.example.com", { user: "root" });
    expect([stdout, stderr]).toEqual(["hello from a.example.com", expect.stringContaining("not permitted")]);
  });

  it("keeps its rule, and the addresses that it was given, when the daemon restarts", async () => {
    const [box, closed] = [await site.create("on"), await site.create("on")];
    await box.setNetwork({ allow: ["a.example.com"] });
    await closed.setNetwork("off");
    const address = (await box.sh("dig +short a.example.com")).trim();
    await site.runner.kill();
    await site.runner.start();
    expect(await box.get("https://b.example.com")).toContain(UNLISTED);
    expect(await box.sh(`curl -sS --resolve a.example.com:443:${address} https://a.example.com`)).toContain("hello");
    expect(await closed.get("http://a.example.com")).toContain("network is off");
  });
});
