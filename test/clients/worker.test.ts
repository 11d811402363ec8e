import { build } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { EXITED_0, useStack } from "./fixture.ts";

const the = useStack();

const WORKER = `
import { Sandplane } from "sandplane";

export default {
  async fetch(request) {
    const plane = new Sandplane(await request.json());
    await using sandbox = await plane.sandboxes.create();
    const exec = await sandbox.start("tr a-z A-Z; seq 100000 >&2", { openStdin: true });
    await exec.write("from a worker");
    await exec.closeStdin();
    let stderrBytes = 0;
    let end;
    for await (const event of exec) {
      if (event.type === "stderr") stderrBytes += event.bytes.length;
      if (event.type === "end") end = event.exec.end;
    }
    await sandbox.files.write("in/file", new Blob([new Uint8Array(9e6), "tail"]));
    await sandbox.files.writeArchive("out", sandbox.files.readArchive("in"));
    const tail = await sandbox.files.readText("out/file", { offset: 9e6 });
    return Response.json({ id: sandbox.id, stdout: await new Response(exec.stdout()).text(), stderrBytes, end, tail });
  },
};`;

function bundle() {
  const stdin = { contents: WORKER, resolveDir: import.meta.dirname };
  return build({
    stdin,
    bundle: true,
    format: "esm",
    platform: "browser",
    target: "es2022",
    write: false,
    metafile: true,
  });
}

test("the bundled SDK holds no schema library and none of the server", async () => {
  const inputs = Object.keys((await bundle()).metafile.inputs);
  const expected = /^(<stdin>|client\/sdk\/|protocol\/[\w-]+\.ts|node_modules\/eventsource-parser\/)/;
  expect(inputs.filter((path) => !expected.test(path))).toEqual([]);
});

test("the SDK runs in a Worker without Node compatibility, and resumes a cut stream there", async () => {
  const script = (await bundle()).outputFiles[0].text;
  const worker = new Miniflare(
    convertV4MiniflareOptions({ modules: true, script, compatibilityDate: "2025-01-01", cf: false }),
  );
  onTestFinished(() => worker.dispose());
  const { proxy } = await the.proxied();
  proxy.rules.push({ request: /events/, after: 400_000, times: 1 });

  const body = JSON.stringify({ url: proxy.url, token: the.stack.token });
  const answer = await (await worker.dispatchFetch(await worker.ready, { method: "POST", body })).json();
  expect(answer).toMatchObject({ stdout: "FROM A WORKER", stderrBytes: 588_895, end: EXITED_0, tail: "tail" });
  expect(proxy.cuts).toBe(1);
  expect((await the.plane.sandboxes.get(answer.id)).info.state).toBe("deleted");
});
