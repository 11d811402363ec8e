import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { afterAll, expect, test } from "vitest";
import { apiClient } from "../support/api.ts";
import { startDashboard } from "./support.ts";

const { stack, open, stop } = await startDashboard();
afterAll(stop);

const HOSTILE = `<img src=x onerror=alert(1)>&amp;\u202e"'`;
const AS_SHOWN = `<img src=x onerror=alert(1)>&amp;U+202E"'`;

const press = (within, name: string) => within.getByRole("button", { name, exact: true }).click();
const rowOf = (page: Page, hasText: string) => page.getByRole("row").filter({ hasText });
const menuOf = (page: Page) => page.getByRole("navigation", { name: "Main" });
const go = (page: Page, name: string) => menuOf(page).getByRole("link", { name }).click();

/** Opens a button's dialog, fills it and submits it. */
async function submit(page: Page, within, button: string, fields = {}) {
  await press(within, button);
  const dialog = page.locator("dialog").last();
  for (const [name, value] of Object.entries<string>(fields)) await dialog.locator(`[name=${name}]`).fill(value);
  await dialog.locator("[type=submit]").click();
  return dialog;
}

test("a link signs in once, and leaves its code in neither the address nor the history", async () => {
  const { code } = await stack.admin.ok("POST", "/v1/sign-ins", { name: "by link" });
  const page = await open(`/sign-in/${code}`, { token: null });
  await page.getByRole("heading", { name: "Get started" }).waitFor();
  expect(await page.evaluate("navigation.entries().map(({ url }) => url)")).toEqual([`${stack.url}/#/`]);
  await page.reload();
  await page.getByRole("region", { name: "Signed in as" }).getByText("by link").waitFor();

  await press(page, "Sign out");
  expect(await page.evaluate("sessionStorage.length + localStorage.length")).toBe(0);
  await page.goto(`${stack.url}/#/sign-in/${code}`);
  expect(await page.getByRole("alert").textContent()).toContain("link was used");
  await page.getByLabel("Token").fill("wrong");
  await press(page, "Sign in");
  await page.getByRole("alert").filter({ hasNotText: "link was used" }).waitFor();
  expect(await menuOf(page).count()).toBe(0);

  await page.getByRole("link", { name: "API reference" }).click();
  await page.getByText("/v1/sandboxes").first().waitFor({ state: "attached" });
});

test("a request appears live, shows what would run, and runs once approved", async () => {
  const page = await open("/approvals");
  await page.getByText("Nothing is waiting").waitFor();
  const { path } = await stack.api.create({ tier: "read_only" });
  const ask = (command: string) => stack.api.send("POST", `${path}/execs`, { command, env: { NOTE: HOSTILE } });
  const command = "echo '<b>safe</b>' #\x1b[2K\r\u200b\necho hidden";
  await ask(command);
  const request = page.getByRole("region", { name: "exec.start" });
  await request.waitFor();
  await ask("echo second");
  await menuOf(page).getByText("2 waiting").waitFor();
  expect(await request.locator("pre").allTextContents()).toEqual(
    expect.arrayContaining(["echo '<b>safe</b>' #ESC[2K\\rU+200B\\n\necho hidden", AS_SHOWN]),
  );

  await press(request, "Approve");
  await menuOf(page).getByText("1 waiting").waitFor();
  // The next request does not slide under the pointer.
  expect(await request.getByRole("button").count()).toBe(0);
  expect((await ask(command)).body.stdout).toBe("<b>safe</b>\nhidden\n");
  await press(page, "Next request");
  await press(request, "Deny");
  await rowOf(page, "denied").waitFor();
  expect((await ask("echo second")).status).toBe(403);

  await go(page, "Overview");
  await page.getByRole("region", { name: "Execs" }).getByText("1 ended in the last hour").waitFor();
  await press(page, "Month");
  await page.getByText("1 ended in the last month").waitFor();
  expect(await page.locator(".chart canvas").count()).toBe(3);
});

test("a token made here gets a menu that fits it, and revoking it signs its holder out", async () => {
  const page = await open("/tokens");
  const dialog = await submit(page, page, "Create token", { name: HOSTILE });
  const token = `${await dialog.locator("pre").textContent()}`;
  await press(dialog, "Done");
  const holder = await open("/secrets", { token });
  await holder.getByText("no such page for this token").waitFor();
  const links = await menuOf(holder).getByRole("link").allInnerTexts();
  expect(links).toEqual(["Overview", "Sandboxes", "Runners", "Profiles", "API"]);
  await holder.getByText(AS_SHOWN).waitFor();

  await submit(page, rowOf(page, AS_SHOWN), "Revoke");
  await rowOf(page, AS_SHOWN).getByText("revoked").waitFor();
  await holder.getByRole("heading", { name: "Sign in" }).waitFor();
  expect((await apiClient(stack.url, token).send("GET", "/v1/self")).status).toBe(401);
});

