import { PageQuery, pageOf } from "../../protocol/api/common.ts";
import { Profile, PutProfile } from "../../protocol/api/profiles.ts";
import { PatchSettings, Settings } from "../../protocol/api/settings.ts";
import { type Route, route } from "../http/route.ts";
import { deleteProfile, getProfile, listProfiles, putProfile } from "./profiles.ts";
import { getSettings, patchSettings } from "./settings.ts";

const PROFILE = { path: "/v1/profiles/{name}", scope: "manage" } as const;
const SETTINGS = { path: "/v1/settings", scope: "manage", answers: { 200: Settings } } as const;

export const policyRoutes: Route[] = [
  route(
    {
      method: "get",
      path: "/v1/profiles",
      summary: "List the profiles that this token may use",
      scope: "read",
      query: PageQuery,
      answers: { 200: pageOf(Profile) },
    },
    ({ caller }) => listProfiles(caller),
  ),
  route(
    { ...PROFILE, method: "get", scope: "read", summary: "Get a profile", answers: { 200: Profile } },
    ({ caller, params }) => getProfile(caller, params.name),
  ),
  route(
    {
      ...PROFILE,
      method: "put",
      summary: "Store a profile of the tenant's own",
      body: PutProfile,
      answers: { 200: Profile },
    },
    ({ caller, params, body }) => putProfile(caller, params.name, body),
  ),
  route({ ...PROFILE, method: "delete", summary: "Delete a profile", answers: { 204: null } }, ({ caller, params }) =>
    deleteProfile(caller, params.name),
  ),
  route({ ...SETTINGS, method: "get", summary: "Get the tenant's settings" }, ({ caller }) => getSettings(caller)),
  route(
    { ...SETTINGS, method: "patch", summary: "Change the tenant's settings", body: PatchSettings },
    ({ caller, body }) => patchSettings(caller, body),
  ),
];
