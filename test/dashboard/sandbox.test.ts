import { exec } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type SandboxHandle, Sandplane } from "../../client/sdk/index.ts";
import { needPrograms } from "../support/programs.ts";
import { type Dashboard, startDashboard } from "./support.ts";

const HTML = '<img src=x onerror="alert(1)"><b>bold';

let dashboard: Dashboard;
let plane: Sandplane;
let shared: SandboxHandle;

beforeAll(async () => {
  dashboard = await startDashboard({ previewDomain: "localhost" });
  plane = new Sandplane(dashboard.stack);
  shared = await plane.sandboxes.create({ name: "shared" });
});
afterAll(() => dashboard?.stop());

const open = (view: string) => dashboard.open(view, { token: dashboard.stack.token });
const press = (within: Page | Locator, name: string) => within.getByRole("button", { name, exact: true }).click();
const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).click();
const shows = (locator: Locator, text: string) => expect.poll(() => locator.textContent()).toContain(text);
const namesOn = (page: Page) => page.locator("tbody td:first-child").allTextContents();
const markup = (page: Page) => page.locator("main img, main b").count();
const runningIn = async (sandbox: SandboxHandle) => (await sandbox.execs.list().all()).filter(({ end }) => !end).length;

async function confirm(within: Page | Locator, label: string, fields: Record<string, string> = {}) {
  await press(within, label);
  const dialog = within.getByRole("dialog");
  for (const [name, value] of Object.entries(fields)) await dialog.getByLabel(name).fill(value);
  await press(dialog, label);
  return dialog;
}

async function run(page: Page, command: string) {
  await page.getByLabel("Command").fill(command);
  await page.keyboard.press("Enter");
}

async function upload(page: Page, name: string, buffer: Buffer) {
  const chooser = page.waitForEvent("filechooser");
  await press(page, "Upload");
  await (await chooser).setFiles({ name, buffer, mimeType: "text/html" });
}

test("a sandbox is created, paused, forked, found by filters in the address, and deleted", async () => {
  const page = await open("/sandboxes");
  await press(page, "Create sandbox");
  await page.getByRole("dialog").getByLabel("Name").fill(HTML);
  await page.getByLabel("Network").selectOption("allow");
  await page.getByLabel(/^Hosts/).fill("not/a/host");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "must be a host");
  await page.getByLabel(/^Hosts/).fill("a.test, *.b.test");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: HTML }).waitFor();
  await press(page, "Pause");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  const made = await plane.sandboxes.list({ name: HTML }).first();
  expect(made.info).toMatchObject({ state: "paused", network: { allow: ["a.test", "*.b.test"] } });
  await made.update({ labels: { team: HTML } });

  await follow(page, "Sandboxes");
  const names = () => namesOn(page);
  await expect.poll(names).toEqual([HTML, "shared"]);
  await page.getByLabel("State").selectOption("running");
  await expect.poll(names).toEqual(["shared"]);
  await page.getByLabel("Label").fill(`team=${HTML}`);
  await page.keyboard.press("Enter");
  await page.getByText("No sandbox matches").waitFor();
  await page.getByLabel("State").selectOption("paused");
  await page.reload();
  await expect.poll(names).toEqual([HTML]);
  expect(await markup(page)).toBe(0);

  await follow(page, HTML);
  await press(page, "Resume");
  expect(new URL(page.url()).search).toBe("");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  const snapshot = await confirm(page, "Snapshot");
  await shows(snapshot, "--snapshot");
  expect(await snapshot.textContent()).toContain((await plane.snapshots.list().first()).id);
  await press(snapshot, "Done");
  await confirm(page, "Fork", { Name: "twin\u202e" });
  await page.getByRole("heading", { name: "twinU+202E" }).waitFor();
  await follow(page, "Details");
  await follow(page, made.id);
  await page.getByRole("heading", { name: HTML }).waitFor();
  await follow(page, "Files");
  await page.getByText("This folder is empty").waitFor();
  await confirm(page, "Stop");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  expect((await made.refresh()).state).toBe("stopped");
  await confirm(page, "Delete");
  await expect.poll(names).toEqual(["twinU+202E", "shared"]);
});

