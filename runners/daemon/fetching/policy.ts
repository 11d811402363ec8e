import { readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import { SandplaneError } from "../../../protocol/errors.ts";
import type { Settings } from "../settings.ts";
import { getsHuggingFaceToken, hostMatches } from "./hosts.ts";

/** Its errors repeat no setting's value, which could be the token itself by mistake. */
function readToken(settings: Settings["artifacts"], env: NodeJS.ProcessEnv): string {
  const { huggingFaceTokenFile: file, huggingFaceTokenVariable: variable } = settings;
  const unusable = (why: string): Error =>
    new Error(
      `artifacts.sendHuggingFaceToken is on, but artifacts.huggingFaceToken${file ? "File" : "Variable"} ${why}`,
    );
  let token: string;
  try {
    token = (file ? readFileSync(file, "utf8") : (env[variable] ?? "")).trim();
  } catch (error) {
    throw unusable(`cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
  if (!/^[!-~]+$/.test(token)) throw unusable("does not lead to a token");
  return token;
}

/** What the operator allows of downloads. The function that it returns refuses a URL, or gives its headers. */
export function artifactPolicy(
  settings: Settings["artifacts"],
  env: NodeJS.ProcessEnv,
): (url: URL) => OutgoingHttpHeaders {
  const token = settings.sendHuggingFaceToken ? readToken(settings, env) : undefined;
  return (url) => {
    if (!hostMatches(url, settings.allowedHosts)) {
      throw new SandplaneError("forbidden", `the runner's artifacts.allowedHosts does not list ${url.hostname}`);
    }
    return token && getsHuggingFaceToken(url) ? { authorization: `Bearer ${token}` } : {};
  };
}
