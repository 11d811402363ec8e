// The product's Worker at level debug, with its console kept for the test to read.
import worker, { Hub as ProductHub } from "../../src/index.ts";

const lines: string[] = [];
for (const name of ["log", "info", "warn", "error"]) console[name] = (line: string) => lines.push(line);

let level = "debug";

export class Hub extends ProductHub {
  constructor(state, env) {
    super(state, { ...env, LOG_LEVEL: level });
  }
}

export default {
  fetch(request: Request, env, context) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/test/log") return worker.fetch(request, { ...env, LOG_LEVEL: level }, context);
    level = searchParams.get("level") ?? level;
    return Response.json(lines);
  },
};
