/** A guest's methods for folders as tar. A relative path is under the workspace. */
export interface ArchiveMethods {
  /** Sends a tar of the folder's contents, read as the sandbox's user. With `check` it only fails as that would. */
  "archive.pack": { params: { path: string; check?: boolean }; result: null };
  /**
   * Takes a tar, plain or gzip, as its input, and unpacks it into the folder as the sandbox's user. The `._` files that
   * macOS adds to a tar are left out, unless `keepCompanions` says that they are real.
   */
  "archive.unpack": {
    params: { path: string; stripComponents?: number | undefined; keepCompanions?: boolean };
    result: null;
  };
  /**
   * Sends a tar of all that the sandbox can write, with its processes frozen meanwhile.
   *
   * Snapshots store it, so every later guest must be able to restore it. It is one uncompressed pax tar. Each of
   * `WRITABLE_PATHS` is an entry, named without its leading slash, and a folder comes before its contents. Names are
   * the filesystem's bytes, in no encoding. It keeps all twelve mode bits, mtimes in nanoseconds, symlinks, hard links,
   * FIFOs, `user.*` xattrs as `SCHILY.xattr` records, and holes in GNU's sparse format 1.0. The sandbox's user owns
   * every entry, and sockets are left out. `tar --xattrs -xp` reads it.
   */
  "archive.capture": { params: null; result: null };
  /** Takes what `archive.capture` sent, in a sandbox that has run nothing yet. */
  "archive.restore": { params: null; result: null };
}
