import { app } from "./app.ts";

export { Hub } from "./hub/hub.ts";

export default { fetch: app.fetch };
