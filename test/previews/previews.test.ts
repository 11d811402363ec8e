import { describe } from "vitest";
import { access } from "./access.ts";
import { inBrowser } from "./browser.ts";
import { throughCli } from "./forward.ts";
import { useApp } from "./support.ts";
import { traffic } from "./traffic.ts";

const the = useApp();

describe("a preview", () => traffic(the));
describe("access", () => access(the));
describe("in Chromium", () => inBrowser(the));
describe("the CLI", () => throughCli(the));
