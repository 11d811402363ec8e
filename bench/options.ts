import { Command, InvalidArgumentError, Option } from "commander";
import { Isolation } from "../protocol/api/sandboxes.ts";
import { DEFAULT_BACKEND } from "./backends.ts";
import { ROWS } from "./rows/index.ts";
import type { Row } from "./rows/row.ts";

export interface Options {
  backend: Isolation;
  json?: true;
  only?: Row[];
  quick?: true;
  policy?: true;
  doors?: true;
  peers: boolean;
  wrangler: boolean;
}

const ROW_NAMES = ROWS.map(({ name }) => name).join(", ");

function parseRows(list: string): Row[] {
  return [...new Set(list.split(","))].map((name) => {
    const row = ROWS.find((each) => each.name === name);
    if (!row) throw new InvalidArgumentError(`There is no row "${name}". The rows are ${ROW_NAMES}.`);
    return row;
  });
}

export function parseOptions(): Options {
  return new Command("npm run bench --")
    .description("Measures Sandplane beside private Docker and Podman engines on this machine.")
    .addOption(
      new Option("--backend <name>", "what the product runs on").choices(Isolation.options).default(DEFAULT_BACKEND),
    )
    .option("--json", "print JSON, with every sample, instead of Markdown")
    .option("--only <rows>", `a comma-separated list of: ${ROW_NAMES}`, parseRows)
    .option("--quick", "take fewer samples")
    .option("--policy", "with budgets, a locked profile, an allow list, a bound secret and a child token")
    .option("--doors", "compare the E2B, MCP and rhema front doors with the native API")
    .option("--no-peers", "leave out Docker and Podman, which need root")
    .option("--no-wrangler", "leave out the product under wrangler dev, which runs on the default backend alone")
    .parse()
    .opts<Options>();
}
