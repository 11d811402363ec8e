import type { ReactNode } from "react";
import { type ErrorCode, SandplaneError } from "../../client/sdk/index.ts";
import { Text } from "./text.tsx";

const ADVICE: Partial<Record<ErrorCode, string>> = {
  unauthorized: "Sign in with a current token or a new link.",
  forbidden: "Sign in with a token that may do this, or ask an admin for one.",
  profile_locked: "Leave that field as the profile has it, or choose another profile.",
  approval_required: "Have another token approve it under Approvals, then try again.",
  quota_exceeded: "Delete or stop something, or ask an admin to raise the quota under Tenants.",
  rate_limited: "Wait a moment, then try again.",
  no_runner: "Add a runner that meets this under Runners, or ask for less.",
  runner_offline: "Check that the runner's daemon is running and can reach this address.",
  sandbox_paused: "Resume the sandbox first.",
  disconnected: "Check your connection, then try again.",
};

export function ErrorNote({ error }: { error: Error | null | undefined }): ReactNode {
  if (!error) return null;
  const advice = error instanceof SandplaneError && ADVICE[error.code];
  return (
    <div className="note bad" role="alert">
      <strong>
        <Text>{error.message}</Text>
      </strong>
      {advice && <p>{advice}</p>}
    </div>
  );
}

/** Its children teach the next step. */
export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export type Tone = "good" | "warn" | "bad" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone | undefined; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}
