import { toHex } from "./bytes.ts";

function randomHex(bytes: number): string {
  return toHex(crypto.getRandomValues(new Uint8Array(bytes)));
}

/** Lowercase letters and digits, so an id fits in a host name. Ids of one kind sort by age. */
export function newId(kind: "sb" | "ex" | "tn" | "tk" | "rn" | "sl" | "sn" | "rq" | "ap" | "au" | "pv"): string {
  return kind + Date.now().toString(36).padStart(9, "0") + randomHex(7);
}

/** `sp` is an API token, `spj` a join token, `spr` a runner's credential, `spv` a preview's and `sps` a sign-in code. */
export function newSecret(kind: "sp" | "spj" | "spr" | "spv" | "sps"): string {
  return `${kind}_${randomHex(24)}`;
}
