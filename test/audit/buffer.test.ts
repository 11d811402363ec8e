import { expect, test, vi } from "vitest";
import { add, unwrittenEntries } from "../../src/audit/buffer.ts";
import { newEntry } from "../../src/audit/entry.ts";
import { AUDIT } from "../../src/audit/limits.ts";

test("a tenant that fills its share of the buffer is told how many it lost, and leaves room for others", () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  const addFor = (tenantId) => add(newEntry({ tenantId, actor: "token", action: "exec.start", outcome: "ok" }));
  for (let made = 0; made < AUDIT.tenantBufferedEntries + 7; made++) addFor("busy");
  expect(addFor("quiet")).toBe(true);
  expect(unwrittenEntries().slice(AUDIT.tenantBufferedEntries)).toMatchObject([
    { tenantId: "busy", action: "audit.drop", count: 7 },
    { tenantId: "quiet" },
  ]);
  expect(logged).toHaveBeenCalledOnce();
});
