/** A guest's methods for files. */
export type FileMethods = Record<never, never>;

/** The same, as a runner offers them. */
export type RunnerFileMethods = Record<never, never>;
