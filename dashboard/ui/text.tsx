import { type ReactNode, useState } from "react";

/** Controls, marks of direction, and whatever else takes no room or passes for a space. */
const UNSEEN = /([\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]|[^\P{Zs} ])/u;
const NAMES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\x1b": "ESC" };

function nameOf(character: string): string {
  return NAMES[character] ?? `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** A user's text, with every character that could hide or reorder it made visible. */
export function Text({ children, lines = false }: { children: string; lines?: boolean }): ReactNode {
  return children.split(UNSEEN).map((part, at) =>
    at % 2 === 0 ? (
      part
    ) : (
      // biome-ignore lint/suspicious/noArrayIndexKey: a character has only its place
      <span key={at}>
        <span className="unseen">{nameOf(part)}</span>
        {lines && part === "\n" && part}
      </span>
    ),
  );
}

/** A command or a secret, to be pasted elsewhere. */
export function Copyable({ children }: { children: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  const copy = (): Promise<void> => navigator.clipboard.writeText(children).then(() => setCopied(true));
  return (
    <div className="copyable">
      <pre>{children}</pre>
      {/* Browsers offer the clipboard only on HTTPS and loopback. */}
      {navigator.clipboard && (
        <button type="button" onClick={copy} onBlur={() => setCopied(false)}>
          {copied ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}
