// The relay's own process, so that it shares no event loop with the client that times it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { parse } from "smol-toml";
import { connectSender } from "./sender.ts";

const [host, port] = process.argv.slice(2);
const productConfig = parse(readFileSync("wrangler.toml", "utf8"));
const bundle = buildSync({
  entryPoints: [join(import.meta.dirname, "worker.ts")],
  bundle: true,
  format: "esm",
  write: false,
});

const miniflare = new Miniflare(
  convertV4MiniflareOptions({
    host,
    port: Number(port),
    modules: true,
    script: bundle.outputFiles.map(({ text }) => text).join(""),
    compatibilityDate: String(productConfig.compatibility_date),
    durableObjects: { RELAY: { className: "Relay", useSQLite: true } },
  }),
);

connectSender(await miniflare.ready);
