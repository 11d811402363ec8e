/** A guest's methods for folders as tar. A relative path is under the workspace. */
export interface ArchiveMethods {
  /** Sends a tar of the folder's contents, read as the sandbox's user. */
  "archive.pack": { params: { path: string }; result: null };
  /** Takes a tar, plain or gzip, as its input, and unpacks it into the folder as the sandbox's user. */
  "archive.unpack": { params: { path: string; stripComponents?: number | undefined }; result: null };
  /** Sends a tar of all that the sandbox can write, with its processes frozen meanwhile. */
  "archive.capture": { params: null; result: null };
  /** Takes what `archive.capture` sent, in a sandbox that has run nothing yet. */
  "archive.restore": { params: null; result: null };
}
