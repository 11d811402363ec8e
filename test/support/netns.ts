import { execFileSync, spawn } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer, type RequestListener } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect, createServer, isIP, isIPv6, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import dns from "dns-packet";
import { needPrograms } from "./programs.ts";
import { IS_ROOT, type RunnerOptions } from "./runner.ts";

/** For a title: why there can be no world here. */
export const NO_WORLD = !IS_ROOT && "network namespaces need root";

/** They exist only in the world's own namespaces, which have no route out. */
export const ADDRESSES = {
  public: "93.184.216.34",
  otherPublic: "93.184.216.35",
  public6: "2606:2800:220:1::34",
  private: "10.9.8.7",
  private6: "fd12:3456::7",
  linkLocal: "169.254.77.7",
  /** The runner's own, which looks public. */
  runner: "93.184.217.2",
  runner6: "2606:2800:220:2::2",
};
const { runner: RUNNER, runner6: RUNNER6, ...SERVED } = ADDRESSES;
const [GATEWAY, GATEWAY6] = ["93.184.217.1", "2606:2800:220:2::1"];
const BUNDLE = "/etc/ssl/certs/ca-certificates.crt";

async function startNamespace() {
  const argv = ["--net", process.execPath, join(import.meta.dirname, "netns-holder.ts")];
  const child = spawn("unshare", argv, { stdio: ["ignore", "ignore", "inherit", "ipc"] });
  const waiting = new Map();
  const answerTo = (id) => new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  child.on("message", ({ id, error }, socket) =>
    error ? waiting.get(id).reject(new Error(error)) : waiting.get(id).resolve(socket),
  );
  child.on("exit", () => waiting.get("ready").reject(new Error("could not make a network namespace")));
  await answerTo("ready");
  const enter = ["nsenter", `--net=/proc/${child.pid}/ns/net`];
  return {
    child,
    enter,
    ip: (lines: string[]) => execFileSync(enter[0], [enter[1], "ip", "-batch", "-"], { input: lines.join("\n") }),
    bind(where) {
      const id = waiting.size;
      child.send({ id, ...where });
      return answerTo(id);
    },
  };
}

function makeAuthority(folder: string) {
  const request = (name: string, ...more: string[]) => {
    const [key, cert] = [join(folder, `${name}.key`), join(folder, `${name}.pem`)];
    const common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -config /dev/null".split(" ");
    execFileSync("openssl", [...common, "-subj", `/CN=${name}`, "-keyout", key, "-out", cert, ...more], {
      stdio: "pipe",
    });
    return { key: readFileSync(key, "utf8"), cert: readFileSync(cert, "utf8") };
  };
  const extensions = (...each: string[]) => each.flatMap((text) => ["-addext", text]);
  const { cert } = request("ca", ...extensions("basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign"));
  const caFile = join(folder, "ca.pem");
  const certify = (hosts: string[]) => {
    const names = hosts.map((host) => `${isIP(host) ? "IP" : "DNS"}:${host}`).join(",");
    return request("server", "-CA", caFile, "-CAkey", join(folder, "ca.key"), ...extensions(`subjectAltName=${names}`));
  };
  return { ca: cert, caFile, certify };
}

/**
 * A small internet for a runner: its host is one network namespace, and all other hosts are a second. The servers run
 * in the test's own process, on sockets that were bound there.
 */
