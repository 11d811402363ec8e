import { visit } from "../previews/support.ts";
import { outputOf, untilPrinted } from "../runner/observe.ts";

const python = (box, source) => outputOf(box, "python3 -", { stdin: source });

/** What an ordinary Linux box lets a user do. */
export function programs(it) {
  it("can write, compile and run a C program, one exec each", async ({ shared: box, expect }) => {
    await outputOf(box, "cat >hello.c", { stdin: '#include <stdio.h>\nint main() { puts("hello"); }' });
    await outputOf(box, "cc -o hello hello.c");
    expect(await outputOf(box, "./hello")).toBe("hello\n");
  });

  it("can run Python with threads and a pool of processes", async ({ shared: box, expect }) => {
    const source = `
import multiprocessing
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(abs, [-1, -2, -3]))`;
    expect(await python(box, source)).toBe("[1, 2, 3]\n");
  });

  it("can commit and clone with git", async ({ shared: box, expect }) => {
    const command = `git config --global user.name A && git config --global user.email a@example.com &&
      git init -q one && git -C one commit -q --allow-empty -m first && git clone -q one two && git -C two log --format=%s`;
    expect(await outputOf(box, command)).toBe("first\n");
  });

  it("can run a program that the host links through /etc/alternatives", async ({ shared: box, expect }) => {
    expect(await outputOf(box, "seq 4 | awk '{ sum += $1 } END { print sum }'")).toBe("10\n");
  });

  it("can serve on loopback, and reach that from another exec and through a preview", async ({ api, box, expect }) => {
    await outputOf(box, "echo served >page");
    await untilPrinted(api, await box.start("python3 -u -m http.server --bind 127.0.0.1 8000"), "Serving");
    const request = "exec 3<>/dev/tcp/localhost/8000; printf 'GET /page HTTP/1.0\\r\\n\\r\\n' >&3; tail -n 1 <&3";
    expect(await outputOf(box, request)).toBe("served\n");
    expect((await visit(await api.ok("POST", `${box.path}/previews`, { port: 8000 }), "/page")).text).toBe("served\n");
  });

  it.for(["/workspace", "/home/user", "/tmp", "/var/tmp", "/dev/shm"])(
    "can keep and run a program in %s",
    async (cwd, { shared: box, expect }) => {
      expect(await outputOf(box, "cp /bin/echo echo$$ && ./echo$$ ran", { cwd })).toBe("ran\n");
    },
  );

  it("can open a PTY and make it the controlling terminal", async ({ shared: box, expect }) => {
    expect(await outputOf(box, "script -qec 'tty >/dev/tty' /dev/null")).toMatch(/^\/dev\/pts\/\d+\r\n$/);
  });

  it("can look at files with ls and stat", async ({ shared: box, expect }) => {
    expect(await outputOf(box, "ls -ld /workspace && stat -c %U /home/user")).toMatch(/^d.* user .*\nuser\n$/);
  });

  it("can use the usual devices", async ({ shared: box, expect }) => {
    expect(await outputOf(box, "head -qc 4 /dev/zero /dev/random /dev/urandom /dev/null | wc -c")).toBe("12\n");
  });
}
