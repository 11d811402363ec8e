import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { PACKAGE } from "../support/runner.ts";
import { PAGES, readPage } from "./markdown.ts";

function resolves(page: string, link: string) {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(page), decodeURI(path)) : page;
  return existsSync(join(PACKAGE, target)) && (!anchor || readPage(target).anchors.includes(anchor));
}

test.for(PAGES)("%s has relative links that resolve, and JSON and TOML that parse", (page) => {
  const { links, blocks } = readPage(page);
  expect(links.filter((link) => !/^\w+:/.test(link) && !resolves(page, link))).toEqual([]);
  for (const { lang, text } of blocks) ({ json: JSON.parse, toml: parse })[lang]?.(text);
});

test("a missing page or heading does not resolve", () => {
  const links = ["sdk.md#errors-and-retries", "sdk.md#nothing", "nothing.md"];
  expect(links.map((link) => resolves("docs/api.md", link))).toEqual([true, false, false]);
});

test("the README links to every page", () => {
  const linked = ["README.md", ...readPage("README.md").links];
  expect(PAGES.filter((page) => !linked.includes(page))).toEqual([]);
});
