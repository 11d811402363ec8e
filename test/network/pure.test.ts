import { expect, it } from "vitest";
import { mayDial } from "../../runners/daemon/fetching/addresses.ts";
import { plainName, refusalBy } from "../../runners/daemon/network/rules.ts";
import { StandIns } from "../../runners/guest/network/stand-ins.ts";

it("refuses a denied address in every form, even within an allowed range", () => {
  const rule = { own: [], allowed: ["10.0.0.0/8"], denied: ["10.1.0.0/16", "93.184.216.34"] };
  const addresses = ["10.1.2.3", "::ffff:10.1.2.3", "93.184.216.34", "64:ff9b::93.184.216.34", "10.2.2.3"];
  expect(addresses.filter((address) => mayDial(address, rule))).toEqual(["10.2.2.3"]);
});

it("never dials a sandbox's own addresses, or a cloud's metadata service", () => {
  const addresses = ["198.18.0.1", "198.19.0.1", "fd73:7000::1", "169.254.169.254", "fd00:ec2::254", "100.100.100.200"];
  expect(addresses.filter((address) => mayDial(address, { own: [], allowed: [] }))).toEqual([]);
});

it("takes only plain names", () => {
  expect(plainName("_Srv.Example.COM.")).toBe("_srv.example.com");
  const odd = [
    "",
    ".",
    "a..b",
    "a\0.b",
    "a\\046b.c",
    "a b.c",
    "a.b\n",
    "é.com",
    `${"a".repeat(64)}.b`,
    "a.".repeat(128),
  ];
  expect(odd.filter(plainName)).toEqual([]);
});

it("tells a host that is not listed from a port that is not", () => {
  const network = { allow: ["a.com", "*.b.com:22"] };
  expect([refusalBy(network, "a.com", 443), refusalBy(network, "x.b.com")]).toEqual([undefined, undefined]);
  expect(refusalBy(network, "x.b.com", 443)).toMatch(/that port$/);
  expect(refusalBy(network, "b.com", 22)).toMatch(/that host$/);
});

it("keeps the address of a name in use, however many others come and go", () => {
  const standIns = new StandIns();
  const [kept, forgotten] = [standIns.addressOf("kept"), standIns.addressOf("forgotten")];
  for (let index = 0; index < 70_000; index++) {
    standIns.addressOf(`n${index}`);
    if (index % 1000 === 0) expect(standIns.addressOf("kept")).toBe(kept);
    if (index === 5000) expect(standIns.nameAt(forgotten)).toBeUndefined();
  }
  expect(standIns.nameAt(kept)).toBe("kept");
});
