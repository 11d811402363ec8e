import { mkdirSync } from "node:fs";
import type { Sandbox } from "e2b";
import type { Feature } from "../../../protocol/api/runners.ts";
import type { Enforcement } from "../../../protocol/api/sandboxes.ts";
import { Turns } from "../../../protocol/async.ts";
import { hasCode, messageOf } from "../../../protocol/errors.ts";
import type { GuestBoot } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Guest } from "../../daemon/guest.ts";
import type { Backend, BackendContext, Shape } from "../backend.ts";
import { GUEST_SCRIPT, withOwnLibraries } from "../runtime.ts";
import type { Slot } from "../slot.ts";
import { CommandPeer, runScript } from "./commands.ts";
import { GuestPeer } from "./guest-peer.ts";
import { Installer } from "./install.ts";
import { REMOTE_FOLDER } from "./remote/layout.ts";
import { Service } from "./service.ts";
import { Mounts, type Pair, pairOf } from "./sync/mounts.ts";
import type { FolderMethods } from "./sync/wire.ts";
import { openTemplates } from "./templates.ts";

/** A stopped sandbox is paused by its timeout, which spares a delete or a quick start the wait for a pause. */
const LINGER_MS = 3000;

interface Note {
  /** The service's id for it. */
  id?: string;
  /** Whether a guest may be running. */
  running?: boolean;
  /** Whether a sandbox has had it. */
  used?: boolean;
  mounted?: boolean;
  /** Unknown while it is being changed. */
  online?: boolean | undefined;
  /** The mounts, until all that the sandbox changed is known to be back. */
  pairs?: Pair[];
}

/** What is held in memory for a slot. */
interface Held {
  turns: Turns;
  sandbox?: Sandbox | undefined;
  mounts?: Mounts | undefined;
  peer?: GuestPeer | undefined;
  keepAlive?: NodeJS.Timeout;
  /** Only other settings can change this, so a repeated delete does not resume the sandbox to find it out again. */
  overLimit?: unknown;
}

const noteOf = (slot: Slot): Note => slot.readNote<Note>() ?? {};
const note = (slot: Slot, change: Note): void => slot.writeNote({ ...noteOf(slot), ...change });

