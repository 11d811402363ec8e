// Pure functions only: nothing here makes a request.
import { expect, it } from "vitest";
import { mayDial } from "../../runners/daemon/fetching/addresses.ts";
import { withoutSecrets } from "../../runners/daemon/fetching/git-commands.ts";
import { getsHuggingFaceToken, hostMatches } from "../../runners/daemon/fetching/hosts.ts";
import { artifactPolicy } from "../../runners/daemon/fetching/policy.ts";
import { loadSettings } from "../../runners/daemon/settings.ts";
import { fc } from "../protocol/property.ts";

const NOTHING = { own: [], allowed: [] };
const words = (text: string) => text.trim().split(/\s+/);

it("allows public unicast addresses", () => {
  const addresses = words("1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::101:101");
  expect(addresses.filter((address) => !mayDial(address, NOTHING))).toEqual([]);
});

it("refuses every other kind of address", () => {
  const addresses = words(`
    127.0.0.1 127.255.0.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16
    192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1
    ::ffff:7f00:1 ::7f00:1 ::ffff:0:7f00:1 64:ff9b::a00:1 64:ff9b:1::101:101 2002:7f00:1:: 2001::1 2001:db8::1 4000::1
    localhost`);
  expect(addresses.filter((address) => mayDial(address, NOTHING))).toEqual([]);
});

it("judges an IPv4-mapped or NAT64 address as the IPv4 address that it leads to", async () => {
  const rule = { own: ["1.1.1.1"], allowed: ["10.0.0.0/8"] };
  await fc.assert(
    fc.property(fc.ipV4(), fc.constantFrom("::ffff:", "64:ff9b::"), (address, prefix) => {
      expect(mayDial(prefix + address, rule)).toBe(mayDial(address, rule));
    }),
  );
});

it("refuses the runner's own public addresses, and allows only what the operator lists", () => {
  const rule = { own: ["1.1.1.1", "1.1.1.2", "2606:4700::1"], allowed: ["1.1.1.2", "10.1.0.0/16", "fd00::/64"] };
  const addresses = words("1.1.1.1 ::ffff:1.1.1.1 2606:4700:0::1 1.1.1.2 1.1.1.3 10.1.9.9 10.2.0.1 fd00::5 fd01::5");
  expect(addresses.filter((address) => mayDial(address, rule))).toEqual(words("1.1.1.2 1.1.1.3 10.1.9.9 fd00::5"));
});

it("matches a host exactly, and a wildcard at any depth but not its own parent", () => {
  const hosts = words("a.test A.TEST. x.a.test xa.test b.test x.b.test x.y.b.test xb.test b.test.c.test a.test@c.test");
  const matching = hosts.filter((host) => hostMatches(new URL(`https://${host}`), ["a.test", "*.b.test"]));
  expect(matching).toEqual(words("a.test A.TEST. x.b.test x.y.b.test"));
});

it("gives the Hugging Face token only to its hosts, and only over HTTPS", () => {
  const gets = words("https://huggingface.co/a https://HF.co https://cdn-lfs.hf.co https://a.b.huggingface.co");
  const others = words(`
    http://huggingface.co https://nothuggingface.co https://hf.co.test https://hf.co@a.test https://a.test/hf.co
    https://a.test#.hf.co https://huggingface.com`);
  expect([...gets, ...others].filter((url) => getsHuggingFaceToken(new URL(url)))).toEqual(gets);
});

function policy(variables: Record<string, string>, env = {}) {
  const named = Object.entries(variables).map(([key, value]) => [`SANDPLANE__ARTIFACTS__${key}`, value]);
  return artifactPolicy(loadSettings({}, Object.fromEntries(named)).artifacts, env);
}

it("sends the token only with its own switch, and never in place of the list of hosts", () => {
  const [hub, other, env] = [new URL("https://hf.co/a"), new URL("https://a.test"), { HF_TOKEN: "hf_secret\n" }];
  expect(policy({ ALLOWED_HOSTS: "hf.co" }, env)(hub)).toEqual({});
  const admit = policy({ ALLOWED_HOSTS: "hf.co, a.test", SEND_HUGGING_FACE_TOKEN: "true" }, env);
  expect([admit(hub), admit(other)]).toEqual([{ authorization: "Bearer hf_secret" }, {}]);
  expect(() => policy({ SEND_HUGGING_FACE_TOKEN: "true" }, env)(hub)).toThrow("artifacts.allowedHosts");
});

it.for(["FILE", "VARIABLE"])("does not repeat a token that was put in place of its %s", (key) => {
  const load = () => policy({ SEND_HUGGING_FACE_TOKEN: "true", [`HUGGING_FACE_TOKEN_${key}`]: "hf_secret" });
  expect(load).toThrow(new RegExp(`^(?!.*hf_secret).*huggingFaceToken${key}`, "i"));
});

it.for([
  ["SOURCES__ALLOWED_ADDRESSES", "10.0.0.0/8,10.0.0.0/33"],
  ["SOURCES__ALLOWED_ADDRESSES", "10.1"],
  ["ARTIFACTS__ALLOWED_HOSTS", "a.test,https://b.test"],
  ["ARTIFACTS__ALLOWED_HOSTS", "*"],
])("names the source of a bad entry in %s=%s", ([key, value]) => {
  expect(() => loadSettings({}, { [`SANDPLANE__${key}`]: value })).toThrow(`(from SANDPLANE__${key}): must be`);
});

it("takes credentials, queries and control characters out of what git says", () => {
  const said = "remote: no pw1 here\r\nfatal: unable to access 'https://me:x@a.test/r?sig=1': \x1b[2J\n";
  expect(withoutSecrets(said, { username: "me", password: "pw1" })).toBe(
    "remote: no *** here fatal: unable to access 'https://a.test/r [2J",
  );
});
