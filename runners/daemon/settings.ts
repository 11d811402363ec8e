import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { totalmem } from "node:os";
import ipaddr from "ipaddr.js";
import { parse, TomlError } from "smol-toml";
import { z } from "zod";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { E2bSettings } from "../backends/e2b/settings.ts";
import { EngineSettings } from "../backends/engine/settings.ts";
import { ImageSettings } from "./images/settings.ts";
import { GrantedRoot } from "./mounts.ts";
import { listOf, numeric, oneOf, Switch } from "./setting-types.ts";

const ENV_PREFIX = "SANDPLANE__";
const MEMORY_OVERCOMMIT = 4;

const Range = z
  .string()
  .refine(
    (text) => isIP(text.split("/")[0] ?? "") !== 0 && (!text.includes("/") || ipaddr.isValidCIDR(text)),
    "must be an address, or a range such as 10.0.0.0/8",
  );
const HostPattern = z
  .string()
  .toLowerCase()
  .regex(/^((\*\.)?[\w-]+(\.[\w-]+)*|\[[\da-f:]+\])$/, "must be a host such as example.com or *.example.com");

const SECTIONS = {
  runner: z.object({
    url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).optional(),
    base: z.string().min(1).optional(),
    tokenFile: z.string().min(1).optional(),
    backend: oneOf("auto", "bubblewrap", "docker", "podman", "nsjail", "e2b", "host").default("auto"),
    hostFallback: Switch.default(false),
    cgroups: Switch.default(true),
  }),
  capacity: z.object({
    sandboxes: numeric(z.int().min(0).max(LIMITS.runnerSandboxes)).default(LIMITS.runnerSandboxes),
    cpus: numeric(z.number().min(0).max(1e6)).default(1e6),
    memoryMb: numeric(z.int().min(0).max(1e9)).default(Math.floor((totalmem() * MEMORY_OVERCOMMIT) / 2 ** 20)),
  }),
  engine: EngineSettings,
  e2b: E2bSettings,
  images: ImageSettings,
  mounts: z.object({
    roots: listOf(GrantedRoot, /[^,\n]+/g).refine(
      (roots) => roots.length <= LIMITS.offers,
      `holds at most ${LIMITS.offers}`,
    ),
  }),
  sources: z.object({ allowedAddresses: listOf(Range) }),
  network: z.object({ allowedAddresses: listOf(Range), deniedAddresses: listOf(Range) }),
  artifacts: z.object({
    allowedHosts: listOf(HostPattern),
    maxMb: numeric(z.int().min(0).max(1e9)).default(32_768),
    keepMs: numeric(z.int().min(0)).default(7 * 24 * 3_600_000),
    sendHuggingFaceToken: Switch.default(false),
    huggingFaceTokenFile: z.string().min(1).optional(),
    huggingFaceTokenVariable: z.string().min(1).default("HF_TOKEN"),
  }),
  pool: z.object({ size: numeric(z.int().min(0).max(256)).default(4) }),
  metrics: z.object({
    port: numeric(z.int().min(0).max(65_535)).optional(),
    host: z
      .string()
      .refine((text) => isIP(text) !== 0, "must be an address")
      .default("127.0.0.1"),
  }),
  log: z.object({ level: oneOf("debug", "info", "warn", "error", "silent").default("info") }),
};

const Settings = z.object(SECTIONS);
export type Settings = z.infer<typeof Settings>;

interface Given {
  key: string;
  value: unknown;
  source: string;
}

const KEYS = Object.entries(SECTIONS).flatMap(([section, { shape }]) =>
  Object.keys(shape).map((key) => `${section}.${key}`),
);

/** So `memoryMb`, `memory_mb` and `MEMORY_MB` are one key. */
const fold = (key: string): string => key.toLowerCase().replace(/[_-]/g, "");

function fromFile(path: string): Given[] {
  let document: Record<string, unknown>;
  try {
    document = parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)));
  } catch (error) {
    // The rest of the message quotes the file, which may hold a key.
    const cause =
      error instanceof TomlError ? `${error.message.split("\n")[0]}, in line ${error.line}` : messageOf(error);
    throw new Error(`cannot read the settings file ${path} as UTF-8 TOML: ${cause}`);
  }
  return Object.entries(document).flatMap(([section, table]) =>
    typeof table === "object" && table !== null
      ? Object.entries(table).map(([key, value]) => ({ key: `${section}.${key}`, value, source: path }))
      : [{ key: section, value: table, source: path }],
  );
}

function fromEnv(env: NodeJS.ProcessEnv): Given[] {
  return Object.entries(env)
    .filter(([name, value]) => name.startsWith(ENV_PREFIX) && value?.trim())
    .map(([name, value]) => ({
      key: name.slice(ENV_PREFIX.length).replace("__", "."),
      value: value?.trim(),
      source: name,
    }));
}

/** Flags win over variables, and variables over the file. `flags` are keys of the `runner` section. */
export function loadSettings(
  flags: Record<string, string | undefined>,
  env: NodeJS.ProcessEnv,
  file?: string,
): Settings {
  const fromFlags = Object.entries(flags)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => ({
      key: `runner.${key}`,
      value,
      source: `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`,
    }));
  const values: Record<string, Record<string, unknown>> = Object.fromEntries(
    Object.keys(SECTIONS).map((name) => [name, {}]),
  );
  const sources = new Map<string, string>();
  for (const { key: written, value, source } of [...(file ? fromFile(file) : []), ...fromEnv(env), ...fromFlags]) {
    const key = KEYS.find((known) => fold(known) === fold(written));
    if (!key) throw new Error(`unknown setting ${written} (from ${source}). The settings are ${KEYS.join(", ")}`);
    if (sources.get(key) === source) throw new Error(`${key} is set twice in ${source}`);
    const [section = "", name = ""] = key.split(".");
    values[section] = { ...values[section], [name]: value };
    sources.set(key, source);
  }
  const { data, error } = Settings.safeParse(values);
  if (data) return data;
  const problems = error.issues.map(
    ({ path, message }) => `${path.join(".")} (from ${sources.get(path.slice(0, 2).join("."))}): ${message}`,
  );
  throw new Error(`invalid setting ${problems.join("; ")}`);
}
