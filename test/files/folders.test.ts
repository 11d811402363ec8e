import { test } from "vitest";
import { describeBothUsers, refusal, useStack } from "../support/fixture.ts";
import { DONE, useRunner } from "./files.ts";

const stack = useStack();

async function listAll(box, query) {
  const items = [];
  for (let next = {}; next; ) {
    const { body } = await box.list({ ...query, ...next });
    items.push(...body.items);
    next = body.nextCursor && { cursor: body.nextCursor };
  }
  return items;
}

describeBothUsers((user) => {
  const site = useRunner(stack, user);

  test("stat describes a file, a folder, a FIFO and a symlink itself", async ({ expect }) => {
    const box = await site.create();
    await box.sh("printf abc >f; touch -d @1000000000.5 f; mkdir d; ln -s d link; mkfifo pipe");
    expect((await box.stat("./f")).body).toEqual({
      name: "f",
      path: "/workspace/f",
      type: "file",
      size: 3,
      mode: 0o644,
      modifiedAt: "2001-09-09T01:46:40.500Z",
      owner: "user",
      group: "user",
    });
    expect((await box.stat("link")).body).toMatchObject({ type: "symlink", target: "d" });
    expect((await box.stat("pipe")).body.type).toBe("other");
    for (const path of ["d", "link/", ".", "/", ".."]) expect((await box.stat(path)).body.type).toBe("directory");
    expect(await box.stat("none")).toMatchObject(
      refusal(404, "not_found", { message: "none: no such file or folder" }),
    );
  });

  test("a large folder is listed by name, each entry once, also where names are not UTF-8", async ({ expect }) => {
    const box = await site.create();
    await box.sh(String.raw`mkdir many; cd many; seq -w 2500 | xargs touch; touch $'\xfe' $'\xff'`);
    const numbers = Array.from({ length: 2500 }, (_, index) => String(index + 1).padStart(4, "0"));
    for (const limit of [1000, 417]) {
      const items = await listAll(box, { path: "many", limit });
      expect(items.map(({ name }) => name)).toEqual([...numbers, "\ufffd", "\ufffd"]);
    }
    expect(await box.remove("many", { recursive: true })).toEqual(DONE);
    expect((await box.list()).body).toEqual({ items: [], nextCursor: null });
  });

  test("a page of long entries is cut short, and the next goes on from there", async ({ expect }) => {
    const box = await site.create();
    await box.sh(String.raw`long=$(printf '\1%.0s' {1..4000}); for n in {1..60}; do ln -s "$long" $n; done`);
    expect(await listAll(box, {})).toHaveLength(60);
  });

  test.for(["a b ", "line\nbreak", "100%25 +&=?", "#hash", "🦀/é", "-rf", "$(x);'\"\\"])(
    "the name %j stays as it is",
    async (name, { expect }) => {
      const box = await site.create();
      await box.put(name, "x");
      expect(await box.sh("find . -type f -print0")).toBe(`./${name}\0`);
      expect((await box.stat(name)).body.path).toBe(`/workspace/${name}`);
      expect(await box.move(name, `/tmp/${name}`)).toEqual(DONE);
      expect(await box.text(`/tmp/${name}`)).toBe("x");
      expect(await box.remove(`/tmp/${name}`)).toEqual(DONE);
    },
  );

  test("a file where a folder is meant, and the reverse, is a conflict", async ({ expect }) => {
    const box = await site.create();
    expect([await box.mkdir("d/e"), await box.mkdir("d/e/")]).toEqual([DONE, DONE]);
    await box.put("f", "x");
    const answers = await Promise.all([
      ...["d", "new/", "f/x", ".", "d/.."].map((path) => box.put(path, "x")),
      ...[box.read("d"), box.read("f/"), box.list({ path: "f" }), box.mkdir("f"), box.mkdir("f/x")],
      ...[box.remove("d"), box.remove("f/"), box.move("f", "d"), box.move("d", "f"), box.move("f", "new/")],
    ]);
    expect(answers).toMatchObject(answers.map(() => refusal(409, "conflict")));
    expect(await box.sh("find . | sort")).toBe(".\n./d\n./d/e\n./f\n");
  });

  test("a remove follows no symlink, and leaves a mount point's contents alone", async ({ expect }) => {
    const box = await site.create();
    await box.sh("mkdir -p kept d/e empty; touch kept/f; ln -s /workspace/kept d/e/link; ln -s kept link");
    expect([await box.remove("d", { recursive: true }), await box.remove("empty")]).toEqual([DONE, DONE]);
    expect(await box.remove("link", { recursive: true })).toEqual(DONE);
    expect(await box.remove("link", { recursive: true })).toMatchObject(refusal(404, "not_found"));
    for (const path of [".", "/workspace", "/", "kept/..", "/home"]) {
      expect((await box.remove(path, { recursive: true })).status).toBeOneOf([400, 403, 409]);
    }
    expect(await box.sh("find .")).toBe(".\n./kept\n./kept/f\n");
  });

  test.for(["new/place", "/tmp/new/place"])("a move to %s keeps all of a tree", async (to, { expect }) => {
    const box = await site.create();
    const describe = "find . -printf '%p %y %m %U %T@ %l\\n' | sort; cksum big hole";
    const before = await box.sh(`mkdir -p tree/locked; cd tree; seq 1500000 >big; echo x >locked/f; chmod 555 locked
      ln -s /nowhere link; mkfifo pipe; truncate -s 20M hole; chmod 751 big; ${describe}`);
    expect(await box.move("tree", to)).toEqual(DONE);
    expect(await box.sh(`test ! -e tree && cd ${to} && test $(stat -c %b hole) = 0 && ${describe}`)).toBe(before);
  });

  test.for(["/workspace", "/home/user"])("a move into %s that is refused loses nothing", async (folder, { expect }) => {
    const box = await site.create();
    await box.sh(`echo a >a; mkdir d; touch d/f; cd ${folder}; echo b >b; mkdir -p full/x`);
    expect(await box.move("a", `${folder}/b`, { overwrite: false })).toMatchObject(refusal(409, "conflict"));
    expect(await box.move("d", `${folder}/full`)).toMatchObject(refusal(409, "conflict"));
    expect(await box.move("none", `${folder}/b`)).toMatchObject(refusal(404, "not_found"));
    expect(await box.move("d", "d/inner")).toMatchObject(refusal(400, "invalid"));
    expect(await box.move("a", "/usr/a")).toMatchObject(refusal(403, "forbidden"));
    expect(await box.move("/etc/passwd", `${folder}/b`)).toMatchObject(refusal(403, "forbidden"));
    expect(await box.sh(`cat a d/f ${folder}/b; find ${folder} -name '.sandplane*'`)).toBe("a\nb\n");
    expect(await box.move("a", `${folder}/b`)).toEqual(DONE);
    expect(await box.text(`${folder}/b`)).toBe("a\n");
  });

  test("a tree too deep to walk is refused, and the sandbox still works", async ({ expect }) => {
    const box = await site.create();
    await box.mkdir("d/".repeat(1100));
    expect(await box.remove("d", { recursive: true })).toMatchObject(refusal(413, "too_large"));
    expect(await box.sh("rm -r d; ls")).toBe("");
  });
});
