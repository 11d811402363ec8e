import { openSocket } from "../interactive/support.ts";
import { exited, resultOf, untilPrinted } from "../runner/observe.ts";

export function pty(it) {
  it("gives an exec a terminal of its own, which takes input and a new size", async ({ api, shared, expect }) => {
    const command = 'test -O "$(tty)" && stty size >&2; read line; echo $line $(stty size)';
    const waiting = await shared.start(command, { pty: { cols: 90, rows: 20 } });
    await untilPrinted(api, waiting, "20 90");
    await api.ok("POST", `${waiting}/resize`, { cols: 120, rows: 50 });
    await api.ok("POST", `${waiting}/stdin`, Buffer.from("typed\n"));
    expect(await resultOf(api, waiting)).toMatchObject({ stdout: "20 90\r\ntyped\r\ntyped 50 120\r\n", stderr: "" });
  });

  it("makes it the controlling terminal, which signals a resize", async ({ api, shared, expect }) => {
    const command = "trap 'echo told >/dev/tty; exit' WINCH; echo ready; while sleep 0.05; do :; done";
    const waiting = await shared.start(command, { pty: true });
    await untilPrinted(api, waiting, "ready");
    await api.ok("POST", `${waiting}/resize`, { cols: 120, rows: 50 });
    expect((await resultOf(api, waiting)).stdout).toBe("ready\r\ntold\r\n");
  });

  it("runs an interactive shell, in which Ctrl-C ends only the job", async ({ api, shared, expect }) => {
    const client = await openSocket(api, await shared.start("PS1='[$?]' exec bash --norc", { pty: true }));
    client.type("perl -le '$| = 1; print 6 * 7; sleep 300'\n");
    await client.printed("42");
    client.type("\x03");
    await client.printed("[130]");
    client.type("exit 5\n");
    expect((await client.heard("end")).exec.end).toEqual(exited(5));
  });
}