test("runners, tenants, profiles and secrets are managed, and the audit log tells of it", async () => {
  const page = await open("/runners");
  await press(rowOf(page, "runner-0"), "Drain");
  await rowOf(page, "runner-0").getByText("draining").waitFor();
  await press(rowOf(page, "runner-0"), "Manage");
  const rotation = await submit(page, page, "Rotate credential");
  await press(rotation, "Done");
  await submit(page, page, "Revoke");
  await page.getByText("Waiting for it to connect").waitFor();
  await press(page, "Done");
  await press(page, "Close");
  const revoked = { state: "revoked", rotatedAt: expect.any(String) };
  expect(await stack.admin.ok("GET", `/v1/runners/${stack.runner.id}`)).toMatchObject(revoked);
  const dialog = await submit(page, page, "Add a runner", { name: HOSTILE, labels: "region=eu" });
  expect(await dialog.locator("pre").textContent()).toMatch(/^SANDPLANE_TOKEN=\w+ .*sandplane runner --url http/s);
  await press(dialog, "Done");
  await press(rowOf(page, AS_SHOWN), "Manage");
  await submit(page, page, "Remove");
  await rowOf(page, AS_SHOWN).waitFor({ state: "detached" });

  await go(page, "Tenants");
  await submit(page, page, "Create tenant", { name: HOSTILE, execs: "3" });
  await submit(page, rowOf(page, AS_SHOWN), "Set quota", { sandboxes: "7", execs: "" });
  await rowOf(page, AS_SHOWN).filter({ hasText: "0 of 7", hasNotText: "Execs at once" }).waitFor();

  await go(page, "Profiles");
  await submit(page, page, "Store profile", { name: "reviewer", rules: JSON.stringify({ description: HOSTILE }) });
  await submit(page, rowOf(page, AS_SHOWN), "Edit", { rules: "{" });
  await page.getByText("the rules are not JSON").waitFor();
  await page.keyboard.press("Escape");
  await submit(page, rowOf(page, AS_SHOWN), "Edit");
  await page.locator("dialog").waitFor({ state: "detached" });

  await go(page, "Secrets");
  await submit(page, page, "Store secret", { name: "API_KEY", value: "hunter2", hosts: "api.example.com" });
  await rowOf(page, "API_KEY").getByText("api.example.com").waitFor();
  expect(await page.content()).not.toContain("hunter2");

  const logged = async () => (await stack.admin.ok("GET", "/v1/audit?action=profile.put&outcome=ok")).items.length;
  await expect.poll(logged).toBe(2);
  await go(page, "Audit");
  await page.getByLabel("Action", { exact: true }).fill("profile.put");
  await press(page, "Filter");
  await expect.poll(() => page.locator("tbody code.gist").allTextContents()).toEqual(["reviewer", "reviewer"]);
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export")]);
  const lines = readFileSync(await download.path(), "utf8")
    .trim()
    .split("\n");
  expect(lines.map((line) => JSON.parse(line).target)).toEqual(["reviewer", "reviewer"]);
});

test("it works by keyboard, fits a phone, and outlives a view that fails to load", async () => {
  const page = await open("/", { viewport: { width: 390, height: 800 } });
  const focused = () => page.evaluate("document.activeElement.tagName");
  await page.reload();
  await menuOf(page).waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(await focused()).toBe("MAIN");

  for (const name of ["Approvals", "Runners", "Tokens", "Tenants", "Profiles", "Secrets", "Audit", "Overview"]) {
    await menuOf(page).getByRole("link", { name }).press("Enter");
    await page.getByRole("heading", { name, level: 1 }).waitFor();
    await page.locator(".table, .empty").first().waitFor();
    expect([name, await focused(), await page.evaluate("document.documentElement.scrollWidth")]).toEqual([
      name,
      "MAIN",
      390,
    ]);
  }

  await page.route("**/assets/*.js", (route) => route.abort());
  await go(page, "API");
  await page.getByText("This page could not be shown").waitFor();
  await go(page, "Tokens");
  await page.getByRole("table", { name: "Tokens" }).waitFor();
});
