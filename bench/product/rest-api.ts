import type { Page } from "../../protocol/api/common.ts";
import type { Exec } from "../../protocol/api/execs.ts";
import type { Sandbox } from "../../protocol/api/sandboxes.ts";
import { DEFAULT_BACKEND } from "../backends.ts";
import type { Contender } from "../contender.ts";
import { defer } from "../harness/cleanup.ts";
import { Http } from "../harness/http.ts";
import type { Variant } from "./launch.ts";

export const SANDBOXES = "/v1/sandboxes";

export function fileUrl(sandbox: string, name: string): string {
  return `${SANDBOXES}/${sandbox}/files?path=${name}`;
}

export function connect(url: string, token: string): Http {
  const { hostname, port } = new URL(url);
  return new Http({ host: hostname, port, token });
}

function exitCodeOf({ end }: Exec): number | null {
  return end?.reason === "exited" ? end.exitCode : null;
}

/** Drives the product by plain REST, with the default profile. */
export function productContender(name: string, pid: number, http: Http, { backend, engine }: Variant): Contender {
  const settings = { isolation: backend, ...(backend === "host" && { network: "on", tier: "full_access" }) };

  async function remove(sandbox: string): Promise<void> {
    await http.send("DELETE", `${SANDBOXES}/${sandbox}`);
  }

  // A runner leaves its guests running when it exits, so an interrupted row's sandboxes must go first.
  defer(async () => {
    for (;;) {
      const { items } = await http.json<Page<Sandbox>>("GET", SANDBOXES);
      if (items.length === 0) return;
      await Promise.all(items.map(({ id }) => remove(id)));
    }
  });

  return {
    name: backend === DEFAULT_BACKEND ? name : `${name} on ${backend}`,
    kind: "product",
    pid,
    sandboxesPid: engine?.pid ?? pid,
    settings,
    http,
    async create() {
      return (await http.json<Sandbox>("POST", SANDBOXES, settings)).id;
    },
    async exec(sandbox, argv) {
      const exec = await http.json<Exec>("POST", `${SANDBOXES}/${sandbox}/execs`, { argv });
      return { exitCode: exitCodeOf(exec), stdoutBytes: Buffer.byteLength(exec.stdout) };
    },
    async stream(sandbox, argv) {
      const execs = `${SANDBOXES}/${sandbox}/execs`;
      const { id } = await http.json<Pick<Exec, "id">>("POST", execs, { argv, wait: false });
      const stdoutBytes = await http.countBytes(`${execs}/${id}/stdout?follow=true`);
      return { exitCode: exitCodeOf(await http.json<Exec>("GET", `${execs}/${id}?wait=true`)), stdoutBytes };
    },
    async writeFile(sandbox, file, bytes) {
      await http.send("PUT", fileUrl(sandbox, file), bytes);
    },
    readFile: (sandbox, file) => http.bytes(fileUrl(sandbox, file)),
    remove,
  };
}
