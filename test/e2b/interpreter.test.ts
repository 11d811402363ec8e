import { NotFoundError, Sandbox, TimeoutError } from "@e2b/code-interpreter";
import { afterAll, beforeAll, describe, test } from "vitest";
import { needKernels } from "../code/support.ts";
import { type E2bStack, startE2b } from "./support.ts";

needKernels();
let stack: E2bStack;
let sandbox: Sandbox;

beforeAll(async () => {
  stack = await startE2b();
  sandbox = await Sandbox.create(stack.options);
});
afterAll(() => stack?.stop());

describe.concurrent("E2B's code interpreter", () => {
  test("runs Python, with logs, errors, tables, JSON and plots", async ({ expect }) => {
    const lines: string[] = [];
    const first = await sandbox.runCode("import os; x = os.environ['A']; print('é\\u2028')", {
      envs: { A: "given" },
      onStdout: ({ line }) => lines.push(line),
    });
    expect([first.logs.stdout, lines, first.executionCount]).toEqual([["é\u2028\n"], ["é\u2028\n"], 1]);
    expect((await sandbox.runCode("x")).text).toBe("given");
    expect((await sandbox.runCode("y")).error).toMatchObject({ name: "NameError", value: "name 'y' is not defined" });
    expect((await sandbox.runCode("{'a': [1]}")).results[0].json).toEqual({ a: [1] });

    const frame = "import pandas as pd; pd.DataFrame({'a': [1, None], 'b': pd.to_datetime(['2020-01-02', None])})";
    const [table] = (await sandbox.runCode(frame)).results;
    expect(table.data).toEqual({ a: [1, null], b: ["2020-01-02 00:00:00", null] });
    expect(table.html).toContain("<table");
    const drawn = await sandbox.runCode("import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()");
    expect(drawn.error).toBeUndefined();
    const [plot] = drawn.results;
    expect(Buffer.from(plot.png, "base64").toString("latin1", 1, 4)).toBe("PNG");
    expect(plot.isMainResult).toBe(false);
  });

  test("runs JavaScript, and names the languages that it has", async ({ expect }) => {
    expect((await sandbox.runCode("await Promise.resolve(6 * 7)", { language: "js" })).text).toBe("42");
    await sandbox.files.write("beside.txt", "found");
    expect((await sandbox.runCode("require('fs').readFileSync('beside.txt', 'utf8')", { language: "js" })).text).toBe(
      "found",
    );
    await expect(sandbox.runCode("1", { language: "r" })).rejects.toThrow(/r is not supported: use python/);
  });

  test("creates, lists, restarts and removes contexts", async ({ expect }) => {
    const context = await sandbox.createCodeContext({ language: "bash", cwd: "/tmp" });
    const run = async (code) => (await sandbox.runCode(code, { context })).logs.stdout.join("");
    expect(await sandbox.listCodeContexts()).toContainEqual({ id: context.id, language: "bash", cwd: "/tmp" });
    expect(await run("x=1; pwd")).toBe("/tmp\n");
    await sandbox.restartCodeContext(context);
    expect(await run("echo x$x")).toBe("x\n");
    await sandbox.removeCodeContext(context);
    await expect(run("true")).rejects.toThrow(NotFoundError);
    await expect(sandbox.restartCodeContext(context)).rejects.toThrow(NotFoundError);
  });

  test("a timeout interrupts the code and keeps the state", async ({ expect }) => {
    const language = "bash";
    await expect(sandbox.runCode("x=kept; sleep 999", { language, timeoutMs: 1000 })).rejects.toThrow(TimeoutError);
    expect((await sandbox.runCode("echo $x", { language })).logs.stdout).toEqual(["kept\n"]);
  });

  test("code and context calls wake a sandbox that has auto-resume", async ({ expect }) => {
    const napper = await Sandbox.create({ ...stack.options, lifecycle: { onTimeout: "pause", autoResume: true } });
    const waking = (call) => napper.pause().then(call) as Promise<never>;
    const context = await waking(() => napper.createCodeContext({ language: "bash" }));
    await napper.runCode("x=kept", { context });
    expect(await waking(() => napper.runCode("echo $x", { context }))).toMatchObject({ logs: { stdout: ["kept\n"] } });
    expect(await waking(() => napper.listCodeContexts())).toContainEqual(context);
    await waking(() => napper.removeCodeContext(context));
    expect(await napper.listCodeContexts()).not.toContainEqual(context);
  });

  test("the traffic token cannot run code", async ({ expect }) => {
    for (const header of ["X-Access-Token", "E2B-Traffic-Access-Token"]) {
      const headers = { [header]: sandbox.trafficAccessToken, "E2b-Sandbox-Id": sandbox.sandboxId };
      const response = await fetch(`${stack.url}/execute`, { method: "POST", headers, body: '{"code":"1"}' });
      expect(response.status).toBe(401);
    }
  });

  test("a missing kernel is the run's error, and a killed sandbox a timeout", async ({ expect }) => {
    const bare = await Sandbox.create({ ...stack.options, envs: { PATH: "/home/user" } });
    expect((await bare.runCode("1")).error.value).toContain("python3-ipykernel");
    const hang = { language: "bash", onStdout: () => bare.kill() } as const;
    await bare.commands.run("/bin/ln -s /bin/bash bash");
    await expect(bare.runCode("echo in; /bin/sleep 99", hang)).rejects.toThrow(/sandbox was killed/);
    await expect(bare.runCode("1")).rejects.toThrow(TimeoutError);
  });
});
