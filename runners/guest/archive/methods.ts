import type { ArchiveMethods } from "../../../protocol/archive.ts";
import type { Call } from "../../../protocol/call.ts";
import { SandplaneError } from "../../../protocol/errors.ts";
import { absolute } from "../../../protocol/paths.ts";
import type { Handlers } from "../../../protocol/peer.ts";
import type { GuestContext } from "../context.ts";
import type { UnpackOptions } from "./rules.ts";

/** Each loads its code when it is first called, which keeps that off the guest's start. */
export function archiveMethods(context: GuestContext): Handlers<ArchiveMethods> {
  const unpackInto = async (folder: string, how: Omit<UnpackOptions, "diskMb">, call: Call): Promise<null> => {
    if (!context.limits) throw new SandplaneError("internal", "the guest has not been configured");
    const options = { diskMb: context.limits.diskMb, ...how };
    const { unpack } = await import("./unpack.ts");
    await unpack(folder, options, call, context.freezer);
    return null;
  };

  return {
    "archive.pack": async ({ path, check }, call) => {
      const { checkPack, pack } = await import("./pack.ts");
      await (check ? checkPack : pack)(absolute(path), call);
      return null;
    },
    "archive.capture": async (_, call) => {
      const { capture } = await import("./pack.ts");
      await context.freezer.hold(() => capture(call));
      return null;
    },
    "archive.unpack": ({ path, stripComponents = 0, keepCompanions = false }, call) =>
      unpackInto(absolute(path), { stripComponents, keepCompanions, exact: false }, call),
    "archive.restore": (_, call) => unpackInto("/", { stripComponents: 0, keepCompanions: true, exact: true }, call),
  };
}
