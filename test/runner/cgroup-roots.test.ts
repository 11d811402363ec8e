import { expect, it } from "vitest";
import { locateCgroups } from "../../runners/backends/cgroup-roots.ts";

const mount = (root, point, type, options = "rw") =>
  `36 27 0:32 ${root} ${point} rw shared:9 - ${type} cgroup ${options}\n`;
const unified = (root = "/", point = "/sys/fs/cgroup") => mount(root, point, "cgroup2", "rw,nsdelegate");
const legacy = (root = "/") =>
  ["cpuset", "cpu,cpuacct", "memory", "pids", "freezer"]
    .map((names) => mount(root, `/cg/${names}`, "cgroup", `rw,${names}`))
    .join("");
const member = (path) =>
  `6:freezer:${path}\n5:cpuset:/\n4:pids:${path}\n3:memory:${path}\n2:cpu,cpuacct:${path}\n1:name=systemd:/x\n`;

const v1 = (path) => ({
  version: 1,
  folders: {
    memory: `/cg/memory${path}`,
    pids: `/cg/pids${path}`,
    cpu: `/cg/cpu,cpuacct${path}`,
    freezer: `/cg/freezer${path}`,
  },
});
const v2 = (folder) => ({ version: 2, folders: { memory: folder, pids: folder, cpu: folder, freezer: folder } });

it.for([
  ["v1", member("/a/b"), legacy(), v1("/a/b")],
  ["a hybrid host", `${member("/a")}0::/b\n`, unified("/", "/cg/unified") + legacy(), v1("/a")],
  ["v1 in a container that has only its own part mounted", member("/docker/c1"), legacy("/docker/c1"), v1("")],
  ["v2", "0::/system.slice/runner.service\n", unified(), v2("/sys/fs/cgroup/system.slice/runner.service")],
  ["v2 in a cgroup namespace", "0::/\n", unified(), v2("/sys/fs/cgroup")],
  ["v2 after an earlier daemon moved aside", "0::/a/sandplane-host\n", unified(), v2("/sys/fs/cgroup/a")],
  ["v2 beside a named v1 hierarchy", "1:name=systemd:/x\n0::/a\n", unified(), v2("/sys/fs/cgroup/a")],
  [
    "the mount that holds it, among several",
    "0::/ab/c\n",
    unified("/a", "/one") + unified("/ab", "/two"),
    v2("/two/c"),
  ],
  ["a path with colons and dots", "0::/..a:b\n", unified(), v2("/sys/fs/cgroup/..a:b")],
  ["paths that mountinfo escapes", "0::/a\\x2db/c\n", unified("/a\\134x2db", "/my\\040cg"), v2("/my cg/c")],
])("finds its cgroups in %s", ([, membership, mountinfo, roots]) => {
  expect(locateCgroups(membership, mountinfo)).toEqual(roots);
});

it.for([
  ["nothing is mounted", "0::/\n", mount("/", "/", "ext4")],
  ["a v1 controller is missing", "3:memory:/\n2:cpu,cpuacct:/\n", legacy()],
  ["the mount shows another part of the tree", "0::/a\n", unified("/b")],
  ["the mount was made outside its cgroup namespace", "0::/\n", unified("/../..")],
  ["it was moved out of its cgroup namespace", "0::/../other\n", unified()],
])("finds none when %s", ([, membership, mountinfo]) => {
  expect(locateCgroups(membership, mountinfo)).toBeUndefined();
});
