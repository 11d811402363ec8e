import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CgroupCounters } from "../../runners/backends/cgroup-counters.ts";

// A host has one version, which the conformance suite measures with. These are the files of both.
const V1 = {
  "cpuacct.usage": "1500000000\n",
  "cpu.shares": "1024\n",
  "work/memory.stat": "cache 1\nrss 1\nshmem 1\ntotal_cache 900\ntotal_rss 300\ntotal_rss_huge 7\ntotal_shmem 20\n",
};
const V2 = {
  "cgroup.controllers": "cpu memory pids\n",
  "cpu.stat": "usage_usec 1500000\nuser_usec 1000000\nsystem_usec 500000\n",
  "cpu.weight": "100\n",
  "work/memory.stat": "anon 300\nfile 900\nshmem 20\nanon_thp 7\nshmem_thp 7\ninactive_anon 7\n",
};

test.for([
  ["v1", V1, "cpu.shares", "256"],
  ["v2", V2, "cpu.weight", "25"],
])("reads and weighs a cgroup of %s", ([, files, weightFile, quarter]) => {
  const folder = mkdtempSync(join(tmpdir(), "sandplane-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "work"));
  for (const [name, text] of Object.entries({ ...files, "work/pids.current": "3\n" }))
    writeFileSync(join(folder, name), text);
  const counters = CgroupCounters.of({ readNote: () => ({ cgroups: [folder] }) });
  expect(counters.read()).toEqual({ cpuMs: 1500, memoryBytes: 320, pids: 3 });
  counters.weigh(0.25);
  expect(readFileSync(join(folder, weightFile), "utf8")).toBe(quarter);
});
