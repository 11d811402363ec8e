import type { Call } from "../../../protocol/call.ts";
import { claimDisk } from "../disk.ts";
import { inSlices } from "../files/steps.ts";
import type { Freezer } from "../freezer.ts";
import { asUser } from "../user.ts";
import { Changes } from "./changes.ts";
import { errorAt } from "./errors.ts";
import { Extractor } from "./extractor.ts";
import { plainInput } from "./gunzip.ts";
import { Rules, type UnpackOptions } from "./rules.ts";
import { TarReader } from "./tar/reader.ts";

/** It succeeds only once all the input is read and all the files are on disk. A refusal comes at once. */
export async function unpack(folder: string, options: UnpackOptions, call: Call, freezer: Freezer): Promise<void> {
  const { exact } = options;
  const reader = new TarReader();
  const rules = new Rules(options);
  const changes = new Changes();
  let extractor: Extractor | undefined;
  try {
    extractor = await freezer.whenThawed(() => asUser(() => new Extractor(folder, rules, changes), exact));
    for await (const bytes of await plainInput(call)) {
      rules.countStream(bytes.length);
      if (!exact) await claimDisk(bytes.length).catch((error) => Promise.reject(errorAt(error, folder)));
      await inSlices(extractor.write(reader.read(bytes)), freezer, exact);
    }
    reader.end();
    await inSlices(extractor.finish(), freezer, exact);
    await changes.sync().catch((error) => Promise.reject(errorAt(error, folder)));
  } finally {
    changes.close();
    asUser(() => extractor?.close(), exact);
  }
}
