import { join } from "node:path";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { PACKAGE } from "../support/runner.ts";
import { startStack } from "../support/stack.ts";

/** Runs in the page, so it can use nothing from this file. */
async function inPage(token: string) {
  const plane = new globalThis.sdk.Sandplane({ url: location.origin, token });
  const sandbox = await plane.sandboxes.create();
  const textOf = async (events) => {
    const parts = [];
    for await (const event of events) if (event.type === "stdout") parts.push(event.bytes);
    return new Blob(parts).text();
  };

  await sandbox.files.write("large", new Blob([new Uint8Array(9_000_000).fill(97)]));
  const waited = await sandbox.exec("wc -c <large");
  const read = await sandbox.files.read("large");
  const streamed = await textOf(await sandbox.start("echo é; sleep 0.1; echo two"));

  const attachment = (
    await sandbox.start("read line; stty size; echo got $line", { pty: { cols: 90, rows: 30 } })
  ).attach();
  await attachment.write("typed\n");
  const terminal = await textOf(attachment);

  await sandbox.delete();
  const refusal = await sandbox.exec("true").catch(({ code }) => code);
  return { waited: waited.stdout, read: read.length, streamed, terminal, refusal };
}

test("the SDK runs commands, moves files and attaches in a real browser", async () => {
  const stack = await startStack();
  onTestFinished(stack.stop);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const entryPoints = [join(PACKAGE, "client/sdk/index.ts")];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, globalName: "sdk" });

  const page = await browser.newPage();
  // The API sends no CORS headers, so the page must be on its origin.
  await page.goto(`${stack.url}/openapi.json`);
  await page.addScriptTag({ content: outputFiles[0].text });
  expect(await page.evaluate(inPage, stack.token)).toEqual({
    waited: "9000000\n",
    read: 9_000_000,
    streamed: "é\ntwo\n",
    terminal: "typed\r\n30 90\r\ngot typed\r\n",
    refusal: "not_found",
  });
});
