import { execFileSync } from "node:child_process";
import { createReadStream, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { ADDRESSES } from "../support/netns.ts";
import { needPrograms } from "../support/programs.ts";
import { describeWorld } from "./support.ts";

const HOST = "files.example.com";

/** A git repository, an npm registry and an apt repository, all as plain files. */
const PUBLISH = `
echo hello >hello.txt
git init -q work; cp hello.txt work; git -C work add .; git -C work -c user.name=T -c user.email=t@localhost commit -qm One
git clone -q --bare work repo.git; git -C repo.git update-server-info
mkdir package; cp hello.txt package; echo '{"name":"greeting","version":"1.0.0"}' >package/package.json; tar czf greeting.tgz package
echo '{"name":"greeting","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"greeting","version":"1.0.0","dist":{"tarball":"https://${HOST}/greeting.tgz"}}}}' >greeting
mkdir -p -m 755 deb/DEBIAN; cp hello.txt deb
printf 'Package: greeting\\nVersion: 1\\nArchitecture: all\\nMaintainer: T\\nDescription: A greeting\\n' >deb/DEBIAN/control
dpkg-deb -b deb greeting.deb
{ cat deb/DEBIAN/control; echo "Filename: greeting.deb"; echo "Size: $(stat -c %s greeting.deb)"; echo "SHA256: $(sha256sum <greeting.deb | cut -c-64)"; } >Packages`;

/** The `system` image has apt's programs but not its folders, so these options name some. None is about the network. */
const apt = (
  origin: string,
) => `mkdir -p lists/partial; touch status; echo "deb [trusted=yes] ${origin}/ ./" >sources.list
  apt="apt-get -q -o Dir::State=$PWD -o Dir::State::lists=$PWD/lists -o Dir::State::status=$PWD/status -o Dir::Cache=$PWD -o Dir::Etc=$PWD"
  $apt update >&2 && $apt download greeting >&2 && dpkg-deb --fsys-tarfile greeting*.deb | tar xO ./hello.txt`;

/** Node carries its own roots, and the world's private CA is only among the system's. A refusal needs neither. */
const roots = (host: string) => (host === HOST ? "NODE_OPTIONS=--use-openssl-ca" : "");

/** Each prints the greeting that it fetched. npm leaves out the host's own npmrc, which `/usr` may hold. */
const CLIENTS = {
  curl: (host) => `curl -sS --fail-with-body https://${host}/hello.txt`,
  git: (host) => `git clone -q https://${host}/repo.git && cat repo/hello.txt`,
  npm: (host) =>
    `${roots(host)} npm install --globalconfig /dev/null --no-audit --no-update-notifier --registry https://${host} greeting >&2 && cat node_modules/greeting/hello.txt`,
  "apt by HTTP": (host) => apt(`http://${host}`),
  "apt by HTTPS": (host) => apt(`https://${host}`),
  Python: (host) =>
    `python3 -c 'import urllib.request as r; print(r.urlopen("https://${host}/hello.txt").read().decode(), end="")'`,
  "Node's fetch": (host) =>
    `${roots(host)} node -e 'fetch("https://${host}/hello.txt").then((r) => r.text()).then((t) => process.stdout.write(t))'`,
};

describeWorld("real clients, with no set-up", {}, (site) => {
  let folder: string;
  beforeAll(async () => {
    needPrograms({ curl: "curl", node: "nodejs", npm: "npm" });
    folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
    execFileSync("sh", ["-ec", PUBLISH], { cwd: folder, stdio: "pipe" });
    await site.world.serve([HOST, "other.example.com"], ADDRESSES.public, (request, response) =>
      createReadStream(join(folder, new URL(request.url, "http://host").pathname))
        .on("error", () => response.writeHead(404).end())
        .pipe(response),
    );
  });
  afterAll(() => rmSync(folder, { recursive: true }));

  const run = (box, command: string) => box.exec(`cd $(mktemp -d); ${command}`);

  describe.each([["on"], [{ allow: [HOST] }]])("with network %j", (network) => {
    const box = {};
    beforeAll(async () => {
      Object.assign(box, await site.create(network));
    });

    it.each(Object.keys(CLIENTS))("%s works", async (name) => {
      const { stdout, stderr } = await run(box, CLIENTS[name](HOST));
      expect(stdout, stderr).toBe("hello\n");
    });

    if (network === "on") return;
    it("each is told why another host is refused, and only that is audited", async () => {
      for (const [name, command] of Object.entries(CLIENTS)) {
        const { stdout, stderr } = await run(box, command("other.example.com"));
        expect.soft(stdout + stderr, name).toContain("network.allow does not list that host");
      }
      await expect.poll(box.denials).toEqual(expect.arrayContaining(["other.example.com:80", "other.example.com:443"]));
      expect((await box.denials()).filter((target) => target.includes(HOST))).toEqual([]);
    });
  });
});
