export const AUDIT = {
  /** How long entries gather before they are written. */
  gatherMs: 250,
  /** A request's work may outlast its answer by 30 s, and the last try must fit in that. */
  retryMs: 20_000,
  writeMs: 8000,
  /** D1 takes 2 MB in a value, and an entry can have 8 KB. */
  batchEntries: 200,
  bufferedEntries: 10_000,
  tenantBufferedEntries: 5000,
  /** Identical refusals within this time are one entry. */
  repeatMs: 60_000,
  /** In that time, from one token or sandbox. More are counted without their particulars. */
  distinctRefusals: 100,
  textLength: 256,
  listLength: 16,
  detailsLength: 1024,
  exportPage: 1000,
  pruneRows: 1000,
  pruneSteps: 50,
} as const;
