import { createParser } from "eventsource-parser";
import { LIMITS } from "../../protocol/limits.ts";
import { inOneMode } from "../runner/modes.ts";
import { bytesOf, exited, numbers, outputOf, resultOf, sha256, untilFile, untilPrinted } from "../runner/observe.ts";

async function eventsOf(response) {
  const events = [];
  const parser = createParser({ onEvent: ({ id, event, data }) => events.push({ id, event, ...JSON.parse(data) }) });
  parser.feed(await response.text());
  return events;
}

const textOf = (events, stream) => events.flatMap(({ event, data }) => (event === stream ? data : [])).join("");

inOneMode(({ concurrent: it }) => {
  it("keeps blank lines, CRLF, NUL, invalid UTF-8 and a missing final newline", async ({ api, box, expect }) => {
    const bytes = Buffer.from("\xef\xbb\xbf\n\n a\r\n\0\xff\xfe\xc3(end", "latin1");
    const { id, stdout, stderr } = await box.exec("tee /dev/stderr", {
      stdin: bytes.toString("base64"),
      encoding: "base64",
    });
    expect([stdout, stderr]).toEqual([bytes.toString("base64"), bytes.toString("base64")]);
    expect(await bytesOf(api, `${box.path}/execs/${id}/stderr`)).toEqual(bytes);
    expect((await api.ok("GET", `${box.path}/execs/${id}`)).stdout).toBe("\ufeff\n\n a\r\n\0\ufffd\ufffd\ufffd(end");
  });

  it("never splits a character that is written a byte at a time", async ({ api, box, expect }) => {
    const exec = await box.start(
      `printf 'a\\xf0\\x9f'; ${untilFile("go")}; printf '\\x98'; sleep 0.05; printf '\\x80'`,
    );
    await untilPrinted(api, exec, "a");
    expect(await api.ok("GET", exec)).toMatchObject({ stdout: "a", stdoutBytes: 3 });
    const live = await api.raw("GET", `${exec}/events`);
    await outputOf(box, "touch go");
    expect((await eventsOf(live)).map(({ data }) => data)).toEqual(["a", "😀", undefined]);
  });

  it("has all the output of 200 instant commands before each end, and later too", async ({ api, box, expect }) => {
    const lane = async (_, first) => {
      for (let n = first; n < 200; n += 8) {
        const { id, ...result } = await box.exec(`echo out${n}; echo err${n} >&2`);
        expect(result).toMatchObject({ end: exited(0), stdout: `out${n}\n`, stderr: `err${n}\n` });
        expect(String(await bytesOf(api, `${box.path}/execs/${id}/stdout`))).toBe(`out${n}\n`);
      }
    };
    await Promise.all(Array.from({ length: 8 }, lane));
  });

  it("lets a command open its streams by name", async ({ box, expect }) => {
    const result = await box.exec("cat /dev/stdin >/dev/stdout; echo b >/dev/stderr; cat <(echo c)", { stdin: "a" });
    expect(result).toMatchObject({ end: exited(0), stdout: "ac\n", stderr: "b\n" });
  });

  it("reports the end of a process that closed its output long before", async ({ box, expect }) => {
    expect(await box.exec("echo a; exec >&- 2>&-; sleep 0.2; exit 3")).toMatchObject({ end: exited(3), stdout: "a\n" });
  });

  it("keeps the head and the tail of a long result, and says what it cut", async ({ box, expect }) => {
    const [whole, edge] = [numbers(400_000), LIMITS.resultEdgeBytes];
    const result = await box.exec("seq 400000; echo short >&2");
    expect(result).toMatchObject({ truncated: true, stdoutBytes: whole.length, stderr: "short\n" });
    expect(result.omitted).toEqual({ stdout: { offset: edge, bytes: whole.length - 2 * edge } });
    expect(sha256(result.stdout)).toBe(sha256(whole.slice(0, edge) + whole.slice(-edge)));
  });

  it("cuts a long text result between characters", async ({ box, expect }) => {
    const { stdout, stdoutBytes, omitted } = await box.exec("yes € | tr -d '\\n' | head -c 1500000");
    expect(stdout.replaceAll("€", "")).toBe("");
    expect(Buffer.byteLength(stdout) + omitted.stdout.bytes).toBe(stdoutBytes);
  });

  it("reads from any offset up to the end", async ({ api, box, expect }) => {
    const path = `${box.path}/execs/${(await box.exec("printf 0123456789")).id}/stdout`;
    expect(String(await bytesOf(api, `${path}?offset=4`))).toBe("456789");
    expect(String(await bytesOf(api, `${path}?offset=10&follow=true`))).toBe("");
    expect((await api.send("GET", `${path}?offset=11`)).status).toBe(400);
  });

  it("gives several readers the same bytes, even when another one stalls", async ({ api, box, expect }) => {
    const exec = await box.start(`echo 1; ${untilFile("go")}; seq 2 1000000`);
    const [stalled, ...readers] = await Promise.all(
      [0, 0, 1, 2].map((offset) => api.raw("GET", `${exec}/stdout?follow=true&offset=${offset}`)),
    );
    await outputOf(box, "touch go");
    const whole = numbers(1_000_000);
    const hashes = await Promise.all(readers.map(async (response) => sha256(await response.text())));
    expect(hashes).toEqual([0, 1, 2].map((offset) => sha256(whole.slice(offset))));
    expect(sha256(await stalled.text())).toBe(sha256(whole));
  });

  it("sends events and then the end, and resumes from any Last-Event-ID", async ({ api, box, expect }) => {
    const exec = await box.start("seq 100000; echo oops >&2; exit 7");
    const events = await eventsOf(await api.raw("GET", `${exec}/events`));
    expect(events.at(-1)).toMatchObject({ event: "end", end: exited(7) });
    for (const cut of [1, Math.floor(events.length / 2), events.length - 1]) {
      const rest = await api.raw("GET", `${exec}/events`, { headers: { "last-event-id": events[cut - 1].id } });
      const joined = [...events.slice(0, cut), ...(await eventsOf(rest))];
      expect(sha256(textOf(joined, "stdout"))).toBe(sha256(numbers(100_000)));
      expect(textOf(joined, "stderr")).toBe("oops\n");
    }
  });

  it("keeps the end and the output after the sandbox is deleted", async ({ api, box, expect }) => {
    const exec = await box.start("echo kept; sleep 300");
    await untilPrinted(api, exec, "kept");
    await box.delete();
    expect(await resultOf(api, exec)).toMatchObject({ end: { reason: "killed" }, stdout: "kept\n" });
  });
});
