import { sandboxOfPass, sandboxPass } from "../../../access/passes.ts";
import { type Door, type DoorRoute, doorRoute } from "../../door.ts";
import { sandboxDoor, sandboxRefusal } from "../doors.ts";
import { download } from "./download.ts";
import { filesystemRoutes } from "./filesystem.ts";
import { passOfSignature } from "./signed.ts";
import { upload } from "./upload.ts";

const WITH_HEADER = sandboxDoor(sandboxRefusal);
const signedWith = new WeakMap<Request, string>();

/** A request with a signed URL acts as the pass that signed it. */
const FILES_DOOR: Door = {
  ...WITH_HEADER,
  async credential(context) {
    if (context.req.header("x-access-token")) return WITH_HEADER.credential(context);
    const pass = await passOfSignature(context);
    signedWith.set(context.req.raw, pass);
    return sandboxPass(context.env, "spe", pass);
  },
  sandboxId: (context) => WITH_HEADER.sandboxId(context) ?? sandboxOfPass(signedWith.get(context.req.raw) ?? ""),
};

export const e2bFileRoutes: DoorRoute[] = [
  doorRoute(FILES_DOOR, { method: "get", path: "/files", action: "files.read", kind: "read", scope: "read" }, download),
  doorRoute(
    FILES_DOOR,
    { method: "post", path: "/files", action: "files.write", kind: "change", scope: "write" },
    upload,
  ),
  ...filesystemRoutes,
];
