import { expect, test } from "vitest";
import { Scope } from "../../protocol/api/access.ts";
import { Tier } from "../../protocol/api/sandboxes.ts";
import { childPowers, hasScope, isGated, maySee } from "../../src/policy/policy.ts";
import { argvOf } from "../../src/policy/tools.ts";
import { fc } from "../protocol/property.ts";

const someOf = (items) => fc.array(fc.constantFrom(...items), { minLength: 1, maxLength: 3 });
const maybe = (arbitrary) => fc.oneof(fc.constant(undefined), arbitrary);
const asked = fc.record({
  scopes: maybe(someOf(Scope.options)),
  profiles: maybe(someOf(["a", "b"])),
  sandboxId: maybe(fc.constantFrom("x", "y")),
  maxTier: maybe(fc.constantFrom(...Tier.options)),
});

const abilities = (powers) => [
  ...Scope.options.map((scope) => hasScope(powers, scope)),
  ...["x", "y"].flatMap((id) => ["a", "b"].map((profile) => maySee(powers, { id, profile }))),
  !isGated(powers, { tier: "sandbox_edit" }),
  powers.maxTier === "full_access",
];

test("no chain of tokens regains what one of them lacked", () => {
  let minted = 0;
  const property = fc.property(fc.array(asked, { minLength: 8, maxLength: 20 }), (requests) => {
    let parent = { scopes: ["admin"], profiles: null, sandboxId: null, maxTier: "full_access" };
    for (const request of requests) {
      const before = abilities(parent);
      try {
        parent = childPowers(parent, request, Scope.options.slice(0, 5));
        minted++;
      } catch (error) {
        expect(["forbidden", "invalid"]).toContain(error.code);
      }
      expect(abilities(parent).filter((can, at) => can && !before[at])).toEqual([]);
    }
  });
  fc.assert(property);
  expect(minted).toBeGreaterThan(100);
});

test("any text reaches a tool as one argument, unchanged", () => {
  const params = { a: { type: "string", allowDash: true }, b: { type: "string", allowDash: true } };
  const text = fc
    .array(fc.oneof(fc.string(), fc.constantFrom("{a}", "{b}", "$&", "\n")))
    .map((parts) => parts.join(""));
  const property = fc.property(text, text, (a, b) => {
    expect(argvOf({ argv: ["tool", "{a}", "--b={b}"], params }, { a, b })).toEqual(["tool", a, `--b=${b}`]);
  });
  fc.assert(property);
});
