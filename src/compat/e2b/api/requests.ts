// What E2B's clients send. A field that is not known is refused, for it may ask for something that matters.
import { z } from "zod";
import { Env, Name } from "../../../../protocol/api/common.ts";
import { LIMITS } from "../../../../protocol/limits.ts";
import type { HttpContext } from "../../../http/enter.ts";
import { parse, readJson } from "../../../http/parse.ts";

export const DEFAULT_TIMEOUT_MS = 300_000;
const MOST_FORKS = 20;

/** Seconds, read as a TTL. */
const Timeout = z
  .int()
  .min(0)
  .max(LIMITS.ttlMs / 1000)
  .transform((seconds) => Math.max(1, seconds * 1000));

/** The SDKs send some of these empty when nobody asked for them. */
const unsupported = (instead: string): z.ZodType =>
  z.unknown().refine((value) => !value || Object.keys(value).length === 0, `not supported by Sandplane: ${instead}`);

const Destinations = z.array(z.string().max(255)).max(LIMITS.hostRules).nullable();
const egress = {
  allowOut: Destinations,
  denyOut: Destinations,
  rules: unsupported("bind a secret to hosts instead"),
  egressProxy: unsupported("traffic leaves from the runner"),
  dnsServers: unsupported("the runner resolves names"),
};

export const UpdateNetwork = z.strictObject({ ...egress, allow_internet_access: z.boolean().nullable() }).partial();
export type UpdateNetwork = z.infer<typeof UpdateNetwork>;

const TextByName = z.record(z.string(), z.string());
/** Parsing it as a record would drop the key `__proto__`. */
const Metadata = z.custom<Record<string, string>>(
  (value) =>
    TextByName.safeParse(value).success && Object.values(value as object).every((each) => typeof each === "string"),
  "must be an object of strings",
);

export const NewSandbox = z
  .strictObject({
    templateID: z.string().min(1).max(512),
    timeout: Timeout,
    autoPause: z.boolean(),
    autoPauseMemory: z.boolean(),
    autoResume: z.strictObject({ enabled: z.boolean() }).nullable(),
    /** Every sandbox is. */
    secure: z.boolean(),
    allow_internet_access: z.boolean().nullable(),
    network: z
      .strictObject({
        ...egress,
        allowPublicTraffic: z.boolean().nullable(),
        maskRequestHost: z
          .string()
          .regex(
            /^(?:[\w.-]|\$\{PORT\}){1,200}(?::(?:\d{1,5}|\$\{PORT\}))?$/,
            "must be a host, with or without a port",
          ),
        httpsPorts: unsupported("serve plain HTTP inside the sandbox"),
      })
      .partial()
      .nullable(),
    metadata: Metadata.nullable(),
    envVars: Env.nullable(),
    mcp: z.null("not supported by Sandplane: it has no MCP gateway, but serves sandboxes as MCP tools at /mcp"),
    iam: unsupported("give the sandbox secrets through its profile"),
    volumeMounts: unsupported("it has no volumes"),
  })
  .partial()
  .required({ templateID: true });
export type NewSandbox = z.infer<typeof NewSandbox>;

export const Connect = z.strictObject({ timeout: Timeout, memory: z.boolean(), autoPause: z.boolean() }).partial();
export type Connect = z.infer<typeof Connect>;
export const SetTimeout = z.strictObject({ timeout: Timeout });
export const Refresh = z.strictObject({ duration: Timeout }).partial();
export const Pause = z.strictObject({ memory: z.boolean() }).partial();
export const Fork = z.strictObject({ timeout: Timeout, count: z.int().min(1).max(MOST_FORKS) }).partial();
export const NewSnapshot = z
  .strictObject({ name: Name, memory: z.literal(false, "not supported by Sandplane: a snapshot holds only files") })
  .partial();

export async function bodyOf<Schema extends z.ZodType>(
  schema: Schema,
  context: HttpContext,
): Promise<z.output<Schema>> {
  return parse(schema, await readJson(context.req.raw), "body");
}

export function commaList<Item extends z.ZodType<string, string>>(
  item: Item,
  most: number,
): z.ZodType<Array<z.output<Item>>> {
  return z
    .string()
    .transform((text) => text.split(","))
    .pipe(z.array(item).max(most) as z.ZodType<Array<z.output<Item>>, string[]>);
}

/** A list comes with commas or as a repeated parameter. */
export function queryOf<Schema extends z.ZodType>(schema: Schema, { req }: HttpContext): z.output<Schema> {
  const entries = Object.entries(req.queries()).map(([name, values = []]) => [name, values.join(",")]);
  return parse(schema, Object.fromEntries(entries), "query");
}
