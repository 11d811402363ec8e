import { spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { type LinkProxy, startLinkProxy } from "../support/link-proxy.ts";
import { ADDRESSES, NO_WORLD, startWorld, type World } from "../support/netns.ts";
import { needPrograms } from "../support/programs.ts";
import { type Stack, startStack } from "../support/stack.ts";
import { COMMIT, carelessSite, MEGABYTE } from "./site.ts";

/** In every value, and the same in every escaping of one. */
const CORE = `core${randomBytes(12).toString("hex")}`;
const VALUE = `sk/${CORE}+$&"=`;
const STARS = "*".repeat(VALUE.length);
const [API, PLAIN, OTHER, FORGED] = ["api", "plain", "other", "forged"].map((name) => `${name}.example.com`);
const BEARER = '-H "Authorization: Bearer $KEY"';
/** In Python, because Debian's Node may be too old to have a WebSocket. */
const WEB_SOCKET = `
import os, sys, websocket
try:
    socket = websocket.create_connection("wss://${API}/" + sys.argv[1], header=["Sec-WebSocket-Extensions: permessage-deflate"])
    socket.send("hello")
    print(socket.recv())
except websocket.WebSocketBadStatusException as error:
    print(error.status_code)`;

/** Each connection is dropped half way, or is no HTTP, or asks for too much at once. */
const UNRULY = `
import socket, ssl
head = "%s HTTP/1.1\\r\\nHost: ${API}\\r\\n%s\\r\\n"
upgrade = "Connection: Upgrade\\r\\nUpgrade: websocket\\r\\nSec-WebSocket-Version: 13\\r\\nSec-WebSocket-Key: " + "A" * 22 + "==\\r\\n"
texts = ["", "SSH-2.0-x\\r\\n", "\\x16\\x03junk", head % ("GET /download", ""), head % ("GET /", "") * 200, head % ("CONNECT ${OTHER}:443", ""),
    head % ("POST /", "Content-Length: 99\\r\\n") + "half", head % ("GET /?key=1", upgrade), head % ("GET /", "") + head % ("GET /?key=1", upgrade),
    head % ("GET /", "Expect: more\\r\\n") + head % ("GET /?key=1", upgrade), "GET / HTTP/1.1\\r\\n\\r\\n" + head % ("GET /?key=1", upgrade)]
context = ssl.create_default_context()
for text in texts:
    for port, wait in [(80, 0), (443, 0), (443, 0.05)]:
        client = socket.create_connection(("${API}", port))
        if port == 443: client = context.wrap_socket(client, server_hostname="${API}")
        client.settimeout(wait)
        try:
            client.send(text.encode())
            client.recv(1)
        except OSError: pass
        client.close()
print("done")`;

/** After a good handshake and a request, it sends what is no TLS. */
const GARBLED = `
import os, socket, ssl
client = ssl.create_default_context().wrap_socket(socket.create_connection(("${API}", 443)), server_hostname="${API}")
client.send(b"HEAD / HTTP/1.1\\r\\nHost: ${API}\\r\\n\\r\\n")
client.recv(1)
raw = socket.socket(fileno=os.dup(client.fileno()))
raw.settimeout(5)
try:
    for _ in range(128): raw.sendall(b"x" * 2 ** 20)
    print("all was taken")
except ConnectionError: print("closed")`;

describe.skipIf(NO_WORLD)(`secrets${NO_WORLD ? ` (skipped: ${NO_WORLD})` : ""}`, () => {
  const site = carelessSite();
  const workerLog = [];
  /** All that sandboxes printed, and the API answered. */
  const told = [];
  let world: World;
  let stack: Stack;
  let link: LinkProxy;
  let runner: Stack["runner"];
  let box: ReturnType<Stack["api"]["handle"]>;
  let placeholder: string;

  const put = async (name, value, hosts) =>
    told.push(await stack.admin.ok("PUT", `/v1/secrets/${name}`, { value, hosts }));
  const run = async (command, sandbox = box, options = {}) => {
    const result = await sandbox.exec(command, options);
    told.push(result);
    return (result.stdout + result.stderr).trim();
  };
  const last = () => site.seen.at(-1);

  beforeAll(async () => {
    const python = "/usr/lib/python3/dist-packages";
    needPrograms({
      curl: "curl",
      node: "nodejs",
      npm: "npm",
      sudo: "sudo",
      [`${python}/requests`]: "python3-requests",
      [`${python}/pip`]: "python3-pip",
      [`${python}/websocket`]: "python3-websocket",
    });
    for (const level of ["log", "info", "warn", "error"])
      vi.spyOn(console, level).mockImplementation((...parts) => workerLog.push(parts.join(" ")));
    [world, stack] = await Promise.all([
      startWorld(),
      startStack({ runner: false, main: join(import.meta.dirname, "logging-worker.ts") }),
    ]);
    const { https } = await world.serve([API, PLAIN, OTHER], ADDRESSES.public, site.handle);
    https.on("upgrade", site.upgrade);
    world.names.set(FORGED, [ADDRESSES.otherPublic]);
    await world.listen(createServer(world.certify([OTHER]), site.handle), ADDRESSES.otherPublic, 443);
    link = await startLinkProxy(stack.url);
    const env = { SANDPLANE__LOG__LEVEL: "debug" };
    runner = await stack.addRunner(await world.runner(link.url, { url: link.url, env }));
    await put("KEY", VALUE, [API, `${PLAIN}:80`, FORGED]);
    box = await stack.api.create({ network: { allow: [API, PLAIN, OTHER, FORGED] }, secrets: ["KEY"] });
    placeholder = await run("printenv KEY");
  });

  afterAll(async () => {
    await stack?.stop();
    link?.close();
    world?.stop();
    vi.restoreAllMocks();
  });

  test("curl's headers, login and query get the value, and its path and body do not", async () => {
    expect(placeholder).toMatch(/^sandplane_placeholder_\w{32}$/);
    await run(`curl -sS -u "me:$KEY" -H "X-Key: a $KEY b" -d "$KEY" "https://${API}/$KEY?key=$KEY"`);
    expect(last()).toMatchObject({
      url: `/${placeholder}?key=${encodeURIComponent(VALUE)}`,
      headers: { authorization: `Basic ${btoa(`me:${VALUE}`)}`, "x-key": `a ${VALUE} b` },
      body: placeholder,
      encrypted: true,
    });
  });

  test("git logs in with it", async () => {
    expect(await run(`git ls-remote "https://me:$KEY@${API}/repo.git"`)).toContain(COMMIT);
    expect(site.seen.findLast(({ url }) => url.includes("refs")).headers.authorization).toBe(
      `Basic ${btoa(`me:${VALUE}`)}`,
    );
  });

  test.for([
    [
      "Python's ssl",
      (url) =>
        `python3 -c "import ssl, urllib.request as r; c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT; r.urlopen('${url}', context=c)"`,
    ],
    ["requests", (url) => `python3 -c "import requests; requests.get('${url}')"`],
    ["pip", (url) => `python3 -m pip download --disable-pip-version-check --retries 0 "${url}"`],
    ["Node's fetch", (url) => `node -e "fetch('${url}').then((answer) => answer.text())"`],
    ["npm", (url) => `npm cache add --fetch-retries 0 --no-update-notifier "${url}"`],
    ["apt", (url) => `/usr/lib/apt/apt-helper download-file "${url}" /tmp/$RANDOM$$`],
  ])("%s sends it with no set-up", async ([name, command]) => {
    const path = `/${name.replace(/\W/g, "")}.tgz?key=`;
    const output = await run(command(`https://${API}${path}$KEY`));
    expect(site.seen.find(({ url }) => url.startsWith(path))?.url, output).toBe(path + encodeURIComponent(VALUE));
  });

  test("another allowed host gets the placeholder, under the image's own roots", async () => {
    await run(`curl -sS ${BEARER} https://${OTHER}/other`);
    expect(last()).toMatchObject({ url: "/other", headers: { authorization: `Bearer ${placeholder}` } });
  });

  test("a redirect that has the value keeps working, and takes it to no other host", async () => {
    await run(`curl -sSL "https://${API}/redirect?to=${API}&key=$KEY"`);
    expect(last().url).toBe(`/landed?key=${encodeURIComponent(VALUE)}`);
    await run(`curl -sSL "https://${API}/redirect?to=${OTHER}&key=$KEY"`);
    expect(last().url).toBe(`/landed?key=${placeholder}`);
  });

  test("it goes over plain HTTP only where its rule names the port", async () => {
    await run(`curl -sS ${BEARER} --request-target http://${PLAIN}/whole http://${PLAIN}/`);
    expect(last()).toMatchObject({ url: "/whole", encrypted: false, headers: { authorization: `Bearer ${VALUE}` } });
    await run(`curl -sS --http2 http://${API}/without`);
    for (const host of [API, `${API}:443`])
      expect(await run(`curl -sS ${BEARER} http://${host}/`)).toContain("only by HTTPS");
    expect(last().url).toBe("/without");
  });

  test("a request that names another host, or a server with another's certificate, gets nothing", async () => {
    const before = site.seen.length;
    for (const how of [
      `-H "Host: ${OTHER}" https://${API}/`,
      `--request-target https://${OTHER}/ https://${API}/`,
      `-k --connect-to ${OTHER}:443:${API}:443 -H "Host: ${API}" https://${OTHER}/`,
    ])
      expect(await run(`curl -sS ${BEARER} ${how}`)).toContain("must name that host");
    expect(await run(`curl -sSik ${BEARER} https://${FORGED}/`)).toMatch(/502 .*does not match/);
    expect(site.seen.length).toBe(before);
  });

  test("echoes are starred in the status line, headers and body, however they are cut or compressed", async () => {
    for (const coding of ["", "gzip", "deflate", "br", "zstd"]) {
      const answer = await run(`curl -sSi --compressed ${BEARER} "https://${API}/?coding=${coding}&key=$KEY"`);
      expect(answer).toContain(`200 OK Bearer ${STARS}\r\nx-echo: Bearer ${STARS}\r\n`);
      expect(JSON.parse(answer.split("\r\n\r\n")[1]).headers.authorization).toMatch(/^Bearer \*+$/);
    }
    expect(await run(`curl -sS ${BEARER} https://${API}/drip`)).toBe(`Bearer ${STARS}`);
    expect(await run(`curl -sS -u "me:$KEY" https://${API}/drip`)).toMatch(/^Basic bWU6\*+\w?=*$/);
    expect(await run(`curl -sS ${BEARER} "https://${API}/?coding=odd"`)).toContain("cannot be checked");
  });

  test("connections are kept, and made again when the server has closed one", async () => {
    const connects = (...paths) =>
      run(
        `curl -sS --rate 10/s -w "%{num_connects} %{http_code}," ${paths.map((path) => `-o /dev/null https://${API}${path}`).join(" ")}`,
      );
    expect(await connects("/", "/")).toBe("1 200,0 200,");
    expect(site.seen.at(-2).socket === last().socket).toBe(true);
    expect(await connects("/hang-up", "/")).toMatch(/^1 200,\d 200,$/);
    expect(await run(`curl -sSI https://${API}/`)).toMatch(/content-length: [1-9]/);
  });

  test("events arrive as they are sent, and large bodies arrive whole", async () => {
    const events = `curl -sSN https://${API}/events | { read line; echo $line; curl -so /dev/null https://${API}/release; cat; }`;
    expect(await run(events)).toBe("data: first\n\ndata: last");
    const hash = createHash("md5").update(Buffer.concat(Array(32).fill(MEGABYTE)));
    expect(await run(`curl -sS https://${API}/download | curl -sS -T - https://${API}/upload`)).toBe(
      hash.digest("hex"),
    );
  });

  test("a WebSocket opens with it and is scrubbed, and a refused one says so", async () => {
    const talk = (query) => run(`python3 -c "$SCRIPT" "${query}"`, box, { env: { SCRIPT: WEB_SOCKET } });
    expect(await talk("?key=$KEY")).toBe(`hello ${STARS}`);
    expect(last().url).toBe(`/?key=${encodeURIComponent(VALUE)}`);
    expect(await talk("")).toBe("401");
  });

  test("clients that hang up or talk nonsense leave no connection to the server, and the next is served", async () => {
    expect(await run('python3 -c "$SCRIPT"', box, { env: { SCRIPT: UNRULY } })).toBe("done");
    await expect.poll(() => site.seen.filter(({ socket }) => !socket.destroyed).length, { timeout: 4000 }).toBe(0);
    expect(await run(`curl -sS -H "X-Keys: $(yes $KEY | head -33 | xargs)" https://${API}/`)).toContain("at most 32");
    expect(await run(`curl -sS ${BEARER} https://${API}/drip`)).toBe(`Bearer ${STARS}`);
  });

  test("a connection whose TLS breaks is closed, so what follows does not pile up", async () => {
    // Several at once, so that some break while the answer's end is being written.
    const garble = () => run('python3 -c "$SCRIPT"', box, { env: { SCRIPT: GARBLED } });
    expect(await Promise.all(Array.from({ length: 6 }, garble))).toEqual(Array(6).fill("closed"));
  });

  test("a refused host gets its reason over HTTP and HTTPS, and a flood is only closed", async () => {
    const flooding = await stack.api.create({ network: { allow: [API] } });
    for (const scheme of ["http", "https"])
      expect(await run(`curl -sSi ${scheme}://${OTHER}/`, flooding)).toMatch(/^HTTP\/1.1 403 .*other\.example\.com/);
    const codes = await run(`curl -s -o /dev/null -w "%{http_code}\n" "http://${OTHER}/[1-300]"`, flooding);
    expect(new Set(codes.match(/^\d{3}$/gm))).toEqual(new Set(["403", "000"]));
    await flooding.delete();
  });

  test("apt sends it under sudo too", async () => {
    const station = await stack.api.create({ profile: "workstation", secrets: ["KEY"] });
    const output = await run(
      `sudo /usr/lib/apt/apt-helper download-file "https://${API}/sudo?key=$KEY" /tmp/got`,
      station,
    );
    expect(last().url, output).toBe(`/sudo?key=${encodeURIComponent(VALUE)}`);
    await station.delete();
  });

  test("a placeholder is worth nothing to another sandbox, even one with the same secret", async () => {
    const second = await stack.api.create({ network: "on", secrets: ["KEY"] });
    await run(`curl -sS -H "X-Theirs: ${placeholder}" -H "X-Own: $KEY" https://${API}/`, second);
    expect(last().headers).toMatchObject({ "x-theirs": placeholder, "x-own": VALUE });
    await second.delete();
  });

  test("a change and a deletion reach a running sandbox, and a secret without hosts is its variable", async () => {
    await Promise.all([
      put("TURNS", `one-${CORE}`, [API]),
      put("GOES", `two-${CORE}`, [API]),
      put("OPEN", `a\n${CORE}`),
    ]);
    const sandbox = await stack.api.create({ network: "on", secrets: ["TURNS", "GOES", "OPEN"] });
    const hashOf = (text) => `${createHash("md5").update(text).digest("hex")}  -`;
    const open = () => run('printf %s "$OPEN" | md5sum', sandbox);
    expect(await open()).toBe(hashOf(`a\n${CORE}`));
    expect(await run(`grep -ls "[c]${CORE.slice(1)}" /proc/[0-9]*/cmdline`, sandbox)).toBe("");
    const goes = await run("printenv GOES", sandbox);
    const sent = () =>
      run(`curl -sS -H "X-Keys: $TURNS ${goes}" https://${API}/`, sandbox).then(() => last().headers["x-keys"]);
    expect(await sent()).toBe(`one-${CORE} two-${CORE}`);
    await Promise.all([
      put("TURNS", `new-${CORE}`, [API]),
      put("OPEN", `b${CORE}`),
      stack.admin.ok("DELETE", "/v1/secrets/GOES"),
    ]);
    await expect.poll(sent, { timeout: 15_000, interval: 500 }).toBe(`new-${CORE} ${goes}`);
    expect(await open()).toBe(hashOf(`b${CORE}`));
    expect(await run("printenv GOES", sandbox)).toBe("");
  });

  test("the placeholder outlasts a stop, and a daemon that starts with no control plane", async () => {
    await stack.api.ok("POST", `${box.path}/stop`);
    expect(await run("printenv KEY")).toBe(placeholder);
    const pid = await run("sleep 600 >/dev/null 2>&1 & echo $!");
    await runner.kill();
    link.refuse(true);
    // Neither waiting for its secrets nor being stopped meanwhile may end the sandbox.
    for (const stays of [false, true]) {
      const from = runner.log.length;
      const started = runner.start().catch(() => {});
      await expect
        .poll(() => runner.log.slice(from), { timeout: 20_000 })
        .toMatch(/not connected to the control plane/);
      if (stays) link.refuse(false);
      else await runner.kill("SIGTERM");
      await started;
    }
    expect(await run(`kill -0 ${pid} && curl -sSo /dev/null ${BEARER} https://${API}/adopted && printenv KEY`)).toBe(
      placeholder,
    );
    expect(last()).toMatchObject({ url: "/adopted", headers: { authorization: `Bearer ${VALUE}` } });
  });

  test("no value is in the sandbox, an answer, an error, a log, the audit log, D1 or the runner's base", async () => {
    await run(`curl -sSi ${BEARER} "https://${API}/?key=$KEY" >echoed`);
    // With the brackets, the pattern does not find itself.
    const places =
      "/proc/[0-9]*/environ /proc/[0-9]*/cmdline /workspace /home /tmp /etc /run/sandplane/runtime/trust/ $SSL_CERT_FILE";
    const search = (text) => run(`grep -rlsa "[${text[0]}]${text.slice(1)}" ${places}`);
    expect(await search(placeholder)).toContain("environ");
    expect(await search(CORE)).toBe("");

    for (const body of [{ value: `${CORE}\n`, hosts: [API] }, { value: CORE, hosts: ["*"] }, { value: [CORE] }]) {
      told.push(await stack.admin.send("PUT", "/v1/secrets/BAD", body));
      expect(told.at(-1).status).toBe(400);
    }
    told.push(await stack.admin.ok("GET", "/v1/secrets"), await box.get());
    const audit = async () => (await stack.admin.raw("GET", "/v1/audit/export")).text();
    await expect.poll(audit, { timeout: 15_000 }).toContain("BAD");
    await expect.poll(() => workerLog.join()).toContain("secrets were listed");
    for (const text of [JSON.stringify(told), await audit(), workerLog.join(), runner.log])
      expect(text).not.toContain(CORE);

    // Sandboxes' disks are large and sparse, and were searched from inside.
    const filesWith = (text) =>
      spawnSync("grep", ["-rlaF", "--exclude=disk.ext4", "-f-", stack.folder], { input: text, encoding: "utf8" })
        .stdout;
    expect(filesWith(box.id)).toMatch(/plane\/d1/);
    expect(filesWith(box.id)).toMatch(/runner\.db/);
    expect(filesWith(CORE)).toBe("");
    expect(statSync(join(runner.base, "authority.json")).mode & 0o777).toBe(0o600);
  });
});
