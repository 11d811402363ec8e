import { EDITED_FILE_BYTES, type FileEdit } from "../../../protocol/edit.ts";
import { SandplaneError } from "../../../protocol/errors.ts";

const BARE_LF = /(?<!\r)\n/g;

/** One character for each byte, so that what is not replaced stays as it is in any encoding. */
const asBytes = (text: string): string => Buffer.from(text).toString("latin1");
const withCrlf = (text: string): string => text.replace(BARE_LF, "\r\n");

export function tooLarge(path: string): SandplaneError {
  return new SandplaneError("too_large", `${path}: an edited file is limited to ${EDITED_FILE_BYTES} bytes`);
}

export function replaceIn(file: Buffer, edit: Omit<FileEdit, "changeId">): { bytes: Buffer; replaced: number } {
  const text = file.toString("latin1");
  const given = [asBytes(edit.oldText), asBytes(edit.newText)];
  // Whoever asks mostly writes LF, whatever the file has.
  const crlf = text.includes("\r\n") && (text.search(BARE_LF) < 0 || !text.includes(given[0] as string));
  const [before, after] = (crlf ? given.map(withCrlf) : given) as [string, string];
  const kept = text.split(before);
  const replaced = kept.length - 1;
  const refusal = (problem: string): Error =>
    new SandplaneError("conflict", `${edit.path}: oldText ${problem}`, { field: "oldText" });
  if (replaced === 0) throw refusal("is not in the file: read it again, and copy the text exactly");
  if (!edit.replaceAll && text.indexOf(before) !== text.lastIndexOf(before))
    throw refusal("is in the file more than once: give more of what is around it, or set replaceAll");
  if (text.length + replaced * (after.length - before.length) > EDITED_FILE_BYTES) throw tooLarge(edit.path);
  return { bytes: Buffer.from(kept.join(after), "latin1"), replaced };
}
