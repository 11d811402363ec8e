import { z } from "zod";
import { Name, PageQuery, Time } from "./common.ts";

export const AuditOutcome = z.enum(["started", "ok", "refused", "failed"]);
export type AuditOutcome = z.infer<typeof AuditOutcome>;

export const AuditEntry = z
  .object({
    id: z.string(),
    time: Time.describe("When the request came. For repeats, the first."),
    tenantId: z.string(),
    actor: z.string().describe("A token's id, a runner's id, admin or system."),
    action: z.string().describe("Such as exec.start or files.write."),
    sandboxId: z.string().nullable(),
    target: z.string().nullable().describe("The id or name of what else it concerns."),
    outcome: AuditOutcome.describe("started is a request that was not answered yet, or whose client left."),
    code: z.string().nullable().describe("The error's code."),
    approvalId: z.string().nullable(),
    count: z.int().describe("How many times it happened."),
    details: z.record(z.string(), z.unknown()),
  })
  .meta({ id: "AuditEntry" });
export type AuditEntry = z.infer<typeof AuditEntry>;

const Moment = z.iso.datetime({ offset: true, error: "must be a time such as 2030-01-31T12:00:00Z" });

export const AuditFilter = z
  .strictObject({
    tenantId: Name.describe("The caller's tenant by default. Only an admin may name another."),
    since: Moment.describe("At or after this time."),
    until: Moment.describe("Before this time."),
    actor: Name,
    action: Name,
    sandboxId: Name,
    outcome: AuditOutcome,
  })
  .partial();
export type AuditFilter = z.infer<typeof AuditFilter>;

const EntryId = z.string().regex(/^au[0-9a-z]{23}$/, "must be the id of an entry");

export const AuditQuery = AuditFilter.extend({ limit: PageQuery.shape.limit, cursor: EntryId.optional() });
export type AuditQuery = z.infer<typeof AuditQuery>;

export const AuditExportQuery = AuditFilter.extend({
  after: EntryId.optional().describe("Goes on after this entry."),
});
export type AuditExportQuery = z.infer<typeof AuditExportQuery>;
