import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import dns, { type Answer, type OptAnswer } from "dns-packet";
import { plainName } from "./rules.ts";
import { codeOf } from "./upstream.ts";

const CODE = { ok: 0, failure: 2, noSuchName: 3, refused: 5 };
const [PLAIN_UDP_BYTES, TCP_BYTES] = [512, 0xffff];
const LONGEST_QUERY = 1232;

/** The data of a name's records of one type. It fails with a resolver's codes. */
export type LookUp = (name: string, type: string) => Promise<unknown[] | "refused">;

async function find(lookUp: LookUp, asked: string, type: string): Promise<{ code: number; found?: unknown[] }> {
  const name = plainName(asked);
  if (!name) return { code: CODE.noSuchName };
  try {
    const found = await lookUp(name, type);
    return found === "refused" ? { code: CODE.refused } : { code: CODE.ok, found };
  } catch (error) {
    return { code: { ENOTFOUND: CODE.noSuchName, ENODATA: CODE.ok }[codeOf(error) ?? ""] ?? CODE.failure };
  }
}

/** Only a query's name and type go any further. It fails if the query is malformed. */
export async function answerQuery(query: Uint8Array, lookUp: LookUp, over: "udp" | "tcp"): Promise<Buffer> {
  if (query.length > LONGEST_QUERY) throw new Error("the query is too long");
  const { id, questions = [], additionals = [] } = dns.decode(Buffer.from(query));
  const [question] = questions;
  if (!question || questions.length > 1) throw new Error("a query has one question");
  const { name, type } = question;
  const { code, found = [] } = await find(lookUp, name, type);
  // Nothing may be cached, because the rule can change.
  const answers = found.map((data) => ({ name, type, ttl: 0, data }) as Answer);
  const flags = dns.RECURSION_DESIRED | dns.RECURSION_AVAILABLE | code;
  const whole = dns.encode({ type: "response", id, flags, questions, answers });
  const offered = additionals.find((each): each is OptAnswer => each.type === "OPT")?.udpPayloadSize ?? 0;
  if (whole.length <= (over === "tcp" ? TCP_BYTES : Math.max(PLAIN_UDP_BYTES, offered))) return whole;
  return dns.encode({ type: "response", id, flags: flags | dns.TRUNCATED_RESPONSE, questions });
}

/** Over TCP each message follows its length. */
export async function answerStream(client: Duplex, lookUp: LookUp): Promise<void> {
  async function* answers(): AsyncGenerator<Buffer> {
    let unread = Buffer.alloc(0);
    for await (const bytes of client.iterator({ destroyOnReturn: false })) {
      unread = Buffer.concat([unread, bytes]);
      while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE()) {
        const end = 2 + unread.readUInt16BE();
        const answer = await answerQuery(unread.subarray(2, end), lookUp, "tcp");
        unread = unread.subarray(end);
        yield Buffer.concat([Uint8Array.of(answer.length >> 8, answer.length), answer]);
      }
    }
  }
  await pipeline(answers, client).catch(() => client.destroy());
}
