import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Header } from "tar";
import { onTestFinished } from "vitest";

export function sh(cwd, script) {
  return execFileSync("bash", ["-ec", script], { cwd, encoding: "utf8" });
}

/** A folder for one test, filled by a shell script. */
export function folderWith(script = "") {
  const folder = mkdtempSync(join(tmpdir(), "sandplane-client-"));
  onTestFinished(() => sh(folder, 'chmod -R u+rwX . && rm -r "$PWD"'));
  sh(folder, `umask 022; ${script}`);
  return folder;
}

/** Prints names, types, modes, link targets and contents, alike here and in a sandbox. */
export const DESCRIBE = `export LC_ALL=C; find . -mindepth 1 -printf '%p %y %m %l\\n' | sort
  find . -type f -print0 | sort -z | xargs -0r sha256sum`;

export const AWKWARD_TREE = `mkdir -p empty deep/er locked; echo hi > deep/er/file; : > nothing
  printf '#!/bin/sh\\n' > run.sh; chmod 755 run.sh; echo s > secret; chmod 600 secret; echo g > shared; chmod 666 shared
  ln -s deep/er relative; ln -s /no/such/place absolute; ln deep/er/file twin; chmod 700 empty
  echo a > 'späce & "q" %41?#.txt'; echo b > $'line\\nbreak'; echo c > ./-dash; echo d > deep/${"long".repeat(50)}
  printf '\\0\\5\\26\\7apple' > ._double; echo in > locked/in; chmod 555 locked; head -c 1500000 /dev/urandom > random`;

export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A tar of exactly these entries, however wrong they are. */
export function tarOf(entries) {
  const blocks = entries.flatMap(({ text = "", ...fields }) => {
    const header = new Header({ type: "File", mode: 0o644, size: text.length, ...fields });
    header.encode();
    return [header.block, Buffer.from(text), Buffer.alloc(-text.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}
