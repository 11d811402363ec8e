import { execFile } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import type { Contender } from "../contender.ts";
import { timed } from "../harness/timing.ts";
import { SANDBOXES } from "../product/rest-api.ts";
import type { Row, Trial } from "./row.ts";
import { FILES, sampleTree } from "./sample-tree.ts";
import { expectSuccess, removeSandboxes } from "./steps.ts";

const run = promisify(execFile);
const COUNT = FILES.toLocaleString("en");

/** What an earlier turn left unwritten is not charged to this one. */
async function timedFromClean(work: () => Promise<unknown>): Promise<number[]> {
  await run("sync", ["--file-system", sampleTree().folder]);
  return [await timed(work)];
}

/** The script writes into the new folder "$1". */
function localTar(name: string, script: string): Row["baseline"] {
  return async () => {
    const { folder } = sampleTree();
    const turn = (): Promise<number[]> => {
      const output = mkdtempSync(join(folder, "output-"));
      return timedFromClean(() => run("bash", ["-o", "pipefail", "-c", script, "bash", output], { cwd: folder }));
    };
    return { name, turn };
  };
}

async function post({ http }: Contender, path: string, body: object): Promise<string> {
  return (await http.json<{ id: string }>("POST", SANDBOXES + path, body)).id;
}

function create(contender: Contender, body: object): Promise<string> {
  return post(contender, "", { ...contender.settings, ...body });
}

function seedBody(): object {
  return { seed: { tarball: { base64: sampleTree().base64 } } };
}

async function expectTree(contender: Contender, sandbox: string): Promise<void> {
  expectSuccess(await contender.exec(sandbox, ["find", ".", "-type", "f", "-printf", "x"]), FILES);
}

/** The tarball's times are whole seconds, and those of real work are not, which makes each header three times as long. */
async function openSource(contender: Contender): Promise<string> {
  const sandbox = await create(contender, seedBody());
  expectSuccess(await contender.exec(sandbox, ["find", ".", "-exec", "touch", "{}", "+"]), 0);
  return sandbox;
}

/** Times `make`, which gives a new sandbox with the files. Removing one is slow, so that waits until the end. */
function makingSandboxes(contender: Contender, sandboxes: string[], make: () => Promise<string>): Trial {
  return {
    async turn() {
      const samples = await timedFromClean(async () => sandboxes.push(await make()));
      await expectTree(contender, sandboxes.at(-1) as string);
      return samples;
    },
    finish: () => removeSandboxes(contender, sandboxes),
  };
}

export const seed: Row = {
  name: "seed",
  title: `create with a ${COUNT}-file seed`,
  unit: "ms",
  target: { against: "baseline", ratio: 0.5 },
  pool: true,
  without: ["wrangler", "peers"],
  rounds: { full: 3, quick: 1 },
  async prepare(contender) {
    const body = seedBody();
    return makingSandboxes(contender, [], () => create(contender, body));
  },
  baseline: localTar("`tar -xz`", 'tar -xzf tree.tgz -C "$1"'),
};

export const snapshot: Row = {
  ...seed,
  name: "snapshot",
  title: `snapshot of ${COUNT} files`,
  async prepare(contender) {
    const source = await openSource(contender);
    const take = (): Promise<string> => post(contender, `/${source}/snapshots`, {});
    const restored = await create(contender, { snapshot: await take() });
    await expectTree(contender, restored);
    return { turn: () => timedFromClean(take), finish: () => removeSandboxes(contender, [source, restored]) };
  },
  baseline: localTar("`tar -c`", 'tar -cf "$1/tree.tar" -C tree .'),
};

export const fork: Row = {
  ...seed,
  name: "fork",
  title: `fork with ${COUNT} files`,
  async prepare(contender) {
    const source = await openSource(contender);
    return makingSandboxes(contender, [source], () => post(contender, `/${source}/fork`, {}));
  },
  baseline: localTar("`tar -c` piped to `tar -x`", 'tar -c -C tree . | tar -x -C "$1"'),
};
