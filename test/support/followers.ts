import { createParser } from "eventsource-parser";

/** Reads a streamed answer in the background, without resuming. `done` says whether it "ended" or was "cut". */
async function follow(api, path: string, onText: (text: string) => void) {
  const left = new AbortController();
  const response = await api.raw("GET", path, { signal: left.signal });
  if (!response.ok) throw new Error(`GET ${path}: ${response.status} ${await response.text()}`);
  const done = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: onText }))
    .then(
      () => "ended",
      () => "cut",
    );
  return { done, leave: () => left.abort() };
}

export async function followRaw(api, exec: string, offset = 0) {
  const follower = { text: "" };
  const path = `${exec}/stdout?follow=true&offset=${offset}`;
  return Object.assign(follower, await follow(api, path, (text) => (follower.text += text)));
}

/** `text` is stdout, and `last` the `end` or `error` event. */
export async function followEvents(api, exec: string) {
  const follower = { text: "", last: undefined };
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === "stdout") follower.text += JSON.parse(data).data;
      else if (event !== "stderr") follower.last = { event, ...JSON.parse(data) };
    },
  });
  return Object.assign(follower, await follow(api, `${exec}/events`, (text) => parser.feed(text)));
}
