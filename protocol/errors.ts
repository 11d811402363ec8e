export const ERROR_STATUS = {
  invalid: 400,
  not_supported: 400,
  unauthorized: 401,
  forbidden: 403,
  profile_locked: 403,
  approval_required: 403,
  not_found: 404,
  conflict: 409,
  protocol_mismatch: 409,
  sandbox_stopped: 409,
  sandbox_paused: 409,
  output_dropped: 410,
  too_large: 413,
  range_not_satisfiable: 416,
  /** An image, a seed or an artifact could not be fetched or unpacked. */
  source_failed: 422,
  quota_exceeded: 429,
  rate_limited: 429,
  internal: 500,
  start_failed: 500,
  disk_full: 507,
  no_runner: 503,
  runner_offline: 503,
  /** A link closed, or the call was cancelled. Whether the call took effect is unknown. */
  disconnected: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorDetails {
  field?: string;
  sandboxId?: string;
  execId?: string;
  stream?: "stdout" | "stderr";
  firstOffset?: number;
  offset?: number;
  generation?: number;
  silentMs?: number;
  approvalId?: string;
  retryAfterMs?: number;
  /** Of a file call that the kernel refused, such as `ENOENT`. */
  errno?: string;
  /** Of a failure of the server's: what its logs know the request by. */
  requestId?: string;
}

export interface ErrorBody extends ErrorDetails {
  code: ErrorCode;
  message: string;
}

export class SandplaneError extends Error {
  override readonly name = "SandplaneError";
  readonly code: ErrorCode;
  readonly details: ErrorDetails;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  static from({ code, message, ...details }: ErrorBody): SandplaneError {
    return new SandplaneError(Object.hasOwn(ERROR_STATUS, code) ? code : "internal", String(message), details);
  }

  get status(): (typeof ERROR_STATUS)[ErrorCode] {
    return ERROR_STATUS[this.code];
  }

  toJSON(): ErrorBody {
    return { ...this.details, code: this.code, message: this.message };
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SandplaneError {
  return error instanceof SandplaneError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function asSandplaneError(error: unknown): SandplaneError {
  return error instanceof SandplaneError ? error : new SandplaneError("internal", messageOf(error));
}
