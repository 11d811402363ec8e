import { join } from "node:path";

/** The package's root. The built command line is in `dist/cli/`, as deep as this file, so one path serves both. */
export const PACKAGE = join(import.meta.dirname, "../..");
