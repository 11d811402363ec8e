import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { parseEnvFile } from "../../client/cli/env-file.ts";
import { fc } from "../protocol/property.ts";

test("the usual forms mean what they do to Node, with any line ending", () => {
  const text = `# note\n\nA=1\nexport B = two words  # note\nC="x\\ny # z"\nD='$A \\n'\nE=\nF="two\nlines"\nG=a=b\nA=last`;
  for (const ending of ["\n", "\r\n", "\r"]) {
    expect(parseEnvFile(text.replaceAll("\n", ending))).toEqual({ ...parseEnv(text) });
  }
});

test("a # inside a word is kept", () => {
  expect(parseEnvFile("A=pass#word\nB=#fff\nC= # none")).toEqual({ A: "pass#word", B: "#fff", C: "" });
});

test("any value survives double quotes", () => {
  const values = fc.array(fc.string({ unit: fc.constantFrom(..."a \t\n\"'\\n#=$é\u2028") }));
  fc.assert(
    fc.property(values, (all) => {
      const text = all.map((value, at) => `V${at}="${value.replace(/["\\]/g, "\\$&")}"\n`).join("");
      expect(Object.values(parseEnvFile(text))).toEqual(all);
    }),
  );
});

test.each([
  ["hunter2", "is not NAME=VALUE"],
  ["KEY: hunter2", "is not NAME=VALUE"],
  ["=hunter2", "is not NAME=VALUE"],
  ['KEY="hunter2', "opens a quote that is never closed"],
  ["KEY='hunter'2", "has text after its closing quote"],
])("the line %s is named by its number alone", (line, fault) => {
  expect(() => parseEnvFile(`A="1\n2"\n${line}\nB=2\n`)).toThrow(new Error(`line 3 ${fault}`));
});
