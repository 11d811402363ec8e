import { pageOf } from "../../protocol/api/common.ts";
import {
  FileInfo,
  ListQuery,
  MakeFolder,
  MoveFile,
  PackQuery,
  PathQuery,
  ReadHeaders,
  RemoveQuery,
  UnpackQuery,
  WatchQuery,
  WriteQuery,
} from "../../protocol/api/files.ts";
import { WORKSPACE } from "../../protocol/guest.ts";
import { newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { BYTES, EVENTS, type Route, route } from "../http/route.ts";
import { ask, changeTree, makeFolder, packFolder, TAR } from "./files.ts";
import { readFile } from "./read.ts";
import { watchFiles } from "./watch.ts";
import { streamInto, writeFile } from "./write.ts";

const FILES = "/v1/sandboxes/{id}/files";
const READS = { method: "get", scope: "read" } as const;
const CHANGES = { scope: "write", answers: { 204: null } } as const;

export const fileRoutes: Route[] = [
  route(
    {
      ...READS,
      path: FILES,
      summary: "Read a file",
      query: PathQuery,
      headers: ReadHeaders,
      answers: { 200: BYTES, 206: BYTES },
    },
    ({ caller, params, query, headers, request }) =>
      readFile(caller, { sandboxId: params.id, ...query }, headers, request.method === "HEAD"),
  ),
  route(
    {
      ...CHANGES,
      method: "put",
      path: FILES,
      summary: "Write a file atomically, whole or in parts",
      query: WriteQuery,
      body: BYTES,
    },
    ({ caller, params, query, request }) => writeFile(caller, params.id, query, request),
  ),
  route(
    { ...CHANGES, method: "delete", path: FILES, summary: "Remove a file or a folder", query: RemoveQuery },
    async ({ caller, params: { id: sandboxId }, query: { path, recursive = false, upload, user } }) => {
      if (upload) await ask(caller, "files.abandon", { sandboxId, path, upload });
      else await changeTree(caller, "files.remove", { sandboxId, path, recursive, user, changeId: newId("rq") });
    },
  ),
  route(
    {
      ...READS,
      path: `${FILES}/stat`,
      summary: "Describe a file, a folder or a symlink itself",
      query: PathQuery,
      answers: { 200: FileInfo },
    },
    ({ caller, params, query }) => ask(caller, "files.stat", { sandboxId: params.id, ...query }),
  ),
  route(
    {
      ...READS,
      path: `${FILES}/list`,
      summary: "List a folder, by name",
      query: ListQuery,
      answers: { 200: pageOf(FileInfo) },
    },
    ({ caller, params, query: { path = WORKSPACE, limit = LIMITS.filePageSize, cursor, user } }) =>
      ask(caller, "files.list", { sandboxId: params.id, path, limit, cursor, user }),
  ),
  route(
    { ...CHANGES, method: "post", path: `${FILES}/mkdir`, summary: "Make a folder and its parents", body: MakeFolder },
    ({ caller, params, body }) => makeFolder(caller, { sandboxId: params.id, ...body }).then(() => {}),
  ),
  route(
    { ...CHANGES, method: "post", path: `${FILES}/move`, summary: "Move a file or a folder", body: MoveFile },
    ({ caller, params, body: { from, to, overwrite = true, user } }) =>
      changeTree(caller, "files.move", { sandboxId: params.id, from, to, overwrite, user, changeId: newId("rq") }).then(
        () => {},
      ),
  ),
  route(
    {
      ...READS,
      path: `${FILES}/watch`,
      summary: "Follow a folder's changes as server-sent events",
      query: WatchQuery,
      answers: { 200: EVENTS },
    },
    ({ caller, params, query: { path = WORKSPACE, recursive = false, user } }) =>
      watchFiles(caller, { sandboxId: params.id, path, recursive, user }),
  ),
  route(
    {
      ...READS,
      path: `${FILES}/archive`,
      summary: "Read a folder's contents as a tar",
      query: PackQuery,
      answers: { 200: TAR, 204: null },
    },
    async ({ caller, params, query: { path = WORKSPACE, check } }) => {
      if (!check) return packFolder(caller, params.id, path);
      await ask(caller, "archive.pack", { sandboxId: params.id, path, check });
      return new Response(null, { status: 204 });
    },
  ),
  route(
    {
      ...CHANGES,
      method: "put",
      path: `${FILES}/archive`,
      summary: "Unpack a tar, plain or gzip, into a folder",
      query: UnpackQuery,
      body: TAR,
    },
    ({ caller, params, query: { path = WORKSPACE, keepCompanions = false }, request }) =>
      streamInto(caller, "archive.unpack", { sandboxId: params.id, path, keepCompanions }, request),
  ),
];
