import { test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { atOnce, describeOneUser, refusal, useStack } from "../support/fixture.ts";
import { useRunner } from "./files.ts";

const stack = useStack();

describeOneUser((user) => {
  const site = useRunner(stack, user);

  test("a watch tells each change once it is ready, and a write is one change", async ({ expect }) => {
    const box = await site.create();
    await box.sh("mkdir inner");
    const { changes, events } = await box.watch();
    await box.put("a\n🦀", "1");
    await box.put("a\n🦀", "2");
    await box.sh("touch inner/unseen; mv a* b; echo more >>b; rm b");
    await expect.poll(() => changes.at(-1)).toBe("removed /workspace/b");
    expect(events).toEqual([{ event: "ready", path: "/workspace" }]);
    expect(changes).toEqual([
      ...["created", "modified", "removed"].map((type) => `${type} /workspace/a\n🦀`),
      ...["created", "modified", "removed"].map((type) => `${type} /workspace/b`),
    ]);
  });

  test("a recursive watch follows folders as they come, move and go, but no symlink", async ({ expect }) => {
    const box = await site.create();
    await box.sh("mkdir -p top/old/deep away; ln -s ../away top/link");
    const { changes } = await box.watch({ path: "top", recursive: true });
    await box.sh("cd top; mkdir -p a/b/c; touch a/b/c/early; mv old a/moved");
    await expect.poll(() => changes).toContain("created /workspace/top/a/b/c/early");
    await expect.poll(() => changes).toContain("created /workspace/top/a/moved/deep");
    await box.sh("mv top/a/b away; touch away/unseen away/b/c/unseen top/a/moved/deep/late");
    await expect.poll(() => changes).toContain("created /workspace/top/a/moved/deep/late");
    expect(changes.join()).not.toContain("unseen");
  });

  test("changes that the kernel dropped are told as an overflow, and the watch goes on", async ({ expect }) => {
    const box = await site.create();
    const response = await site.api.raw("GET", box.at("/watch", { recursive: true }));
    // Nothing is read meanwhile, and long names fill the buffers on the way.
    await box.sh(`d=$(printf '%0250d/' {1..12}); mkdir -p $d; cd $d; sleep 0.5
      for n in {1..20000}; do : >a; : >b; done; mkdir /workspace/late`);
    let tail = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      tail = tail.slice(-100) + text;
      if (tail.includes('"overflow"')) await box.put("late/f", "x");
      if (tail.includes("/workspace/late/f")) break;
    }
    expect(tail).toContain("/workspace/late/f");
  });

  test("a watch ends with an error when its folder goes or its sandbox is stopped", async ({ expect }) => {
    const box = await site.create();
    expect(await box.watch({ path: "d" })).toMatchObject(refusal(404, "not_found"));
    await box.mkdir("d");
    const [inner, outer] = [await box.watch({ path: "d" }), await box.watch()];
    await box.remove("d");
    await expect.poll(() => inner.events[1]).toMatchObject({ event: "error", error: { code: "not_found" } });
    expect(inner.changes).toEqual(["removed /workspace/d"]);
    await box.to("stop");
    await expect.poll(() => outer.events[1]).toMatchObject({ event: "error", error: { code: "sandbox_stopped" } });
    expect(await box.state()).toBe("stopped");
  });

  test("watches are bounded, and one whose client left frees its place", async ({ expect }) => {
    const box = await site.create();
    const watches = await atOnce(LIMITS.watches, () => box.watch());
    expect(await box.watch()).toMatchObject(refusal(429, "rate_limited"));
    for (const { leave } of watches) leave();
    await expect.poll(() => box.put("f", "x").then(() => box.watch())).toHaveProperty("changes");
  });
});
