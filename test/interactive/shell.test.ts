import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { shellQuote } from "../../protocol/shell.ts";
import { startCli } from "../clients/cli.ts";
import { PACKAGE } from "../support/runner.ts";
import { useLinks } from "./support.ts";

const the = useLinks();
const PROMPT = /\$$/;

/** Draws its size on the alternate screen, and a `b` below and right of an `a` by a bare line feed. */
const FULL_SCREEN = `stty -opost
draw() { printf '\\e[H\\e[2Jsize %s\\r\\na\\nb' "$(stty size)"; }
trap draw WINCH
trap 'printf "\\e[?1049l\\e[?25h"; stty opost; echo interrupted; exit' INT
printf '\\e[?1049h\\e[?25l'; draw
while :; do sleep 0.05; done`;

/** The CLI in a pane of a private tmux, followed by its exit code and whether the terminal's modes are as before. */
function inTmux(args) {
  const socket = join(the.stack.folder, `tmux-${crypto.randomUUID().slice(0, 8)}`);
  const env = { PATH: process.env.PATH, LANG: "C.UTF-8", ...the.env };
  const tmux = (...words) => execFileSync("tmux", ["-S", socket, "-f", "/dev/null", ...words], { env }).toString();
  const cli = [process.execPath, join(PACKAGE, "bin/sandplane.js"), "shell", ...args].map(shellQuote).join(" ");
  const script = `before=$(stty -g); sh -c 'echo $$ >"$0"; exec "$@"' ${socket}.pid ${cli}; code=$?
    [ "$before" = "$(stty -g)" ] && echo "restored, code $code"; exec sleep 300`;
  tmux("new-session", "-d", "-x", "120", "-y", "30", "sh", "-c", script);
  onTestFinished(() => tmux("kill-server"));
  return {
    tmux,
    keys: (...keys) => tmux("send-keys", ...keys),
    shows: (wanted) => expect.poll(() => tmux("capture-pane", "-p").trimEnd()).toMatch(wanted),
    modes: () => tmux("display-message", "-p", "alternate #{alternate_on}, cursor #{cursor_flag}").trim(),
    signal: (name) => process.kill(Number(execFileSync("cat", [`${socket}.pid`])), name),
  };
}

async function withFullScreen() {
  const sandbox = await the.sandbox();
  await sandbox.exec("cat >full", { stdin: FULL_SCREEN });
  const pane = inTmux([sandbox.id]);
  await pane.shows(PROMPT);
  pane.keys("mark=same; bash full", "Enter");
  await pane.shows(/^size 30 120\na\n b$/);
  return { sandbox, pane };
}

test("a full-screen program follows a resize across a cut link, and Ctrl-C ends it but not the shell", async () => {
  const { pane } = await withFullScreen();
  expect(pane.modes()).toBe("alternate 1, cursor 0");
  the.clientLink.cut();
  pane.tmux("resize-window", "-x", "90", "-y", "20");
  await pane.shows(/^size 20 90\n/);
  pane.keys("C-c");
  await pane.shows(/interrupted\n.*\$$/);
  pane.keys("exit 7", "Enter");
  await pane.shows("restored, code 7");
});

test("the detach key restores the terminal, and --attach redraws the same shell", async () => {
  const { sandbox, pane } = await withFullScreen();
  pane.keys("C-]");
  await pane.shows(/--attach shell-.*restored, code 0/s);
  expect(pane.modes()).toBe("alternate 0, cursor 1");
  const again = inTmux([sandbox.id, "--attach"]);
  await again.shows(/^size 30 120\n/);
  again.keys("C-c");
  await again.shows(/interrupted\n.*\$$/);
  again.keys("echo $mark shell; exit", "Enter");
  await again.shows(/same shell.*restored, code 0/s);
});

test("a signal to the CLI restores the terminal and leaves the shell, and a delete ends it", async () => {
  const { sandbox, pane } = await withFullScreen();
  pane.signal("SIGTERM");
  await pane.shows("restored, code 143");
  expect(pane.modes()).toBe("alternate 0, cursor 1");
  const again = inTmux([sandbox.id, "--attach"]);
  await again.shows(/^size/);
  await sandbox.delete();
  await again.shows(/was killed\nrestored, code 137/);
});

test("a temporary sandbox outlives a detach, and goes with its shell", async () => {
  const pane = inTmux(["--memory", "256m", "--detach-key", "ctrl-a"]);
  await pane.shows(PROMPT);
  pane.keys("C-a");
  await pane.shows("restored, code 0");
  const [sandbox] = await the.plane.sandboxes.list().all();
  expect(sandbox.info).toMatchObject({ limits: { memoryMb: 256 }, expiresAt: expect.any(String) });
  const again = inTmux([sandbox.id, "--attach"]);
  await again.shows(PROMPT);
  again.keys("C-d");
  await again.shows("restored, code 0");
  expect(await the.plane.sandboxes.list().all()).toEqual([]);
});

test.each([
  [[], /needs a terminal/],
  [["--attach"], /needs a sandbox/],
  [["dev", "--cpus", "2"], /--cpus is for a temporary sandbox/],
  [["--detach-key", "x"], /Use ctrl-/],
])("shell %j is refused with the cause", async (args, message) => {
  const result = await startCli(["shell", ...args], the.env).done;
  expect(result).toMatchObject({ code: 125, stderr: expect.stringMatching(message) });
});
