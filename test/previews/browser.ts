import { execFileSync } from "node:child_process";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { NewPreview } from "../../protocol/api/previews.ts";
import { untilPrinted } from "../runner/observe.ts";
import type { Api } from "../support/api.ts";

const moduleSaying = (text) => `document.querySelector("h1").textContent = "${text}"; import.meta.hot.accept();`;

export function inBrowser(the) {
  let browser: Browser;
  let vite: ReturnType<Api["handle"]>;
  let viteLink: NewPreview;
  const write = (path, text) => the.api.ok("PUT", `${vite.path}/files?path=site/${path}`, Buffer.from(text));

  beforeAll(async () => {
    vite = await the.api.create(the.settings);
    await write("package.json", "{}");
    await write("index.html", '<h1></h1><script type="module" src="/main.js"></script>');
    await write("main.js", moduleSaying("one"));
    const server = await vite.start("/mnt/node/bin/node node_modules/vite/bin/vite.js site 2>&1");
    browser = await chromium.launch({
      executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
      args: ["--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND"],
    });
    await untilPrinted(the.api, server, "ready in");
    viteLink = await the.preview({ port: 5173 }, the.api, vite);
  });
  afterAll(async () => {
    await browser?.close();
    await vite?.delete();
  });

  test("Vite's dev server loads and hot-reloads, with no settings", async () => {
    const page = await browser.newPage();
    const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
    await page.goto(viteLink.url);
    await expect.poll(() => page.textContent("h1")).toBe("one");
    expect([page.url(), await page.evaluate("document.cookie")]).toEqual([viteLink.url.split("?")[0], ""]);
    await connected;
    await page.evaluate("window.sameLoad = true");
    await write("main.js", moduleSaying("two"));
    await expect.poll(() => page.textContent("h1")).toBe("two");
    expect(await page.evaluate("window.sameLoad")).toBe(true);
  });

  test("one sandbox's page can neither use another's preview nor set cookies for it", async () => {
    const [page, link] = [await browser.newPage(), await the.preview()];
    const { origin } = new URL(link.url);
    const opens = (url) =>
      new Promise((resolve) =>
        Object.assign(new WebSocket(url), { onopen: () => resolve(true), onerror: () => resolve(false) }),
      );
    await page.goto(link.url);
    expect(await page.evaluate(opens, `${origin.replace("http", "ws")}/socket`)).toBe(true);
    await page.goto(viteLink.url);
    expect(await page.evaluate(opens, `${origin.replace("http", "ws")}/socket`)).toBe(false);
    await page.evaluate('document.cookie = "tossed=1; domain=localhost"');
    const { headers } = await (await page.goto(origin)).json();
    expect(headers.cookie).toBeUndefined();
  });
}
