import { ptr } from "bun:ffi";
import { check, libc } from "../../linux/libc.ts";

/**
 * The calls that take a file's mode, by number, with the argument that holds it: chmod, fchmod, fchmodat, fchmodat2,
 * open, openat, creat, mknod and mknodat, of which arm64 has five. A filter cannot read openat2's, but that only makes an
 * empty file, which loses these bits as it grows. The guest's own filter refuses other architectures' calls.
 */
const MODE_ARGUMENTS: Record<number, number> =
  process.arch === "arm64"
    ? { 52: 1, 53: 2, 452: 2, 56: 3, 33: 2 }
    : { 90: 1, 91: 1, 268: 2, 452: 2, 2: 2, 257: 3, 85: 1, 133: 1, 259: 2 };

const [LOAD, IF_EQUAL, IF_ANY_BIT, RETURN] = [0x20, 0x15, 0x45, 0x06];
const [ALLOW, EPERM] = [0x7fff0000, 0x50001];
const [PR_SET_SECCOMP, FILTER] = [22, 2];

const instruction = (code: number, operand: number, skipIfFalse = 0): number[] => [code | (skipIfFalse << 24), operand];

/** Keeps every process from giving a file these bits. Files in a mount of root's are root's on the host. */
export function forbidModes(bits: number): void {
  const rules = Object.entries(MODE_ARGUMENTS).flatMap(([call, argument]) => [
    instruction(IF_EQUAL, Number(call), 4),
    instruction(LOAD, 16 + 8 * argument),
    instruction(IF_ANY_BIT, bits, 1),
    instruction(RETURN, EPERM),
    instruction(RETURN, ALLOW),
  ]);
  const program = [instruction(LOAD, 0), ...rules, instruction(RETURN, ALLOW)];
  const words = new Uint32Array([program.length, 0, 0, 0, ...program.flat()]);
  new BigUint64Array(words.buffer)[1] = BigInt(ptr(words, 16));
  check(libc.prctl(PR_SET_SECCOMP, FILTER, ptr(words), 0, 0), "forbidding setuid files");
}
