// A `Folder` in the service's sandbox, as the runner reaches it.
import { createHash } from "node:crypto";
import { z } from "zod";
import { type Call, Channel } from "../../../../protocol/call.ts";
import { SandplaneError } from "../../../../protocol/errors.ts";
import type { Handlers, Peer } from "../../../../protocol/peer.ts";
import { Folder, type Place } from "./folder.ts";
import { Entry, type Side } from "./side.ts";
import { tally } from "./tally.ts";

const LISTING_BYTES_PER_FILE = 1024;

interface At {
  place: Place;
  entry: Entry;
}

export interface FolderMethods {
  /** Sends the entries as JSON, unless their hash is the one that the caller has. */
  scan: { params: { place: Place; known: string }; result: null };
  read: { params: At; result: null };
  digest: { params: At; result: string };
  put: { params: At & { expected: string | null }; result: string | null };
  remove: { params: At; result: boolean };
  setAside: { params: At; result: null };
}

const hashOf = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex");

async function* bytesOf(call: Call): AsyncIterable<Uint8Array> {
  try {
    for await (const { bytes } of call) yield bytes;
  } catch (error) {
    call.cancel();
    throw error;
  }
}

export const folderMethods: Handlers<FolderMethods> = {
  async scan({ place, known }, call) {
    const listing = Buffer.from(JSON.stringify(await new Folder(place).scan()));
    if (hashOf(listing) !== known) await call.send(Channel.data, listing);
    return null;
  },
  async read({ place, entry }, call) {
    for await (const chunk of new Folder(place).read(entry)) await call.send(Channel.data, chunk);
    return null;
  },
  digest: ({ place, entry }) => new Folder(place).digest(entry),
  put: ({ place, entry, expected }, call) => new Folder(place).put(entry, expected, bytesOf(call)),
  remove: ({ place, entry }) => new Folder(place).remove(entry),
  setAside: ({ place, entry }) => new Folder(place).setAside(entry).then(() => null),
};

/** Nothing that it answers is trusted. */
export class RemoteFolder implements Side {
  readonly #peer: Peer<FolderMethods>;
  readonly #place: Place;
  #listing: Buffer = Buffer.from("null");

  constructor(peer: Peer<FolderMethods>, place: Place) {
    this.#peer = peer;
    this.#place = place;
  }

  async scan(): Promise<Entry[] | null> {
    const call = this.#peer.open("scan", { place: this.#place, known: hashOf(this.#listing) });
    const parts: Uint8Array[] = [];
    let room = (this.#place.syncFiles + 16) * LISTING_BYTES_PER_FILE;
    for await (const bytes of bytesOf(call)) {
      room -= bytes.length;
      if (room < 0) call.cancel(new SandplaneError("too_large", "its names are too long for e2b.syncFiles"));
      parts.push(bytes);
    }
    if (parts.length > 0) this.#listing = Buffer.concat(parts);
    const { data, error } = z
      .array(Entry)
      .nullable()
      .safeParse(JSON.parse(`${this.#listing}`));
    if (error) throw new Error("the sandbox listed a name that no folder can hold");
    data?.forEach(tally(this.#place, "in the sandbox"));
    return data;
  }

  async *read(entry: Entry): AsyncIterable<Uint8Array> {
    const call = this.#peer.open("read", { place: this.#place, entry });
    try {
      yield* bytesOf(call);
    } finally {
      call.cancel();
    }
  }

  async digest(entry: Entry): Promise<string> {
    return (await this.#peer.request("digest", { place: this.#place, entry })).result;
  }

  async put(entry: Entry, expected: string | null, content: AsyncIterable<Uint8Array>): Promise<string | null> {
    const call = this.#peer.open("put", { place: this.#place, entry, expected });
    try {
      if (entry.kind === "file") for await (const chunk of content) await call.send(Channel.data, chunk);
      call.end();
      return Entry.shape.stamp.nullable().parse(await call.result);
    } finally {
      call.cancel();
    }
  }

  async remove(entry: Entry): Promise<boolean> {
    return (await this.#peer.request("remove", { place: this.#place, entry })).result === true;
  }

  async setAside(entry: Entry): Promise<void> {
    await this.#peer.request("setAside", { place: this.#place, entry });
  }
}
