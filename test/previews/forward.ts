import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { cliFor } from "../clients/cli.ts";
import { mint } from "../policy/support.ts";
import { sha256 } from "../runner/observe.ts";
import { atOnce, refusal } from "../support/fixture.ts";
import { visit } from "./support.ts";

const dial = (port) => connect({ host: "127.0.0.1", port, allowHalfOpen: true });
const portsOf = async ({ child }) =>
  [...`${await once(child.stdout, "data")}`.matchAll(/^127\.0\.0\.1:(\d+) -> /gm)].map(([, port]) => Number(port));

export function throughCli(the) {
  const { start, sandplane } = cliFor(the);

  test("forward carries many connections both ways, half-closed, and reports a closed port", async () => {
    const cli = start(["forward", the.box.id, "0:4000", "0:4001", "0:4002"]);
    const [hashing, echoing, closed] = await portsOf(cli);
    await atOnce(30, async (index) => {
      const bytes = randomBytes(index * 10_000);
      expect(await text(dial(hashing).end(bytes))).toBe(`hello\n${sha256(bytes)}`);
    });
    const large = randomBytes(20_000_000);
    expect(sha256(await buffer(dial(echoing).end(large)))).toBe(sha256(large));
    await expect(text(dial(closed))).rejects.toThrow("ECONNRESET");
    cli.child.kill("SIGINT");
    expect(await cli.done).toMatchObject({ code: 0, stderr: expect.stringContaining("nothing listens on port 4002") });
  });

  test("one approval covers a forward's connections, which end with the token", async () => {
    const reader = await mint(the.api, { maxTier: "read_only" });
    const [args, env] = [["forward", the.box.id, "0:4000"], { SANDPLANE_TOKEN: reader.token }];
    const refused = await sandplane(args, { env });
    expect(refused).toMatchObject({ code: 125, stderr: expect.stringContaining("approval_required") });
    const forEver = await reader.send("GET", `${the.box.path}/ports/4000/forward?until=${Date.now() + 1e10}`);
    expect(forEver).toMatchObject(refusal(400, "invalid", { field: "until" }));
    const cli = start([...args, "--wait-for-approval"], env);
    const [id] = /\bap[a-z\d]{23}/.exec(await once(cli.child.stderr, "data"));
    const listening = portsOf(cli);
    await the.stack.admin.ok("POST", `/v1/approvals/${id}`, { decision: "approve" });
    const [port] = await listening;
    expect(await text(dial(port).end())).toBe(`hello\n${sha256("")}`);
    expect(await reader.send("GET", `${the.box.path}/ports/4001/forward`)).toMatchObject(
      refusal(403, "approval_required"),
    );
    const held = dial(port);
    await once(held, "data");
    await the.api.ok("DELETE", `/v1/tokens/${reader.id}`);
    await expect(text(held)).rejects.toThrow("ECONNRESET");
    await expect(text(dial(port))).rejects.toThrow("ECONNRESET");
  });

  test("preview prints a link, which previews lists and revokes", async () => {
    const url = (await sandplane(["preview", the.box.id, "3000", "--expires", "5m"])).stdout.trim();
    const status = async () => (await visit({ url }, `/${new URL(url).search}`)).status;
    expect(await status()).toBe(200);
    const [newest] = JSON.parse((await sandplane(["previews", "ls", the.box.id, "--json"])).stdout);
    expect(Date.parse(newest.expiresAt) - Date.parse(newest.createdAt)).toBe(300_000);
    await sandplane(["previews", "rm", the.box.id, newest.id]);
    expect(await status()).toBe(401);
  });
}
