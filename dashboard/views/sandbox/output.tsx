import { useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import type { ExecEnd, SandboxHandle } from "../../../client/sdk/index.ts";
import { Action } from "../../ui/actions.tsx";
import { showBytes } from "../../ui/format.tsx";
import { Badge, ErrorNote } from "../../ui/notes.tsx";
import { Text } from "../../ui/text.tsx";
import { setQuery } from "../sandboxes/address.tsx";
import { Lines } from "./lines.tsx";
import { followTail, TAIL_LENGTH, type Tail } from "./tail.ts";

export function Ending({ end }: { end: ExecEnd | null }): ReactNode {
  if (!end) return <Badge tone="warn">running</Badge>;
  if (end.reason === "exited") return <Badge tone={end.exitCode === 0 ? "good" : "bad"}>exit {end.exitCode}</Badge>;
  const words = end.reason === "signaled" ? end.signal : end.reason.replaceAll("_", " ");
  return <Badge tone={end.reason === "killed" ? "plain" : "bad"}>{words}</Badge>;
}

/** Stays at the end, unless the reader has scrolled up. */
function Log({ pieces, exec }: Tail): ReactNode {
  const log = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  });
  return (
    <pre
      ref={log}
      role="log"
      aria-label="Output"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 24;
      }}
    >
      {pieces.map(({ key, stream, text }) => (
        <span key={key} className={stream}>
          <Lines>{text}</Lines>
        </span>
      ))}
      {pieces.length === 0 && <span className="muted">{exec.end ? "No output." : "No output yet."}</span>}
    </pre>
  );
}

export function Output({ sandbox, id }: { sandbox: SandboxHandle; id: string }): ReactNode {
  const queries = useQueryClient();
  const panel = useRef<HTMLElement>(null);
  // The page's handle is replaced at each refresh, which must not start the output over.
  const [{ execs, id: sandboxId }] = useState(sandbox);
  const [tail, setTail] = useState<Tail>();
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const left = new AbortController();
    panel.current?.scrollIntoView({ block: "nearest" });
    const follow = async (): Promise<void> => {
      await followTail(execs.handle(id), left.signal, setTail);
      await queries.invalidateQueries({ queryKey: ["execs", sandboxId] });
    };
    follow().catch(setError);
    return () => left.abort();
  }, [execs, id, queries, sandboxId]);
  const end = tail?.exec.end;
  return (
    <section ref={panel} className="panel" aria-label="Exec">
      <header>
        <code>
          <Text>{tail?.exec.command ?? id}</Text>
        </code>
        {end !== undefined && <Ending end={end} />}
        {end === null && <Action label="Kill" look="danger" run={() => execs.handle(id).kill()} />}
        <button type="button" onClick={() => setQuery({ exec: undefined })}>
          Close
        </button>
      </header>
      <ErrorNote error={error ?? (end && "message" in end ? new Error(end.message) : null)} />
      {tail && <Log {...tail} />}
      {tail?.isCut && (
        <footer>
          Only the end is shown, up to {showBytes(TAIL_LENGTH)}. For more:{" "}
          <code>{`sandplane logs ${sandboxId} ${id}`}</code>
        </footer>
      )}
    </section>
  );
}
