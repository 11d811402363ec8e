import { archiveUrl, tarOf } from "../archive/samples.ts";
import { inBothModes } from "../runner/modes.ts";
import { outputOf } from "../runner/observe.ts";
import { refusal } from "../support/fixture.ts";
import { MiB } from "./host.ts";

const DATA = Buffer.alloc(6 * MiB, 1);

inBothModes(({ concurrent: it }) => {
  it.for([
    ["files", (api, box, path) => api.send("PUT", `${box.path}/files?path=${path}`, DATA)],
    ["archives", (api, box, path) => api.send("PUT", archiveUrl(box), tarOf({ path, data: DATA }))],
  ])("refuses %s that only together pass the limit, until one is removed", async ([, put], { api, expect }) => {
    const box = await api.create({ limits: { diskMb: 16 } });
    for (const path of ["one", "two"]) expect((await put(api, box, path)).status).toBeLessThan(300);
    expect(await put(api, box, "three")).toMatchObject(refusal(507, "disk_full"));
    await outputOf(box, "rm -f one three");
    expect((await put(api, box, "three")).status).toBeLessThan(300);
    await box.delete();
  });
});
