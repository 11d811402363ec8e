import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { SandplaneError } from "../../../protocol/errors.ts";
import { makeReady } from "./fittings.ts";
import { type Layout, type Run, TAG } from "./layout.ts";
import type { Config, Manifest } from "./manifest.ts";
import type { ImageStore } from "./store.ts";
import { needTool, runTool } from "./tools.ts";

const CHECK_EVERY_MS = 100;

/** A device would be the host's own, and a pipe would join all the sandboxes that share the image. */
const DROP_SPECIAL_FILES = "( -type b -o -type c -o -type p -o -type s ) -exec rm -f {} +";
/** An ordinary user must be able to change and read what it has unpacked. A folder is opened up before it is entered. */
const OPEN_UP = "-type d ! -perm -u=rwx -exec chmod u+rwx {} ; -o -type f ! -perm -u=r -exec chmod u+r {} +";

export interface Unpacking {
  draft: string;
  layout: Layout;
  manifest: Manifest;
  config: Config;
  maxMb: number;
  signal: AbortSignal;
}

export function checkSize(bytes: number, maxMb: number): void {
  if (bytes > maxMb * 2 ** 20)
    throw new SandplaneError("too_large", `it is larger than the runner's images.maxMb (${maxMb})`);
}

/** Gives `work` a signal that also aborts as soon as `check` throws. It then fails with that error. */
export async function watched<T>(
  check: () => void,
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const failed = new AbortController();
  check();
  const timer = setInterval(() => {
    try {
      check();
    } catch (error) {
      failed.abort(error);
    }
  }, CHECK_EVERY_MS);
  try {
    return await work(AbortSignal.any([stop, failed.signal]));
  } catch (error) {
    throw failed.signal.reason ?? error;
  } finally {
    clearInterval(timer);
  }
}

/** Zero if the process has ended, or the kernel does not count. */
function bytesWrittenBy(pid: number): number {
  try {
    return Number(/^wchar: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, "latin1"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

async function extract(root: string, { draft, layout, manifest, config, maxMb, signal }: Unpacking): Promise<void> {
  // A small layer can hold any amount, so each program is stopped on the way.
  const run: Run = (program, args) => {
    let pid = 0;
    const onStart = (started: number): void => {
      pid = started;
    };
    const check = (): void => checkSize(bytesWrittenBy(pid), maxMb);
    needTool(program);
    return watched(check, signal, (either) => runTool(program, args, { cwd: draft, signal: either, onStart }));
  };
  await layout.finish(manifest, config, run, (bytes) => checkSize(bytes, maxMb));
  const rootless = process.getuid?.() !== 0;
  // The layout's path is relative, because umoci would take a colon in the base for the start of the tag.
  const image = `--image=${basename(layout.folder)}:${TAG}`;
  await run("umoci", ["--log=error", "raw", "unpack", ...(rootless ? ["--rootless"] : []), image, root]);
  const tidy = rootless ? `${DROP_SPECIAL_FILES} -o ${OPEN_UP}` : DROP_SPECIAL_FILES;
  await runTool("find", [root, ...tidy.split(" ")], { signal });
  checkSize(Number.parseInt(await runTool("du", ["-sk", "."], { cwd: root, signal }), 10) * 1024, maxMb);
}

/** Puts an image whose blobs are all in the layout into the store, unless it is there. */
export function unpack(store: ImageStore, unpacking: Unpacking): Promise<void> {
  const { draft, manifest, config, signal } = unpacking;
  return store.add({ id: manifest.id, env: config.env }, draft, signal, async (root) => {
    await extract(root, unpacking);
    makeReady(root, draft);
  });
}
