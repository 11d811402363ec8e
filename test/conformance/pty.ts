import { openSocket } from "../interactive/support.ts";
import { exited, resultOf, untilPrinted } from "../runner/observe.ts";

export function pty(it) {
  it("gives an exec a controlling terminal of its own", async ({ shared, expect }) => {
    const result = await shared.exec('test -O "$(tty)" && stty size; echo err >&2; echo tty >/dev/tty', { pty: true });
    expect(result).toMatchObject({ end: exited(0), stdout: "24 80\r\nerr\r\ntty\r\n", stderr: "" });
  });

  it("tells a program of a new size", async ({ api, shared, expect }) => {
    const waiting = await shared.start("trap 'stty size; exit' WINCH; stty size; while sleep 0.05; do :; done", {
      pty: { cols: 90, rows: 20 },
    });
    await untilPrinted(api, waiting, "20 90");
    await api.ok("POST", `${waiting}/resize`, { cols: 120, rows: 50 });
    expect((await resultOf(api, waiting)).stdout).toBe("20 90\r\n50 120\r\n");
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
