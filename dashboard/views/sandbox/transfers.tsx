import { useMutation, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { type FileInfo, hasCode, type SandboxHandle } from "../../../client/sdk/index.ts";
import { showBytes } from "../../ui/format.tsx";
import { ErrorNote } from "../../ui/notes.tsx";
import { saveFile } from "../../ui/save.ts";
import { Text } from "../../ui/text.tsx";
import { useGate } from "./gate.tsx";
import { useReplace } from "./replace.tsx";

/** A browser holds all of a download before it saves it. */
const DOWNLOAD_BYTES = 2 ** 30;
/** From here on the SDK sends parts under a new id each time, which no approval would match. */
const GATED_UPLOAD_BYTES = 2 ** 20;

export const pathIn = (folder: string, name: string): string => `${folder.replace(/\/$/, "")}/${name}`;

interface Transfers {
  upload(folder: string, files: File[]): void;
  download(file: FileInfo): void;
  isBusy: boolean;
  note: ReactNode;
  question: ReactNode;
}

/** One upload or download at a time, with its progress. */
export function useTransfers({ files, info }: SandboxHandle): Transfers {
  const gate = useGate();
  const { mayReplace, question } = useReplace();
  const queries = useQueryClient();
  const [progress, setProgress] = useState({ what: "", bytes: 0, size: 0 });
  const { mutate, error, isPending } = useMutation({
    mutationFn: (work: () => Promise<void>) => work(),
    onError: () => void queries.invalidateQueries({ queryKey: ["files"] }),
  });

  function begin(what: string, size: number): (bytes: number) => void {
    setProgress({ what, size, bytes: 0 });
    // In steps, since each one draws the page again.
    let shown = 0;
    return (bytes) => {
      if (bytes - shown < size / 100) return;
      shown = bytes;
      setProgress({ what, size, bytes });
    };
  }

  async function upload(folder: string, chosen: File[]): Promise<void> {
    for (const file of chosen) {
      if (info.tier === "read_only" && file.size >= GATED_UPLOAD_BYTES) {
        throw new Error(`${file.name} is too large to approve from here. Use sandplane cp --wait-for-approval.`);
      }
      const onProgress = begin(`Uploading ${file.name}`, file.size);
      const path = pathIn(folder, file.name);
      const existing = await gate
        .pass((signal) => files.stat(path, { signal }))
        .catch((error) => (hasCode(error, "not_found") ? undefined : Promise.reject(error)));
      if (existing && !(await mayReplace(path))) continue;
      await gate.pass((signal) => files.write(path, file, { signal, onProgress }));
    }
  }

  async function download({ name, path, size }: FileInfo): Promise<void> {
    const tooLarge = new Error(`${name} is over ${showBytes(DOWNLOAD_BYTES)}. Use sandplane cp to fetch it.`);
    if (size > DOWNLOAD_BYTES) throw tooLarge;
    const onProgress = begin(`Downloading ${name}`, size);
    const parts: Blob[] = [];
    let bytes = 0;
    const write = (chunk: Uint8Array): void => {
      bytes += chunk.length;
      if (bytes > DOWNLOAD_BYTES) throw tooLarge;
      parts.push(new Blob([chunk as Uint8Array<ArrayBuffer>]));
      onProgress(bytes);
    };
    await gate.pass((signal) => files.readStream(path, { signal }).pipeTo(new WritableStream({ write })));
    saveFile(name, parts);
  }

  const { what, bytes, size } = progress;
  const bar = isPending && (
    <div className="transfer">
      <span>
        <Text>{what}</Text>
      </span>
      <progress aria-label={what} value={bytes} max={size} />
      <span className="muted whole">{`${showBytes(bytes)} of ${showBytes(size)}`}</span>
      <button type="button" onClick={gate.cancel}>
        Cancel
      </button>
    </div>
  );
  return {
    upload: (folder, chosen) => mutate(() => upload(folder, chosen)),
    download: (file) => mutate(() => download(file)),
    isBusy: isPending,
    question,
    note: gate.note || bar || <ErrorNote error={error} />,
  };
}
