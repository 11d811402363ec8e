import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { FileInfo, SandboxHandle } from "../../../client/sdk/index.ts";
import { showBytes } from "../../ui/format.tsx";
import { ErrorNote } from "../../ui/notes.tsx";
import { Text } from "../../ui/text.tsx";
import { setQuery } from "../sandboxes/address.tsx";
import { Lines } from "./lines.tsx";

const VIEW_BYTES = 64 * 1024;

interface Props {
  sandbox: SandboxHandle;
  path: string;
  download: ((file: FileInfo) => void) | undefined;
}

export function FileView({ sandbox: { id, files }, path, download }: Props): ReactNode {
  const { data, error } = useQuery({
    queryKey: ["files", id, "view", path],
    gcTime: 0,
    async queryFn({ signal }) {
      const file = await files.stat(path, { signal });
      // No range can be read from an empty file.
      const bytes = file.size === 0 ? new Uint8Array() : await files.read(path, { length: VIEW_BYTES + 1, signal });
      const isCut = bytes.length > VIEW_BYTES;
      const text = new TextDecoder().decode(bytes.subarray(0, VIEW_BYTES), { stream: isCut });
      return { file, isCut, text: bytes.includes(0) ? undefined : text };
    },
  });
  return (
    <section className="panel" aria-label="File" ref={reveal}>
      <header>
        <code>
          <Text>{path}</Text>
        </code>
        <button type="button" disabled={!data || !download} onClick={() => data && download?.(data.file)}>
          Download
        </button>
        <button type="button" onClick={() => setQuery({ file: undefined })}>
          Close
        </button>
      </header>
      <ErrorNote error={error} />
      {data?.text && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls by keyboard
        <pre tabIndex={0}>
          <Lines>{data.text}</Lines>
        </pre>
      )}
      {data?.text === "" && <footer>It is empty.</footer>}
      {data && data.text === undefined && <footer>It is not text. Download it to open it.</footer>}
      {data?.text && data.isCut && (
        <footer>Only the first {showBytes(VIEW_BYTES)} is shown. Download it for the rest.</footer>
      )}
    </section>
  );
}

function reveal(panel: HTMLElement | null): void {
  panel?.scrollIntoView({ block: "nearest" });
}