export async function startWorld() {
  needPrograms({ ip: "iproute2", [BUNDLE]: "ca-certificates" });
  const folder = mkdtempSync(join(tmpdir(), "sandplane-world-"));
  chmodSync(folder, 0o755);
  const [host, internet] = await Promise.all([startNamespace(), startNamespace()]);
  const add = (address: string, device: string, bits = "") =>
    `address add ${address}${bits} dev ${device}${isIPv6(address) ? " nodad" : ""}`;
  const raise = (v4: string, v6: string) => [
    ...["link set lo up", "link set wire up"],
    ...[add(v4, "wire", "/24"), add(v6, "wire", "/64")],
  ];
  host.ip([`link add wire type veth peer name wire netns ${internet.child.pid}`]);
  internet.ip([...raise(GATEWAY, GATEWAY6), ...Object.values(SERVED).map((address) => add(address, "lo"))]);
  host.ip([...raise(RUNNER, RUNNER6), `route add default via ${GATEWAY}`, `route add default via ${GATEWAY6}`]);

  const authority = makeAuthority(folder);
  mkdirSync(join(folder, "certs"));
  writeFileSync(join(folder, "certs/ca-certificates.crt"), authority.ca);
  writeFileSync(join(folder, "resolv.conf"), `nameserver ${GATEWAY}\n`);
  writeFileSync(join(folder, "hosts"), "127.0.0.1 localhost\n");

  /** By name: addresses, or records as `{type, data}`. `"silent"` gets no answer at all. */
  const names = new Map();
  /** Every question that left the runner's host. */
  const queries: Array<{ name: string; type: string }> = [];
  const nameServer = await internet.bind({ udp: true, host: GATEWAY, port: 53 });
  nameServer.on("message", (bytes, from) => {
    const { id, questions } = dns.decode(bytes);
    const [{ name, type }] = questions;
    queries.push({ name: name.toLowerCase(), type });
    const known = names.get(name.toLowerCase());
    if (known === "silent") return;
    const answers = (known ?? [])
      .map((data) => ({ name, ttl: 0, ...(data.type ? data : { type: isIPv6(data) ? "AAAA" : "A", data }) }))
      .filter((record) => record.type === type);
    const flags = dns.RECURSION_DESIRED | dns.RECURSION_AVAILABLE | (known ? 0 : 3);
    nameServer.send(dns.encode({ type: "response", id, flags, questions, answers }), from.port, from.address);
  });

  const open = new Set();
  /** Serves at one of `ADDRESSES`, or on the runner's loopback. Resolves with the port. */
  const listen = async (server: Server, address: string, port = 0): Promise<number> => {
    const bound = await (Object.values(SERVED).includes(address) ? internet : host).bind({ host: address, port });
    server.on("connection", (socket) => open.add(socket.on("error", () => {}).on("close", () => open.delete(socket))));
    await new Promise((resolve) => server.listen(bound, resolve));
    open.add({ destroy: () => server.close() });
    return server.address().port;
  };

  const forwarded = new Map();
  /** Makes a port of the test's loopback, such as the plane's, the same port of the runner's. */
  const forward = (port: number) => {
    const relay = (near) => {
      const far = connect({ port, host: "127.0.0.1", noDelay: true }).on("error", () => near.destroy());
      near.on("close", () => far.destroy());
      near.pipe(far).pipe(near);
    };
    if (!forwarded.has(port)) forwarded.set(port, listen(createServer({ noDelay: true }, relay), "127.0.0.1", port));
    return forwarded.get(port);
  };

  const covered = { "resolv.conf": "/etc/resolv.conf", hosts: "/etc/hosts", certs: "/etc/ssl/certs" };
  const mounts = Object.entries(covered)
    .filter(([, target]) => existsSync(target))
    .map(([name, target]) => `mount --bind "$0/${name}" ${target}`);
  const wrapper = [...host.enter, "unshare", "--mount", "sh", "-ec", `${mounts.join("\n")}\nexec "$@"`, folder];

  return {
    ...authority,
    names,
    queries,
    listen,
    forward,
    /** The runner's `/etc/hosts`. */
    hostsFile: join(folder, "hosts"),

    /** Names a site, and serves it by HTTP on 80 and HTTPS on 443. An address takes one such call. */
    async serve(hosts: string[], address: string, handler: RequestListener) {
      for (const name of hosts) names.set(name, [...(names.get(name) ?? []), address]);
      const [http, https] = [
        createHttpServer(handler),
        createHttpsServer(authority.certify([...hosts, address]), handler),
      ];
      await Promise.all([listen(http, address, 80), listen(https, address, 443)]);
      return { http, https };
    },

    /** Options for `addRunner`. The daemon trusts the world's CA, and so does its `system` image's bundle. */
    async runner(planeUrl: string, options: RunnerOptions = {}): Promise<RunnerOptions> {
      await forward(Number(new URL(planeUrl).port));
      const env = { NODE_EXTRA_CA_CERTS: authority.caFile, ...options.env };
      return { ...options, env, wrapper: [...wrapper, ...(options.wrapper ?? [])] };
    },

    stop() {
      for (const each of open) each.destroy();
      nameServer.close();
      for (const { child } of [host, internet]) child.kill();
      rmSync(folder, { recursive: true });
    },
  };
}

export type World = Awaited<ReturnType<typeof startWorld>>;
