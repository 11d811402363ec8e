import { expect, test } from "vitest";
import { fullReference } from "../../protocol/images.ts";
import { fc } from "./property.ts";

const DIGEST = `sha256:${"a".repeat(64)}`;

test.for([
  ["system", "system"],
  ["alpine", "docker.io/library/alpine:latest"],
  ["index.docker.io/alpine:3", "docker.io/library/alpine:3"],
  ["team/tool", "docker.io/team/tool:latest"],
  ["localhost/tool", "localhost/tool:latest"],
  ["Example.COM:5000/a/b_c:V1.0", "example.com:5000/a/b_c:V1.0"],
  ["[::1]:5000/a", "[::1]:5000/a:latest"],
  [`alpine:3@${DIGEST}`, `docker.io/library/alpine@${DIGEST}`],
  ...["", "-a", "a//b", "a/../b", "A", "a:", "a@sha256:0", "a\n", "oci:/etc/x", "a*"].map((bad) => [bad, undefined]),
])("the reference %j is %j in full", ([written, full]) => {
  expect(fullReference(written)).toBe(full);
});

test("a reference in full stays as it is", () => {
  const written = fc.array(fc.constantFrom("a", "b.c", "/", ":", "5000", "-", "_", "localhost", `@${DIGEST}`));
  const property = fc.property(written, (parts) => {
    const full = fullReference(parts.join(""));
    expect(full && fullReference(full)).toBe(full);
  });
  fc.assert(property, { numRuns: 2000 });
});
