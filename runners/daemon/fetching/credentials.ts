import { unescape as decodePercents } from "node:querystring";

export interface Login {
  username: string;
  password: string;
}

export function loginOf({ username, password }: URL): Login | undefined {
  return username || password ? { username: decodePercents(username), password: decodePercents(password) } : undefined;
}

/** The login as HTTP's Basic scheme spells it. */
export function basicToken({ username, password }: Login): string {
  return Buffer.from(`${username}:${password}`).toString("base64");
}
