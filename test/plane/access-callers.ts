import { Scope } from "../../protocol/api/access.ts";
import { sleep } from "../../protocol/async.ts";
import { IN_SANDBOX } from "../../src/audit/actions.ts";
import { apiClient } from "../support/api.ts";
import { ALLOWED } from "./access-samples.ts";
import { TENANT_SCOPES } from "./access-world.ts";

const AGENT_SCOPES = TENANT_SCOPES.slice(0, 5);

/** Each caller: what it must get, and how to make its client for a scene. Another front door sends the client's `token` its own way. */
export function callersOf(stack, { scope, template, sample, inSandbox = template.startsWith(IN_SANDBOX) }) {
  const anonymous = { url: stack.url, raw: (method, path, init) => fetch(stack.url + path, { ...init, method }) };
  const given = (scopes, outcome) => (scope === "any" || scopes.includes(scope) ? outcome : 403);
  const alone = sample.alsoScope ? 403 : ALLOWED;
  const withScope = (own) => given([own], (sample.onlyScope ?? own) === own ? alone : 404);
  const { bound = inSandbox ? ALLOWED : 403, limited = inSandbox ? 404 : ALLOWED } = sample;
  const { boundElsewhere = inSandbox && bound === ALLOWED ? 404 : bound } = sample;
  const { stranger = inSandbox || template.includes("{id}") ? 404 : null } = sample;
  const strong = { scopes: [scope === "any" ? "approvals" : scope] };
  const revoked = async ({ mint }) => {
    const client = await mint(strong);
    await stack.admin.ok("DELETE", `/v1/tokens/${client.id}`);
    return client;
  };
  const expired = async ({ mint }) => {
    const client = await mint({ ...strong, expiresInMs: 1 });
    while (Date.now() <= Date.parse(client.expiresAt)) await sleep(2);
    return client;
  };
  const elsewhere = async ({ mint, owner }) => mint({ sandboxId: (await owner.create()).id });
  return [
    ["no token", 401, () => anonymous],
    ["an unknown token", 401, () => apiClient(stack.url, "sp_unknown")],
    ["a revoked token", 401, revoked],
    ["an expired token", 401, expired],
    ...Scope.options.map((own) => [
      `the ${own} scope`,
      own === "admin" ? ALLOWED : withScope(own),
      ({ mint }) => mint({ scopes: [own] }),
    ]),
    ["another tenant", given(TENANT_SCOPES, stranger), (scene) => scene.stranger.owner],
    ["a token bound to it", given(AGENT_SCOPES, bound), ({ mint, sandbox }) => mint({ sandboxId: sandbox.id })],
    ["a token bound to another sandbox", given(AGENT_SCOPES, boundElsewhere), elsewhere],
    ["a token of other profiles", given(AGENT_SCOPES, limited), ({ mint }) => mint({ profiles: ["workstation"] })],
    [
      "a token of its profile",
      given(AGENT_SCOPES, sample.ownProfile ?? (sample.onlyScope ? 404 : ALLOWED)),
      ({ mint }) => mint({ profiles: ["default"] }),
    ],
  ].map(([who, wanted, make]) => ({ who, wanted, make }));
}
