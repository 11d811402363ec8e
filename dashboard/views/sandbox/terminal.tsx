import { type ReactNode, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import type { ExecEnd, SandboxHandle } from "../../../client/sdk/index.ts";
import { Badge, Empty, ErrorNote } from "../../ui/notes.tsx";
import { Ending } from "./output.tsx";
import { runShell } from "./shell.ts";
import "@xterm/xterm/css/xterm.css";

function Session({ sandbox, restart }: { sandbox: SandboxHandle; restart(): void }): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  // The page's handle is replaced at each refresh, which must not start another shell.
  const [first] = useState(sandbox);
  const [hasStarted, setStarted] = useState(false);
  const [end, setEnd] = useState<ExecEnd | null>(null);
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const left = new AbortController();
    const run = async (): Promise<ExecEnd | null> => {
      const { openScreen } = await import("./screen.ts");
      left.signal.throwIfAborted();
      const screen = openScreen(host.current as HTMLElement, left.signal, () => button.current?.focus());
      return runShell(first, screen, left.signal, () => {
        setStarted(true);
        screen.focus();
      });
    };
    run().then(setEnd, setError);
    return () => left.abort();
  }, [first]);
  const isLive = hasStarted && sandbox.info.state !== "paused";
  const status = error ? "disconnected" : isLive ? "connected" : hasStarted ? "paused" : "connecting";
  return (
    <section className="panel" aria-label="Terminal">
      <header>
        <span className="muted">
          <kbd>Ctrl</kbd> <kbd>]</kbd> moves the focus out. Leaving this tab ends the shell and all that it started.
        </span>
        <span role="status">
          {end ? <Ending end={end} /> : <Badge tone={error ? "bad" : isLive ? "good" : "plain"}>{status}</Badge>}
        </span>
        <button ref={button} type="button" onClick={restart}>
          New shell
        </button>
      </header>
      <ErrorNote error={error} />
      <div className="screen">
        <div ref={host} />
      </div>
    </section>
  );
}

export function Terminal({ sandbox }: { sandbox: SandboxHandle }): ReactNode {
  const [count, setCount] = useState(0);
  const { tier, tools } = sandbox.info;
  if (tier !== "read_only" && !tools)
    return <Session key={count} sandbox={sandbox} restart={() => setCount(count + 1)} />;
  return (
    <Empty title="This sandbox has no terminal">
      <p>
        {tools
          ? "It runs only its profile's tools."
          : "Each of its commands needs approval, which typing would get around."}
      </p>
      <Link href={`/sandboxes/${sandbox.id}/execs`}>Run one under Execs</Link>
    </Empty>
  );
}
