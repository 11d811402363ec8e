import type { BrowserContextOptions, Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { launchChromium } from "../support/chromium.ts";
import { type StackOptions, startStack } from "../support/stack.ts";

export interface OpenOptions extends BrowserContextOptions {
  /** The admin's, unless this is another or null for none. */
  token?: string | null;
}

export async function signIn(page: Page, token: string) {
  await page.getByLabel("Token").fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByRole("navigation", { name: "Main" }).waitFor();
}

/** One stack and one browser, for all of a file's tests. */
export async function startDashboard(options?: StackOptions) {
  const [stack, browser] = await Promise.all([startStack(options), launchChromium()]);

  /** A page of its own at a view. The test fails if it breaks the policy, throws, or asks another origin for anything. */
  const open = async (view = "/", { token = stack.adminToken, ...looks }: OpenOptions = {}) => {
    const context = await browser.newContext(looks);
    const problems: string[] = [];
    onTestFinished(async () => {
      await context.close();
      expect(problems).toEqual([]);
    });
    context.setDefaultTimeout(30_000);
    context.on("weberror", (thrown) => problems.push(`${thrown.error().stack}`));
    context.on("request", (request) => {
      if (new URL(request.url()).origin !== stack.url) problems.push(`a request for ${request.url()}`);
    });
    await context.exposeFunction("violated", (what: string) => problems.push(what));
    await context.addInitScript(
      `addEventListener("securitypolicyviolation", (e) => violated([e.violatedDirective, e.blockedURI, e.sourceFile].join(" ")))`,
    );

    const page = await context.newPage();
    await page.goto(`${stack.url}/#${token ? "/" : view}`);
    if (!token) return page;
    await signIn(page, token);
    await page.goto(`${stack.url}/#${view}`);
    return page;
  };

  const stop = async () => {
    await browser.close();
    await stack.stop();
  };
  return { stack, browser, open, stop };
}

export type Dashboard = Awaited<ReturnType<typeof startDashboard>>;
