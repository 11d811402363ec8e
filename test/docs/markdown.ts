import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Slugger from "github-slugger";
import { marked } from "marked";
import { PACKAGE } from "../support/runner.ts";

export const PAGES = globSync(["README.md", "examples/README.md", "docs/*.md"], { cwd: PACKAGE }).sort();

/** Settings and output. A block in any other language is an example, so a new label hides nothing. */
const DATA = ["", "text", "json", "toml", "yaml", "ini", "caddyfile", "nginx"];

function flatten(tokens) {
  const all = [];
  marked.walkTokens(tokens, (token) => void all.push(token));
  return all;
}

const plainText = ({ tokens, text }) => tokens?.map(plainText).join("") ?? text;

export function readPage(page: string) {
  const tokens = flatten(marked.lexer(readFileSync(join(PACKAGE, page), "utf8")));
  const of = (...types: string[]) => tokens.filter(({ type }) => types.includes(type));
  const slugger = new Slugger();
  const blocks = of("code").map(({ lang = "", text }) => ({ lang, text }));
  return {
    blocks,
    examples: blocks.filter(({ lang }) => !DATA.includes(lang)),
    anchors: of("heading").map((heading) => slugger.slug(plainText(heading))),
    links: of("link", "image").map(({ href }) => href),
  };
}
