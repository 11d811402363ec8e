import { ptr } from "bun:ffi";
import { check, libc } from "../linux/libc.ts";
import { boot } from "./boot.ts";

/** Kernel surface that no ordinary program needs, with each call's number on x64 and on arm64. */
const DENIED: Record<string, [number, number]> = {
  acct: [163, 89],
  add_key: [248, 217],
  bpf: [321, 280],
  delete_module: [176, 106],
  fanotify_init: [300, 262],
  finit_module: [313, 273],
  fsconfig: [431, 431],
  fsmount: [432, 432],
  fsopen: [430, 430],
  fspick: [433, 433],
  init_module: [175, 105],
  io_uring_enter: [426, 426],
  io_uring_register: [427, 427],
  io_uring_setup: [425, 425],
  kexec_file_load: [320, 294],
  kexec_load: [246, 104],
  keyctl: [250, 219],
  mount: [165, 40],
  mount_setattr: [442, 442],
  move_mount: [429, 429],
  open_by_handle_at: [304, 265],
  open_tree: [428, 428],
  open_tree_attr: [467, 467],
  perf_event_open: [298, 241],
  pivot_root: [155, 41],
  quotactl: [179, 60],
  quotactl_fd: [443, 443],
  reboot: [169, 142],
  request_key: [249, 218],
  setns: [308, 268],
  swapoff: [168, 225],
  swapon: [167, 224],
  syslog: [103, 116],
  umount2: [166, 39],
  unshare: [272, 97],
  userfaultfd: [323, 282],
};

/** Unix, IPv4, IPv6 and netlink. Others load rarely used kernel code, and vsock ignores network namespaces. */
const SOCKET_FAMILIES = [1, 2, 10, 16];

const ARCHES = {
  x64: { column: 0, audit: 0xc000003e, socket: 41, clone: 56, prlimit: 302, seccomp: 317 },
  arm64: { column: 1, audit: 0xc00000b7, socket: 198, clone: 220, prlimit: 261, seccomp: 277 },
} as const;

type Instruction = [code: number, ifTrue: number, ifFalse: number, operand: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const verdict = (value: number): Instruction => [0x06, 0, 0, value];
const onEqual = (value: number, then: Instruction): Instruction[] => [[0x15, 0, 1, value], then];
const unlessEqual = (value: number, then: Instruction): Instruction[] => [[0x15, 1, 0, value], then];
const onAtLeast = (value: number, then: Instruction): Instruction[] => [[0x35, 0, 1, value], then];
const onAnyOf = (bits: number, then: Instruction): Instruction[] => [[0x45, 0, 1, bits], then];

const ALLOW = verdict(0x7fff0000);
const EPERM = verdict(0x50000 | 1);
const ENOSPC = verdict(0x50000 | 28);
const ENOSYS = verdict(0x50000 | 38);
const EAFNOSUPPORT = verdict(0x50000 | 97);
const FIELD = { number: 0, arch: 4, firstArgument: 16, thirdArgument: 32 };
const X32_CALLS = 0x40000000;
const CLONE3 = 435;
const CLONE_NEWUSER = 0x10000000;

/** A process may set its own resource limits and read another's, but not set another's. */
function ownLimitsOnly(prlimit: number): Instruction[] {
  const rules = [
    load(FIELD.firstArgument),
    ...onEqual(0, ALLOW),
    ...[0, 4].flatMap((half) => [load(FIELD.thirdArgument + half), ...unlessEqual(0, EPERM)]),
    ALLOW,
  ];
  return [[0x15, 0, rules.length, prlimit], ...rules];
}

/**
 * For a guest that cannot set the kernel's limit on user namespaces, and with that limit's error. A filter cannot read
 * the flags of `clone3`, and C libraries fall back from it.
 */
function noUserNamespaces(clone: number): Instruction[] {
  const rules = [load(FIELD.firstArgument), ...onAnyOf(CLONE_NEWUSER, ENOSPC), ALLOW];
  return [...onEqual(CLONE3, ENOSYS), [0x15, 0, rules.length, clone], ...rules];
}

/** Filters every thread of the guest, and so every process that it starts. */
export function installSeccomp(): void {
  const arch = ARCHES[process.arch as keyof typeof ARCHES];
  const program = [
    load(FIELD.arch),
    ...unlessEqual(arch.audit, ENOSYS),
    load(FIELD.number),
    ...onAtLeast(X32_CALLS, ENOSYS),
    ...Object.values(DENIED).flatMap((numbers) => onEqual(numbers[arch.column], EPERM)),
    ...(boot.mode === "container" ? noUserNamespaces(arch.clone) : []),
    // Where the guest and the workload are one user, the kernel would let the workload starve the guest.
    ...(process.getuid?.() === 0 && !boot.allowRoot ? [] : ownLimitsOnly(arch.prlimit)),
    ...unlessEqual(arch.socket, ALLOW),
    load(FIELD.firstArgument),
    ...SOCKET_FAMILIES.flatMap((family) => onEqual(family, ALLOW)),
    EAFNOSUPPORT,
  ];
  // One buffer holds the header and the program that it points to, so neither can be collected early.
  const words = new Uint32Array([
    ...[program.length, 0, 0, 0],
    ...program.flatMap(([code, ifTrue, ifFalse, operand]) => [code | (ifTrue << 16) | (ifFalse << 24), operand]),
  ]);
  new BigUint64Array(words.buffer)[1] = BigInt(ptr(words, 16));
  const [SET_MODE_FILTER, ALL_THREADS] = [1, 1];
  const strayThread = check(libc.syscall(arch.seccomp, SET_MODE_FILTER, ALL_THREADS, words, 0), "installing seccomp");
  if (strayThread !== 0) throw new Error(`thread ${strayThread} could not take the seccomp filter`);
}
