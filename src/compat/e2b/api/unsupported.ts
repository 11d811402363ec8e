import { SandplaneError } from "../../../../protocol/errors.ts";
import { type DoorRoute, type DoorSpec, doorRoute } from "../../door.ts";
import { API_DOOR } from "../doors.ts";

const UNSUPPORTED: Record<string, string[]> = {
  "Template builds and tags are not supported by Sandplane: name an image or a snapshot as the template": [
    ...["get /templates", "post /templates", "get /v2/templates", "post /v2/templates", "post /v3/templates"],
    ...["get /templates/aliases/{alias}", "post /templates/tags", "delete /templates/tags"],
    ...["get /templates/{template}", "get /templates/{template}/tags", "get /templates/{template}/files/{hash}"],
    ...["post /v2/templates/{template}/builds/{build}", "get /templates/{template}/builds/{build}/status"],
  ],
  "Volumes are not supported by Sandplane: use a snapshot, or a mount through its own API": [
    ...["get /volumes", "post /volumes", "get /volumes/{volume}", "delete /volumes/{volume}"],
  ],
  "E2B's secrets are not supported by Sandplane: use its own, at /v1/secrets": [
    ...["get /secrets", "post /secrets", "get /secrets/{secret}", "post /secrets/{secret}", "delete /secrets/{secret}"],
  ],
  "Metrics of several sandboxes at once are not supported by Sandplane: ask for each": ["get /sandboxes/metrics"],
  "Sandbox logs are not supported by Sandplane: list the sandbox's execs, or read the audit log": [
    ...["get /sandboxes/{id}/logs", "get /v2/sandboxes/{id}/logs"],
  ],
};

export const unsupportedRoutes: DoorRoute[] = Object.entries(UNSUPPORTED).flatMap(([message, endpoints]) =>
  endpoints.map((endpoint) => {
    const [method, path] = endpoint.split(" ") as [DoorSpec["method"], string];
    const spec = { method, path, scope: "any", forBound: true, action: "e2b.unsupported", kind: "look" } as const;
    return doorRoute(API_DOOR, spec, () => Promise.reject(new SandplaneError("not_supported", message)));
  }),
);
