import { randomBytes } from "node:crypto";
import type { FileInfo } from "../../protocol/api/files.ts";
import type { Contender } from "../contender.ts";
import { descendantNamed, watchGrowth } from "../harness/proc.ts";
import { timed } from "../harness/timing.ts";
import { fileUrl, SANDBOXES } from "../product/rest-api.ts";
import { inParts, relayBaseline } from "./relayed.ts";
import type { Row, Trial } from "./row.ts";
import { expectBytes, MIB, mibASecond, openSandbox, repeat, repeatFor } from "./steps.ts";

const SMALL_BYTES = 4096;
const SAMPLES_A_TURN = 10;
const WARM_UP_MS = 1000;
const LARGE_MIB = 1024;
const WARM_UP_BYTES = 64 * MIB;
const NAME = "sample";

export const smallFile: Row = {
  name: "file",
  title: "4 KB write and read",
  unit: "ms",
  target: { against: "peer", ratio: 5 },
  pool: true,
  without: ["wrangler"],
  rounds: { full: 4, quick: 1 },
  async prepare(contender) {
    const sandbox = await contender.create(true);
    const sample = (): Promise<number> => {
      const bytes = randomBytes(SMALL_BYTES);
      return timed(async () => {
        await contender.writeFile(sandbox, NAME, bytes);
        if (!bytes.equals(await contender.readFile(sandbox, NAME))) throw new Error("Read other bytes than it wrote");
      });
    };
    await repeatFor(WARM_UP_MS, sample);
    return { turn: () => repeat(SAMPLES_A_TURN, sample), finish: () => contender.remove(sandbox) };
  },
};

function uploadTo({ http }: Contender, sandbox: string, bytes: number): Promise<void> {
  const url = `${fileUrl(sandbox, NAME)}&upload=${randomBytes(8).toString("hex")}`;
  return inParts(bytes, (part, offset) =>
    http.send("PUT", `${url}&offset=${offset}&commit=${offset + part.length === bytes}`, part),
  );
}

/** `sandplane up` is itself the daemon, and workerd is its child. */
function withGrowth(contender: Contender, sandbox: string, turn: Trial["turn"]): Trial {
  const workerd = watchGrowth(descendantNamed(contender.pid, "workerd"));
  const daemon = watchGrowth(contender.pid);
  return {
    turn,
    growth: () => ({ workerd: workerd() / 1e6, daemon: daemon() / 1e6 }),
    finish: () => contender.remove(sandbox),
  };
}

export const upload: Row = {
  name: "upload",
  title: "1 GiB upload",
  unit: "MiB/s",
  target: { against: "baseline", ratio: 0.6 },
  pool: true,
  without: ["wrangler", "peers"],
  rounds: { full: 2, quick: 1 },
  async prepare(contender) {
    const { http } = contender;
    const sandbox = await openSandbox(contender);
    await uploadTo(contender, sandbox, WARM_UP_BYTES);
    return withGrowth(contender, sandbox, async () => {
      // The disk has no room for the old file beside the new one.
      await http.send("DELETE", fileUrl(sandbox, NAME));
      const samples = await mibASecond(LARGE_MIB, (bytes) => uploadTo(contender, sandbox, bytes));
      const { size } = await http.json<FileInfo>("GET", `${SANDBOXES}/${sandbox}/files/stat?path=${NAME}`);
      expectBytes(size, LARGE_MIB * MIB);
      return samples;
    });
  },
  baseline: () => relayBaseline("upload", LARGE_MIB),
};

export const download: Row = {
  ...upload,
  name: "download",
  title: "1 GiB download",
  async prepare(contender) {
    const sandbox = await openSandbox(contender);
    const transfer = async (bytes: number): Promise<void> =>
      expectBytes(await contender.http.countBytes(fileUrl(sandbox, NAME)), bytes);
    await uploadTo(contender, sandbox, WARM_UP_BYTES);
    await transfer(WARM_UP_BYTES);
    await uploadTo(contender, sandbox, LARGE_MIB * MIB);
    return withGrowth(contender, sandbox, () => mibASecond(LARGE_MIB, transfer));
  },
  baseline: () => relayBaseline("download", LARGE_MIB),
};