test("output is followed as it comes, stays text, is bounded, and its exec can be killed", async () => {
  const page = await open(`/sandboxes/${shared.id}`);
  const log = page.getByRole("log");
  const wait = "until [ -e /tmp/go ]; do sleep 0.05; done";
  await run(page, `printf '${HTML}\\033[2J\\r\\342\\200\\256' >&2; ${wait}; seq 300000; sleep 600`);
  await shows(log, `${HTML}ESC[2J\\rU+202E`);
  expect(await markup(page)).toBe(0);

  await shared.files.write("/tmp/go", "");
  await shows(log, "299999\n300000\n");
  expect((await log.textContent()).length).toBeLessThanOrEqual(65_536);
  await page.getByText("Only the end is shown").waitFor();
  await press(page, "Kill");
  await shows(page.getByRole("table", { name: "Execs" }), "killed");
  await page.reload();
  await shows(log, "299999\n300000\n");

  await follow(page, "Metrics");
  await shows(page.getByRole("region", { name: "Memory" }), "of 512 MiB");
});

test("the terminal takes keys, resizes, has colour but no side effects, and ends when it is left", async () => {
  const page = await open(`/sandboxes/${shared.id}/terminal`);
  const screen = page.locator(".xterm-rows");
  const connected = () => page.getByText("connected", { exact: true }).waitFor();
  const type = async (line: string) => {
    await page.keyboard.insertText(line);
    await page.keyboard.press("Enter");
  };
  await connected();
  const title = await page.title();
  await page.keyboard.type("echo $((6*7))\n");
  await shows(screen, "42");

  const commands = "\\033]0;title\\007\\033]52;c;aGk=\\007\\033]8;;http://a.test\\007link\\033]8;;\\007";
  await type(`clear; printf '${commands} \\033[38;2;1;200;3mtrue%s\\033[0m \\033[31mred%s\\033[0m ${HTML}\\n' A B`);
  await shows(screen, `link trueA redB ${HTML}`);
  const colourOf = (text: string) => screen.getByText(text).evaluate((span) => globalThis.getComputedStyle(span).color);
  await expect
    .poll(() => Promise.all([colourOf("trueA"), colourOf("redB")]))
    .toEqual(["rgb(1, 200, 3)", "rgb(255, 143, 133)"]);
  expect([await page.title(), await markup(page), await screen.locator("[class*=underline]").count()]).toEqual([
    title,
    0,
    0,
  ]);

  const rows = () => screen.locator("> div").count();
  const before = await rows();
  await page.setViewportSize({ width: 900, height: 1000 });
  await expect.poll(rows).toBeGreaterThan(before);
  await type('echo "size $(stty size)"');
  await shows(screen, `size ${await rows()} `);

  await page.keyboard.press("Control+]");
  expect(await page.locator(":focus").textContent()).toBe("New shell");
  expect(await runningIn(shared)).toBe(1);
  await follow(page, "Details");
  await expect.poll(() => runningIn(shared)).toBe(0);

  await follow(page, "Terminal");
  await connected();
  await type("echo $((7*8))");
  await shows(screen, "56");
  await page.goto("about:blank");
  await expect.poll(() => runningIn(shared)).toBe(0);
});

