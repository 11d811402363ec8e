import { z } from "zod";
import type { Network } from "../../../protocol/api/network.ts";
import type { Feature } from "../../../protocol/api/runners.ts";
import { withDeadline } from "../../../protocol/async.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Run } from "../run.ts";
import { type Confidant, openSecrets } from "../secrets/index.ts";
import type { Companion, Services } from "../services.ts";
import type { SandboxRecord } from "../store.ts";
import { Denials } from "./denials.ts";
import { Gate } from "./gate.ts";
import { openOutlet } from "./outlet.ts";
import { Upstream } from "./upstream.ts";

export interface Networks extends Companion {
  features: Feature[];
}

interface RunNetwork {
  confidant: Promise<Confidant>;
  /** The latest that was asked for. */
  rule: Network;
  gate?: Gate;
  opened?: Promise<void> | undefined;
}

const inTime = <T>(work: Promise<T>): Promise<T> =>
  withDeadline(work, LIMITS.startMs, () => new Error("the guest did not open its network"));

/** An adopted guest may be waiting with connections, which must be refused. An older one knows no such call. */
function wasOpened({ peer }: Run): Promise<boolean> {
  return inTime(peer.request("network.isOpen", null)).then(
    ({ result }) => result === true,
    () => false,
  );
}

/** Gives each run its secrets, and a way out once its rule is first something other than `off`. */
export async function openNetworks(services: Services): Promise<Networks> {
  const { backend, settings, log } = services;
  const secrets = await openSecrets(services);
  if (backend.isolation === "host")
    return { features: ["network"], begin: async (run, record) => void (await secrets.begin(run, record)) };
  if (backend.network) {
    const { features, set } = backend.network;
    const change = (run: Run, { network }: SandboxRecord): Promise<void> => set(run.slot, network === "on");
    return {
      features,
      change,
      begin: (run, record) => Promise.all([change(run, record), secrets.begin(run, record)]).then(() => {}),
    };
  }

  const [upstream, denials] = [new Upstream(settings.network), new Denials(services)];
  const runs = new WeakMap<Run, RunNetwork>();
  let warned = false;

  async function open(run: Run, record: SandboxRecord, network: RunNetwork): Promise<void> {
    const confidant = await network.confidant;
    await confidant.beTrusted();
    const gate = new Gate({
      upstream,
      confidant,
      needsNames: record.secrets.length > 0,
      standIn: async (name) => z.ipv4().parse((await run.peer.request("network.standIn", { name })).result.address),
      onDenial: (refusal) => denials.add(record.id, refusal),
    });
    network.gate = gate;
    gate.setRule(network.rule);
    const cause = await openOutlet(run, gate);
    if (cause === undefined || warned) return;
    warned = true;
    log.warn({ cause }, "sandboxes reach the network only by proxy variables: for all programs, load nft_redir");
  }

  function ensureOpen(run: Run, record: SandboxRecord, network: RunNetwork): Promise<void> {
    network.opened ??= open(run, record, network).catch((error) => {
      network.opened = undefined;
      throw error;
    });
    return inTime(network.opened);
  }

  return {
    features: ["offline", "network", "networkRules"],

    async begin(run, record) {
      const network: RunNetwork = { confidant: secrets.begin(run, record), rule: record.network };
      runs.set(run, network);
      await network.confidant;
      const adopted = record.generation > 0 && record.state !== "stopped";
      if (network.rule !== "off" || (adopted && (await wasOpened(run)))) await ensureOpen(run, record, network);
    },

    async change(run, record) {
      const network = runs.get(run) as RunNetwork;
      network.rule = record.network;
      network.gate?.setRule(record.network);
      if (record.network !== "off") await ensureOpen(run, record, network);
    },
  };
}
