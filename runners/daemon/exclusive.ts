import { DatabaseSync } from "node:sqlite";

const SQLITE_BUSY = 5;

/** Opens a database that no other process can open until this one closes it or dies. */
export function openExclusive(path: string, whenTaken: string): DatabaseSync {
  const db = new DatabaseSync(path);
  try {
    db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    return db;
  } catch (error) {
    db.close();
    throw (error as { errcode?: number }).errcode === SQLITE_BUSY ? new Error(whenTaken) : error;
  }
}