/** Sandboxes at an E2B-compatible service. Each runs the usual guest, reached over a command's stdin and stdout. */
class E2bBackend implements Backend {
  readonly isolation = "e2b";
  readonly enforcement: Enforcement = { cpus: "watchdog", memoryMb: "watchdog", pids: "watchdog", diskMb: "watchdog" };
  readonly features: Feature[] = ["root", "writableRoot", "mounts"];
  readonly shortfalls = [
    "the e2b backend has no allow lists or bound secrets, and a sandbox gets no more than its template's size",
    "a read-only root is kept only by the template's file permissions",
  ];
  readonly startMs = LIMITS.remoteStartMs;
  readonly images: ReturnType<typeof openTemplates>;
  readonly network = { features: ["network"] as Feature[], set: this.#setOnline.bind(this) };
  readonly #context: BackendContext;
  readonly #service: Service;
  readonly #installer: Installer;
  readonly #held = new Map<string, Held>();
  #surveyed = false;

  constructor(context: BackendContext, service: Service, installer: Installer) {
    this.#context = context;
    this.#service = service;
    this.#installer = installer;
    this.images = openTemplates(context);
  }

  launch(slot: Slot, shape: Shape): Promise<void> {
    return this.#inTurn(slot, async (held) => {
      const pairs = shape.mounts.map(pairOf);
      mkdirSync(slot.artifactsFolder, { recursive: true });
      if (!noteOf(slot).id) this.#hold(slot, held, await this.#create(slot, shape));
      const sandbox = await this.#require(slot, held);
      note(slot, { running: true });
      await this.#installer.install(sandbox);
      const boot: GuestBoot = {
        mode: "remote",
        cgroups: null,
        measureDisk: true,
        allowRoot: shape.allowRoot,
        mounts: pairs.map(({ target }) => target),
        folders: { root: "", socket: REMOTE_FOLDER },
      };
      const guest = [...withOwnLibraries(this.#installer.runtime, GUEST_SCRIPT), JSON.stringify(boot)];
      await runScript(sandbox, this.#installer.agent("start", ...guest));
      held.mounts = this.#mountsOf(slot, sandbox, pairs);
      held.overLimit = undefined;
      // Once it has had its mounts it must start even if they cannot be synced, so that its user can put that right.
      if (!noteOf(slot).mounted) await held.mounts.sync();
      note(slot, { pairs, mounted: pairs.length > 0 });
    });
  }

  connect(slot: Slot): Promise<Guest> {
    return this.#inTurn(slot, async (held) => {
      const sandbox = await this.#require(slot, held);
      held.mounts ??= this.#mountsOf(slot, sandbox, noteOf(slot).pairs ?? []);
      const peer = await new GuestPeer(held.mounts).dial(sandbox, this.#installer.agent("link"));
      held.peer = peer;
      return { slot, peer, gone: peer.gone };
    });
  }

  canResize(): boolean {
    return true;
  }

  setLimits(): void {}

  /** If the service is out of reach, the note stays for the next try, and the timeout pauses the sandbox. */
  destroy(slot: Slot): Promise<void> {
    return this.#inTurn(slot, async (held) => {
      held.peer?.close("the guest has gone");
      if (noteOf(slot).running) await this.#settle(slot, held).catch(this.#warn(slot, "finish stopping it"));
      this.#hold(slot, held, undefined);
    });
  }

  /** Fails, and keeps the sandbox, while it may hold changes that have not come back. */
  async remove(slot: Slot): Promise<void> {
    await this.#inTurn(slot, async (held) => {
      if (held.overLimit) throw held.overLimit;
      if (noteOf(slot).pairs?.some(({ writable }) => writable)) await this.#settle(slot, held);
      const { id } = noteOf(slot);
      if (id) await this.#service.kill(id);
      // The answer to its create may have been lost.
      else if (slot.readNote())
        await this.#service.killWhere((slotId) => slotId === slot.id).catch(this.#warn(slot, "look for it"));
      slot.clearNote();
    });
    this.#held.delete(slot.id);
  }

  async isEmpty(slot: Slot): Promise<boolean> {
    return !noteOf(slot).used && slot.empty;
  }

  tidy(slots: Slot[]): Promise<void> {
    return this.#service.killWhere((slotId) => !slots.some(({ id }) => id === slotId));
  }

  async #create(slot: Slot, { image }: Shape): Promise<Sandbox> {
    note(slot, {});
    const sandbox = await this.#service.create(this.images.nameOf(image), slot.id);
    note(slot, { id: sandbox.sandboxId, online: false });
    if (this.#surveyed) return sandbox;
    this.#surveyed = true;
    if (await this.#service.isOffline(sandbox.sandboxId)) this.network.features.push("offline");
    else this.shortfalls.push("the service did not confirm that it keeps the network off, so that is not offered");
    return sandbox;
  }

  #setOnline(slot: Slot, online: boolean): Promise<void> {
    return this.#inTurn(slot, async () => {
      const before = noteOf(slot);
      note(slot, { used: true, online: undefined });
      if (before.id && before.online !== online) await this.#service.setOnline(before.id, online);
      note(slot, { online });
    });
  }

  /** Ends the workload, and then brings back what it changed. */
  async #settle(slot: Slot, held: Held): Promise<void> {
    const sandbox = await this.#find(slot, held);
    const writable = noteOf(slot).pairs?.filter((pair) => pair.writable) ?? [];
    await held.mounts?.close();
    const mounts = sandbox && this.#mountsOf(slot, sandbox, writable);
    try {
      if (sandbox) await runScript(sandbox, this.#installer.agent("stop"));
      note(slot, { running: false });
      await mounts?.bringBack();
      slot.writeNote({ ...noteOf(slot), pairs: undefined });
    } catch (error) {
      if (hasCode(error, "too_large")) held.overLimit = error;
      throw error;
    } finally {
      await mounts?.close();
      held.mounts = undefined;
      this.#hold(slot, held, undefined);
      if (sandbox) await this.#service.pauseIn(sandbox.sandboxId, LINGER_MS).catch(this.#warn(slot, "pause it"));
    }
  }

  /** Always asks, because the service may have paused it since. */
  async #find(slot: Slot, held: Held): Promise<Sandbox | undefined> {
    const { id } = noteOf(slot);
    this.#hold(slot, held, id ? await this.#service.connect(id) : undefined);
    return held.sandbox;
  }

  /** Its timeout is put off for as long as it is held. */
  #hold(slot: Slot, held: Held, sandbox: Sandbox | undefined): void {
    clearInterval(held.keepAlive);
    held.sandbox = sandbox;
    if (!sandbox) return;
    const extend = (): unknown => this.#service.pauseIn(sandbox.sandboxId).catch(this.#warn(slot, "keep it alive"));
    held.keepAlive = setInterval(extend, this.#context.settings.e2b.timeoutMs / 4).unref();
  }

  async #require(slot: Slot, held: Held): Promise<Sandbox> {
    const sandbox = held.sandbox ?? (await this.#find(slot, held));
    if (sandbox) return sandbox;
    throw new Error(`the E2B service no longer has ${noteOf(slot).id}, which held the sandbox's files`);
  }

  #mountsOf(slot: Slot, sandbox: Sandbox, pairs: Pair[]): Mounts {
    return new Mounts(slot, pairs, this.#context.settings.e2b, () =>
      new CommandPeer<FolderMethods>().dial(sandbox, this.#installer.agent("serve-folders")),
    );
  }

  #inTurn<T>(slot: Slot, work: (held: Held) => Promise<T>): Promise<T> {
    const held = this.#held.get(slot.id) ?? { turns: new Turns() };
    this.#held.set(slot.id, held);
    return held.turns.take(() => work(held));
  }

  #warn(slot: Slot, doing: string): (error: unknown) => void {
    return (error) =>
      this.#context.log.warn({ remoteId: noteOf(slot).id, cause: messageOf(error) }, `could not ${doing}`);
  }
}

export async function openE2b(context: BackendContext): Promise<Backend> {
  const service = await Service.open(context.settings.e2b, context.runnerId);
  return new E2bBackend(context, service, await Installer.open(context));
}
