/** From the text of v2's `cpu.stat`, or of v1's `cpuacct.usage`, which is in nanoseconds. */
export function cgroupCpuMs(text: string): number {
  const microseconds = /^usage_usec (\d+)/m.exec(text)?.[1];
  return microseconds ? Number(microseconds) / 1e3 : Number(text) / 1e6;
}