test("files go up in parts, come down the same, are shown as bounded text, and are deleted", async () => {
  const page = await open(`/sandboxes/${shared.id}/files`);
  const folder = "a %2F?#& b";
  await confirm(page, "New folder", { Name: folder });
  await follow(page, folder);
  await page.getByText("This folder is empty").waitFor();
  const bytes = randomBytes(9_000_000);
  await upload(page, HTML, bytes);
  const row = page.getByRole("row").filter({ hasText: HTML });
  const downloading = page.waitForEvent("download");
  await press(row, "Download");
  expect(readFileSync(await (await downloading).path()).equals(bytes)).toBe(true);
  await follow(page, HTML);
  await page.getByText("It is not text").waitFor();

  for (const [answer, size] of Object.entries({ Skip: bytes.length, Replace: 3 })) {
    await upload(page, HTML, Buffer.from("new"));
    await press(page.getByRole("dialog"), answer);
    await page.getByRole("progressbar").waitFor({ state: "detached" });
    expect((await shared.files.stat(`${folder}/${HTML}`)).size).toBe(size);
  }

  await shared.files.write(`${folder}/\x1b[31m\n.txt`, `${HTML}\x1b[0m\n${"line\n".repeat(50_000)}`);
  await page.reload();
  await page.getByRole("link", { name: /ESC.*\[31m.*\\n.*\.txt/ }).click();
  const text = page.getByRole("region", { name: "File" }).locator("pre");
  await shows(text, `${HTML}ESC[0m\nline\n`);
  expect((await text.textContent()).length).toBeLessThan(66_000);
  expect(await markup(page)).toBe(0);

  await confirm(row, "Delete");
  await row.waitFor({ state: "detached" });
  expect(await shared.files.list(folder).all()).toHaveLength(1);

  await follow(page, "Previews");
  const dialog = await confirm(page, "Create preview", { Port: "3000" });
  expect(await dialog.getByRole("link").getAttribute("href")).toMatch(/^http:\/\/3000-.*sandplane_preview=/);
  await press(dialog, "Done");
  await confirm(page, "Revoke");
  await page.getByText("No previews").waitFor();
});

test("a gated sandbox shows the approval that it waits for, and goes on only once that is given", async () => {
  const gated = await plane.sandboxes.create({ tier: "read_only" });
  const { approvals } = new Sandplane({ url: dashboard.stack.url, token: dashboard.stack.adminToken });
  const page = await open(`/sandboxes/${gated.id}`);
  const decide = async (decision: "approve" | "deny") =>
    approvals.decide(await page.locator(".waiting code").textContent(), decision);

  await run(page, "echo never");
  await decide("deny");
  await shows(page.getByRole("alert"), "was denied");
  await run(page, "echo $((6*7))");
  await decide("approve");
  await shows(page.getByRole("log"), "42");
  expect(await gated.execs.list().all()).toHaveLength(1);

  await follow(page, "Files");
  await upload(page, "small.txt", Buffer.from("hello"));
  await decide("approve");
  await page.getByRole("link", { name: "small.txt" }).waitFor();
  expect(await gated.files.readText("small.txt")).toBe("hello");
  await follow(page, "Terminal");
  await page.getByText("This sandbox has no terminal").waitFor();
});

test("the API reference needs no token, has every route, links to each, and its curl works", async () => {
  const { url, token } = dashboard.stack;
  const page = await dashboard.open("/reference", { token: null });
  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  const routes = page.getByRole("article");
  await expect.poll(() => routes.count()).toBe(Object.values(paths).flatMap(Object.keys).length);
  // Each one is opened, so that a schema that cannot be drawn fails here.
  const examples = await routes.evaluateAll(async (all) => {
    const found = [];
    for (const route of all) {
      route.querySelector("a").click();
      await Promise.resolve();
      found.push(route.querySelector("pre")?.textContent);
    }
    return found;
  });
  expect(examples.filter((example) => !example?.startsWith("curl "))).toEqual([]);

  await page.getByLabel("Search routes").fill("post EXECS");
  await page.getByRole("article", { name: "GET /v1/sandboxes", exact: true }).waitFor({ state: "detached" });
  const route = page.getByRole("article", { name: "POST /v1/sandboxes/{id}/execs", exact: true });
  await route.getByRole("link").press("Enter");
  await page.reload();
  await shows(route, "Needs the exec scope.");
  await shows(route, "Run by bash, else sh.");

  needPrograms({ curl: "curl" });
  const env = { PATH: process.env.PATH, SANDPLANE_TOKEN: token, ID: shared.id };
  const { stdout } = await promisify(exec)(await route.locator("pre").textContent(), { env });
  expect(JSON.parse(stdout).stdout).toBe("hello\n");
});

test("10,000 sandboxes are listed a page at a time", async () => {
  const db = await dashboard.stack.miniflare.getD1Database("DB");
  const own = { id: "printf('sbz%05d', n)", name: "'copy-' || n", idempotency_key: "null", state: "'stopped'" };
  const { results } = await db.prepare("pragma table_info(sandboxes)").all();
  const columns = results.map(({ name }) => own[name] ?? `"${name}"`).join();
  const numbers = "with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 10000)";
  await db
    .prepare(`${numbers} insert into sandboxes select ${columns} from sandboxes, numbers where id = ?`)
    .bind(shared.id)
    .run();

  const page = await open("/sandboxes");
  const fiftyFrom = (first: number) => Array.from({ length: 50 }, (_, at) => `copy-${first - at}`);
  await expect.poll(() => namesOn(page)).toEqual(fiftyFrom(10_000));
  await press(page, "Next");
  await expect.poll(() => namesOn(page)).toEqual(fiftyFrom(9950));
  await page.getByLabel("Exact name").fill("copy-7");
  await page.keyboard.press("Enter");
  await expect.poll(() => namesOn(page)).toEqual(["copy-7"]);
});
