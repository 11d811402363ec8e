// Evaluates as a browser's console does. It takes requests on descriptor 3, and writes records (see ../records.ts).
(() => {
  const { writeSync } = require("node:fs");
  const { Session } = require("node:inspector");
  const modules = require("node:module");
  const { inspect } = require("node:util");
  const { Script } = require("node:vm");
  const { Worker } = require("node:worker_threads");

  const [language, mark] = process.argv.splice(1);
  const [PIECE, TEXT, JSON_LENGTH] = [4000, 65_536, 1 << 20];
  const IMPORT = /^import\s*(?:([\w$\s,*{}]+?)\s*from\s*)?("[^"\n]*"|'[^'\n]*')(?:\s*with\s*(\{[^}]*\}))?/;
  if (language === "typescript" && !modules.stripTypeScriptTypes) process.exit(127);
  for (const stream of [process.stdout, process.stderr]) stream._handle?.setBlocking(true);

  function tell(record, fds = [1]) {
    const line = Buffer.from(JSON.stringify(record));
    for (const fd of fds)
      for (let at = 0; at < line.length; at += PIECE) {
        const head = Buffer.from(mark + (at + PIECE < line.length ? "+" : "."));
        writeSync(fd, Buffer.concat([head, line.subarray(at, at + PIECE), Buffer.from("\n")]));
      }
  }

  const session = new Session();
  session.connect();
  const post = (method, params) =>
    new Promise((resolve, reject) =>
      session.post(method, params, (error, result) => (error ? reject(error) : resolve(result))),
    );

  /** The inspector gives handles, and this the value itself. */
  async function held({ objectId, value, unserializableValue }) {
    if (!objectId && !unserializableValue) return [value];
    const global = await post("Runtime.evaluate", { expression: "globalThis", objectGroup: "run" });
    await post("Runtime.callFunctionOn", {
      objectId: global.result.objectId,
      functionDeclaration: "function (value) { this.__held = value }",
      arguments: [{ objectId, unserializableValue }],
    });
    const found = [globalThis.__held];
    delete globalThis.__held;
    return found;
  }

  /** The engine says where the statement is, so text that only looks like one is left alone. */
  function withDynamicImport(code, { lineNumber, columnNumber }) {
    const at = code.split("\n", lineNumber).reduce((sum, line) => sum + line.length + 1, columnNumber);
    const [whole, names = "", from, attributes = "{}"] = IMPORT.exec(code.slice(at)) ?? [];
    if (!whole) return undefined;
    const loaded = `await import(${from}, { with: ${attributes} })`;
    const patterns = [
      /^[\w$]+/.exec(names)?.[0].replace(/.+/, "{ default: $& }"),
      /\*\s*as\s+([\w$]+)/.exec(names)?.[1],
      /\{[^}]*\}/.exec(names)?.[0].replace(/\s+as\s+/g, ": "),
    ];
    const bindings = patterns.filter(Boolean).map((pattern) => `${pattern} = ${loaded}`);
    return `${code.slice(0, at)}var ${bindings.join(", ") || `{} = ${loaded}`};${code.slice(at + whole.length)}`;
  }

  function parses(code) {
    try {
      return Boolean(new Script(`async () => {${code}\n}`));
    } catch {
      return false;
    }
  }

  /** Evaluated code cannot import by itself. The word is the operator wherever another keyword would not parse. */
  function withOwnImport(code) {
    return code.replace(/\bimport(?=\s*\()/g, (word, at) =>
      parses(`${code.slice(0, at)}export${code.slice(at + word.length)}`) || !parses(code) ? word : "__import",
    );
  }

  async function evaluate(code) {
    const { result, exceptionDetails: failure } = await post("Runtime.evaluate", {
      expression: withOwnImport(code),
      replMode: true,
      awaitPromise: true,
      objectGroup: "run",
    });
    if (!failure) return (await held(result))[0];
    const [error] = await held(failure.exception);
    const unparsed = !failure.stackTrace && /^Cannot use import statement/.test(error?.message);
    const rewritten = unparsed && withDynamicImport(code, failure);
    if (rewritten) return evaluate(rewritten);
    throw error;
  }

  function formatsOf(value) {
    const data = { "text/plain": inspect(value) };
    try {
      const plain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
      if (plain && JSON.stringify(value).length <= JSON_LENGTH) data["application/json"] = value;
    } catch {
      // It is null, or has no JSON.
    }
    return data;
  }

  function errorOf(error) {
    const known = error instanceof Error;
    const [name, value, stack] = known ? [error.name, error.message, error.stack] : ["Error", inspect(error), ""];
    const traceback = `${stack}`.replace(/\n\s+at (Session\.post|.*\[eval\]).*/s, "");
    return { type: "error", name: `${name}`, value: `${value}`.slice(0, TEXT), traceback: traceback.slice(0, TEXT) };
  }

  function stripTypes(code) {
    const { emitWarning } = process;
    // That it is experimental is no news about the user's code.
    process.emitWarning = () => {};
    try {
      return modules.stripTypeScriptTypes(code);
    } finally {
      process.emitWarning = emitWarning;
    }
  }

  let finish;
  function run({ code, env, count }) {
    const before = Object.keys(env).map((name) => [name, process.env[name]]);
    Object.assign(process.env, env);
    const end = (record) => {
      if (finish !== end) return;
      if (record) tell(record);
      finish = undefined;
      for (const [name, value] of before)
        if (value === undefined) delete process.env[name];
        else process.env[name] = value;
      session.post("Runtime.releaseObjectGroup", { objectGroup: "run" });
      tell({ type: "done", count }, [1, 2]);
    };
    finish = end;
    tell({ type: "began" }, [1, 2]);
    tell({ type: "running", pid: process.pid });
    Promise.resolve()
      .then(() => evaluate(language === "typescript" ? stripTypes(code) : code))
      .then((value) => end(value !== undefined && { type: "result", main: true, data: formatsOf(value) }))
      .catch((error) => end(errorOf(error)));
  }

  /** On a thread of its own, because only from there can a busy loop be stopped. */
  function listen() {
    const { parentPort } = require("node:worker_threads");
    const input = new (require("node:net").Socket)({ fd: 3, writable: false });
    let overdue;
    const terminate = () => {
      const main = new (require("node:inspector").Session)();
      main.connectToMainThread();
      main.post("Runtime.terminateExecution", () => main.disconnect());
    };
    parentPort.on("message", () => clearTimeout(overdue));
    require("node:readline")
      .createInterface({ input })
      .on("line", (line) => {
        if (line === "interrupt") overdue = setTimeout(terminate, 500);
        parentPort.postMessage(line);
      });
  }

  const listener = new Worker(`(${listen})()`, { eval: true, execArgv: [] });
  listener.on("message", (line) => {
    if (line !== "interrupt") return run(JSON.parse(line));
    listener.postMessage("heeded");
    finish?.();
  });
  process.on("SIGINT", () => {});
  process.on("uncaughtException", (error) => console.error("Uncaught", error));
  Object.defineProperty(globalThis, "__import", { value: (name, options) => import(name, options) });
  globalThis.display = (data) => tell({ type: "result", main: false, data });
})();
