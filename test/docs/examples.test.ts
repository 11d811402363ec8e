import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { needKernels } from "../code/support.ts";
import { installed } from "../install/installed.ts";
import { NO_WORLD } from "../support/netns.ts";
import { needPrograms } from "../support/programs.ts";
import { PACKAGE } from "../support/runner.ts";
import { commandChecker } from "./commands.ts";
import { type Machine, makeProject, type Project, startMachine } from "./machine.ts";
import { PAGES, readPage } from "./markdown.ts";
import { OPERATORS } from "./operators.ts";
import { isShell, planned } from "./plan.ts";
import { startServices } from "./services.ts";
import { USERS } from "./users.ts";

const STEPS = { ...USERS, ...OPERATORS };
const WITH_EXAMPLES = PAGES.filter((page) => page in STEPS || readPage(page).examples.length > 0);
const nameOf = (page: string) => page.toLowerCase().replace(/\W/g, "-");
const fileOf = (page: string, index: number) => join(project.folder, `${nameOf(page)}-${index + 1}.ts`);

let project: Project;

beforeAll(async () => {
  project = makeProject(await installed());
  cpSync(join(PACKAGE, "examples"), join(project.folder, "examples"), { recursive: true });
  return project.remove;
}, 300_000);

describe("whether or not it can run", () => {
  let unknownIn: ReturnType<typeof commandChecker>;
  beforeAll(() => {
    unknownIn = commandChecker(project);
  });

  test.for(WITH_EXAMPLES)("each example of %s has a step, and its shell is sound", async (page) => {
    for (const { text, cannot } of planned(page, STEPS[page]).filter(isShell)) {
      expect(spawnSync("bash", ["-n"], { input: text, encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
      if (cannot) expect(await unknownIn(text)).toEqual([]);
    }
  });

  test("a command or flag that does not exist is noticed, and so is an example with no step", async () => {
    const script = "A=$(B=1 npx sandplane runners make x)\nsandplane run --image a \\\n --imag b -- ls --all # --no";
    expect(await unknownIn(script)).toEqual(["runners make", "run --imag"]);
    expect(() => planned("README.md", STEPS["README.md"].slice(0, -1))).toThrow("needs a step");
  });

  test("the TypeScript of the docs and of examples/ fits the installed types", () => {
    for (const page of WITH_EXAMPLES) {
      for (const [index, step] of planned(page, STEPS[page]).entries()) {
        if (!isShell(step)) writeFileSync(fileOf(page, index), step.source);
      }
    }
    const compilerOptions = {
      strict: true,
      noEmit: true,
      skipLibCheck: true,
      module: "nodenext",
      lib: ["esnext"],
      types: ["node"],
    };
    const include = ["*.ts", "examples/**/*.ts"];
    writeFileSync(join(project.folder, "tsconfig.json"), JSON.stringify({ compilerOptions, include }));
    const checked = spawnSync(join(PACKAGE, "node_modules/.bin/tsc"), { cwd: project.folder, encoding: "utf8" });
    expect(checked).toMatchObject({ status: 0, stdout: "" });
  });
});

describe(`against the installed package${NO_WORLD ? ` (skipped: ${NO_WORLD})` : ""}`, { skip: !!NO_WORLD }, () => {
  let machine: Machine;
  let services: Awaited<ReturnType<typeof startServices>>;
  let tenants = 0;

  beforeAll(async () => {
    needKernels();
    needPrograms({ curl: "curl", htop: "htop", jq: "jq" });
    const up = planned("README.md", STEPS["README.md"]).find(({ isUp }) => isUp);
    machine = await startMachine(project, up.text);
    services = await startServices(machine.world, project.folder);
  }, 300_000);

  afterAll(async () => {
    services?.stop();
    await machine?.stop();
  });

  async function runPage(page: string, { expect, onTestFinished }) {
    const name = `${nameOf(page)}-${++tenants}`;
    // The examples' own page speaks of the project's root.
    const cwd = page.startsWith("examples/") ? project.folder : join(project.folder, name);
    mkdirSync(cwd, { recursive: true });
    const env = { ...services.env, ...(await machine.addTenant(name)) };
    for (const [index, step] of planned(page, STEPS[page]).entries()) {
      if (step.cannot) continue;
      expect(step.source, "it would touch the real host's folders").not.toMatch(/[ =>]\/(etc|opt|srv|var)\//);
      if (step.isUp) {
        await expect.poll(() => machine.plane.stdout).toMatch(step.prints);
      } else if (step.serves) {
        const job = machine.start(step.source, cwd, env);
        onTestFinished(job.stop);
        const printed = await machine.run(step.after, cwd, env).catch((error) => error.message + job.log);
        expect(job.stdout + printed).toMatch(step.prints);
      } else {
        if (!isShell(step)) writeFileSync(fileOf(page, index), step.source);
        const script = isShell(step) ? step.source : `node ${fileOf(page, index)}`;
        expect(await machine.run(script, cwd, env), step.text).toMatch(step.prints);
      }
    }
  }

  const runnable = (steps) => Object.keys(steps).filter((page) => steps[page].some(({ cannot }) => !cannot));
  test.concurrent.for(runnable(USERS))("the examples of %s run", runPage);
  // These add, drain and remove runners, which the others would notice.
  test.for(runnable(OPERATORS))("the examples of %s run", runPage);
});
