import type { Feature } from "../../../protocol/api/runners.ts";
import type { Companion, Services } from "../services.ts";

export interface Networks extends Companion {
  features: Feature[];
}

export async function openNetworks({ backend }: Services): Promise<Networks> {
  return { features: backend.isolation === "host" ? ["network"] : ["offline"], begin: () => {} };
}
