const KiB = 1024;
const MiB = 1024 * KiB;
const SECOND = 1000;
const MINUTE = 60 * SECOND;
const DAY = 24 * 60 * MINUTE;

/** Every size, count and deadline that a user can run into. `docs/limits.md` lists the same values. */
export const LIMITS = {
  inlineBodyBytes: 8 * MiB,
  nameLength: 128,
  labels: 32,
  labelValueLength: 256,
  pageSize: 200,
  /** Linux refuses a longer argument or variable (MAX_ARG_STRLEN, less its NUL). */
  argumentBytes: 128 * KiB - 1,
  /** A command with its variables, or a sandbox's settings, as JSON. */
  specBytes: 448 * KiB,
  /** Timers overflow past 2^31 ms, and no exec needs longer. */
  timeoutMs: 24 * DAY,
  ttlMs: 3650 * DAY,

  runningExecs: 256,
  /** Ended processes of a sandbox that can still be connected to, because no client has had their ends. */
  unreadProcesses: 256,
  /** A result holds this much from each end of each output stream. */
  resultEdgeBytes: 512 * KiB,
  spoolBytes: 64 * MiB,
  runnerSpoolBytes: 8192 * MiB,
  /** Their inventory must fit in one frame. */
  runnerSandboxes: 5000,
  outputRetentionMs: DAY,
  historyRetentionMs: 30 * DAY,
  historyCommandLength: 1000,

  codeLength: MiB,
  codeContexts: 32,
  /** What one run of code keeps of its stdout and stderr together, and of its results, as JSON. */
  runLogBytes: 4 * MiB,
  runResultBytes: 8 * MiB,
  /** A kernel that has not heeded an interrupt by then is killed. */
  interruptMs: 5 * SECOND,

  pathBytes: 4095,
  filePageSize: 1000,
  /** Cloudflare's own limit on a request is 100 MB. Larger files go in parts. */
  uploadPartBytes: 32 * MiB,
  /** An upload in parts is dropped after this long without one. */
  uploadIdleMs: 10 * MINUTE,
  openUploads: 64,
  watches: 32,
  /** A watcher holds this much of its events, as JSON, and ends after this long without a reader. */
  watcherCharacters: 1024 * KiB,
  watcherIdleMs: 60 * MINUTE,
  /** Of one listing that is not paged, and of one upload of several files. */
  treeEntries: 50_000,
  uploadFiles: 5000,
  archiveEntries: 1_000_000,
  artifacts: 64,
  mounts: 32,
  hostRules: 256,
  /** Outward, of one sandbox. More wait. */
  connections: 512,
  profiles: 100,
  profileBytes: 64 * KiB,
  secrets: 1000,
  secretLength: 8192,
  sandboxSecrets: 16,
  /** How often a runner asks again for a running sandbox's secrets, and how long it uses bound ones with no answer. */
  secretRefreshMs: 30 * SECOND,
  secretStaleMs: 5 * MINUTE,
  pendingApprovals: 100,
  approvalShownBytes: 64 * KiB,
  approvalMs: 15 * MINUTE,
  longestApprovalMs: 7 * DAY,
  auditRetentionMs: 30 * DAY,
  shortestAuditMs: DAY,
  longestAuditMs: 365 * DAY,
  /** What a runner advertises of each: image patterns, and granted roots. */
  offers: 500,
  redirects: 10,
  snapshotPartBytes: 32 * MiB,
  /** For a start that fills the sandbox first, a later seed, or a snapshot. */
  prepareMs: 60 * MINUTE,
  cloneMs: 10 * MINUTE,

  /** Of one tenant: those that work, and the revoked or expired ones that stay listed. */
  tokens: 10_000,
  deadTokens: 1000,
  signInCodeMs: 10 * MINUTE,
  signInMs: 12 * 60 * MINUTE,
  feedStreamMs: 30 * SECOND,
  feedResumeMs: 2 * MINUTE,
  leaseMs: 5 * SECOND,
  joinTokenMs: DAY,
  startMs: 30 * SECOND,
  /** For a start at an E2B service, which may upload the runtime, and for each sync of a mount there. */
  remoteStartMs: 5 * MINUTE,
  pingMs: 3 * SECOND,
  silenceMs: 10 * SECOND,
  /** Counted from when the runner was last heard. */
  reconnectGraceMs: 20 * SECOND,
  longPollMs: 30 * SECOND,
  /** A runner ends even its longest wait after `longPollMs`, so one that takes this long is stuck. */
  answerMs: 45 * SECOND,
  /** As at Cloudflare's edge. */
  idleStreamMs: 400 * SECOND,
  hubAlarmMs: MINUTE,
  firstReaderMs: 5 * SECOND,
  readerGraceMs: 30 * SECOND,
  /** A guest that is silent this long, with an exec past its timeout, has hung. */
  guestSilenceMs: 15 * SECOND,
  orphanedGuestMs: 10 * MINUTE,

  dataFrameBytes: 256 * KiB,
  jsonFrameBytes: 1000 * KiB,
  initialWindowBytes: 64 * KiB,
  maxWindowBytes: 4 * MiB,
  /** What all the streams of one link may hold beyond their initial windows. */
  linkCreditBytes: 16 * MiB,
  workerCreditBytes: MiB,
  hubStreams: 512,
  hubCalls: 4096,
} as const;
