import type { GitSeed } from "../../../protocol/api/sources.ts";
import { basicToken, type Login } from "./credentials.ts";

const COMMIT_ID = /^([\da-f]{40}|[\da-f]{64})$/i;

/** The arguments of each git command that it takes to fill the working folder. `url` holds no userinfo. */
export function cloneCommands(url: string, { ref, depth }: GitSeed): string[][] {
  const shallow = depth === undefined ? [] : [`--depth=${depth}`];
  const isCommit = COMMIT_ID.test(ref ?? "");
  if (!ref || !(isCommit || ref.startsWith("refs/"))) {
    return [["clone", "--quiet", ...shallow, ...(ref ? [`--branch=${ref}`] : []), "--", url, "."]];
  }
  // A clone can only start from a branch or a tag.
  return [
    ["init", "--quiet", ...(isCommit && ref.length === 64 ? ["--object-format=sha256"] : [])],
    ["remote", "add", "--", "origin", url],
    ...(depth === undefined ? [["fetch", "--quiet", "origin"]] : []),
    ["fetch", "--quiet", ...shallow, "--", "origin", ref],
    ["checkout", "--quiet", "--detach", "FETCH_HEAD"],
  ];
}

/** All settings go by variables, so that none shows in an argument or stays in the repository. */
export function gitEnvironment(url: URL, proxyPort: number, login: Login | undefined): Record<string, string> {
  const config = Object.entries({
    "http.proxy": `http://127.0.0.1:${proxyPort}`,
    "core.hooksPath": "/dev/null",
    // This copy is thrown away, so syncing or tidying it is wasted time.
    "core.fsync": "none",
    "maintenance.auto": "false",
    "advice.detachedHead": "false",
    ...(login && { [`http.${url.origin}/.extraHeader`]: `Authorization: Basic ${basicToken(login)}` }),
  });
  return {
    // It also holds for redirects, so https never falls back to http.
    GIT_ALLOW_PROTOCOL: url.protocol === "https:" ? "https" : "http:https",
    GIT_TERMINAL_PROMPT: "0",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_COUNT: String(config.length),
    ...Object.fromEntries(
      config.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${index}`, key],
        [`GIT_CONFIG_VALUE_${index}`, value],
      ]),
    ),
  };
}

/** What git wrote, fit for an error. It quotes servers, which may repeat a credential or redirect to a signed URL. */
export function withoutSecrets(text: string, login: Login | undefined): string {
  const secret = login?.password || login?.username;
  // Git reads an answer that names no charset as Latin-1.
  const secrets = secret ? [basicToken(login), secret, Buffer.from(secret).toString("latin1")] : [];
  return secrets
    .reduce((rest, secret) => rest.replaceAll(secret, "***"), text)
    .replace(/(?<=:\/\/)[^\s/]*@/g, "")
    .replace(/(:\/\/[^\s?]*)(\?\S*)?/g, "$1")
    .replace(/[\p{Cc} ]+/gu, " ")
    .trim();
}
