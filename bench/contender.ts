import type { Http } from "./harness/http.ts";

export interface ExecResult {
  /** Null if the command did not exit by itself. */
  exitCode: number | null;
  /** Null where the answer has only a part of long output. */
  stdoutBytes: number | null;
}

/** Something that runs commands in sandboxes: the product, or a container engine. */
export interface Contender {
  name: string;
  kind: "product" | "peer";
  pid: number;
  /** Every host process of its sandboxes descends from this one. */
  sandboxesPid: number;
  /** What the product's every create must say. */
  settings?: object;
  /** Its API, for rows that only one kind of contender takes part in. */
  http: Http;
  /** Returns the id of a new sandbox that is ready for an exec, and with `takesFiles` for `writeFile` too. */
  create(takesFiles?: boolean): Promise<string>;
  /** Runs a command that prints little, and waits for its end. */
  exec(sandbox: string, argv: string[]): Promise<ExecResult>;
  /** Runs a command and reads its stdout as it comes. */
  stream(sandbox: string, argv: string[]): Promise<ExecResult>;
  writeFile(sandbox: string, name: string, bytes: Buffer): Promise<void>;
  readFile(sandbox: string, name: string): Promise<Buffer>;
  remove(sandbox: string): Promise<void>;
}
