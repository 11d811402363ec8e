import { exited } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { readOnlyOn } from "./fixtures.ts";

export function images(it, { isolation }) {
  if (isolation === "host") {
    it("refuses an image", async ({ site, tryCreate, expect }) => {
      expect(await tryCreate({ image: `${site.registry.host}/any:1` })).toMatchObject(refusal(503, "no_runner"));
    });
    return;
  }

  it("runs execs, terminals and file calls in a pulled image with no libc and no bash", async ({
    site,
    create,
    expect,
  }) => {
    const image = await site.registry.push("bare:1");
    const box = await create({ image });
    expect((await box.get()).image).toBe(image);
    await box.put("file", "put\n");
    expect(await box.sh("cat file; id -un; which bash perl; find /lib* /usr -name 'libc.*' 2>&-; :")).toBe(
      "put\nuser\n",
    );
    expect(await box.exec("stty size", { pty: true })).toMatchObject({ end: exited(0), stdout: "24 80\r\n" });
    expect((await box.exec("touch /bin/new")).stderr).toMatch(RegExp(readOnlyOn(isolation)));
    await box.to("stop");
    expect(await box.sh("cat file; readlink /bin/sh")).toBe("put\nbusybox\n");
  });

  it("runs a musl program, and puts the image's variables beneath the sandbox's", async ({ site, create, expect }) => {
    const image = await site.registry.push("musl:1", {
      kind: "musl",
      script: "mkdir -p opt/tools; mv bin/hello opt/tools",
      env: { PATH: "/opt/tools:/bin", KEPT: "a b=c", REPLACED: "image" },
    });
    const box = await create({ image, env: { REPLACED: "sandbox" } });
    expect(await box.exec(undefined, { argv: ["hello"] })).toMatchObject({ stdout: "hello from musl\n" });
    expect(await box.sh('echo "$KEPT|$REPLACED|$HOME"')).toBe("a b=c|sandbox|/home/user\n");
  });
}
