import { parse } from "../../../http/parse.ts";
import { KEYED } from "../../../http/route.ts";
import { type DoorRoute, doorRoute } from "../../door.ts";
import { API_DOOR } from "../doors.ts";
import { create } from "./create.ts";
import { connect, kill } from "./lifecycle.ts";
import { bodyOf, Connect, NewSandbox } from "./requests.ts";
import { viewConnected } from "./view.ts";

const CHANGE = { method: "post", scope: "sandboxes", kind: "change" } as const;

export const e2bApiRoutes: DoorRoute[] = [
  ...["/sandboxes", "/v2/sandboxes"].flatMap((path) => [
    doorRoute(API_DOOR, { ...CHANGE, path, action: "sandbox.create", status: 201 }, async ({ caller, context }) => {
      const key = parse(KEYED, context.req.header(), "headers")["idempotency-key"];
      return viewConnected(caller, context, await create(caller, await bodyOf(NewSandbox, context), key));
    }),
    doorRoute(
      API_DOOR,
      { ...CHANGE, path: `${path}/{id}/connect`, action: "sandbox.resume" },
      async ({ caller, sandboxId, context }) => {
        const { row, resumed } = await connect(caller, sandboxId, await bodyOf(Connect, context));
        return Response.json(await viewConnected(caller, context, row), { status: resumed ? 201 : 200 });
      },
    ),
  ]),
  doorRoute(
    API_DOOR,
    { ...CHANGE, method: "delete", path: "/sandboxes/{id}", action: "sandbox.delete", status: 204 },
    ({ caller, sandboxId }) => kill(caller, sandboxId),
  ),
];
