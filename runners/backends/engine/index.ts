import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Feature } from "../../../protocol/api/runners.ts";
import type { Enforcement, Isolation, SandboxLimits } from "../../../protocol/api/sandboxes.ts";
import { GUEST_READY, GUEST_SOCKET } from "../../../protocol/guest.ts";
import { connectGuest } from "../../daemon/guest.ts";
import { BRIEF_FILE, type Brief } from "../../linux/brief.ts";
import type { Backend, BackendContext, OpenBackend, Shape } from "../backend.ts";
import type { Slot } from "../slot.ts";
import { EngineError } from "./api.ts";
import { Chores } from "./chores.ts";
import { connect } from "./connect.ts";
import { Containers } from "./containers.ts";
import { placeFixtures } from "./fixtures.ts";
import { makeMountPoints, prepareFolders, removeFiles } from "./folders.ts";
import { guestSpec, type Setting } from "./guest-spec.ts";
import { EngineImages, ownerFor } from "./images.ts";
import { keepContainer, keepsContainer } from "./kept-root.ts";
import { asOci, resourcesOf, tmpMb } from "./limits.ts";
import type { EngineName } from "./sockets.ts";
import { survey } from "./survey.ts";

interface Parts extends Setting {
  containers: Containers;
  chores: Chores;
}

/** A guest that is pid 1 of a container. After its start the engine is off the path: execs go by the guest's socket. */
class EngineBackend implements Backend {
  readonly isolation: Isolation;
  readonly enforcement: Enforcement;
  readonly features: Feature[];
  readonly shortfalls: string[];
  readonly #parts: Parts;
  /** A launch that has passed its deadline may still be about to make its container. */
  readonly #creating = new Map<string, Promise<unknown>>();

  constructor(parts: Parts) {
    this.#parts = parts;
    this.isolation = parts.survey.gvisor ? "gvisor" : parts.engine.name;
    this.enforcement = parts.survey.enforcement;
    this.features = parts.survey.features;
    this.shortfalls = parts.survey.shortfalls;
  }

  async prepareImage(shape: Shape): Promise<void> {
    await this.#parts.images.prepare(shape.image, ownerFor(shape));
  }

  dropImage(id: string): Promise<void> {
    return this.#parts.images.drop(id);
  }

  async launch(slot: Slot, shape: Shape): Promise<void> {
    const creating = this.#create(slot, shape);
    this.#creating.set(slot.id, creating);
    await creating.finally(() => this.#creating.delete(slot.id));
    const start = (): Promise<string> =>
      this.#parts.containers.start(this.#name(slot), (text) => text.endsWith(GUEST_READY));
    // Podman cleans up after a stop in the background, and that can undo a start that follows at once.
    const said = (await start()) || (await this.#parts.containers.stop(this.#name(slot)).then(start));
    const socket = join(slot.socketFolder, GUEST_SOCKET);
    if (!said.endsWith(GUEST_READY) || !existsSync(socket)) throw this.#startFailure(said);
    // The guest cannot unmount the folder. But it is then empty for good: nothing can be made in a removed one.
    renameSync(socket, join(slot.path, GUEST_SOCKET));
    rmSync(slot.socketFolder, { recursive: true });
  }

  /** A container's `/tmp` cannot grow, and gVisor cannot change limits, though its watchdog keeps lower ones. */
  canResize(from: SandboxLimits, to: SandboxLimits): boolean {
    const noHigher = to.cpus === from.cpus && to.memoryMb <= from.memoryMb && to.pids <= from.pids;
    return tmpMb(to) <= tmpMb(from) && (noHigher || !this.#parts.survey.gvisor);
  }

  async setLimits(slot: Slot, limits: SandboxLimits): Promise<void> {
    const { engine, survey } = this.#parts;
    if (survey.gvisor) return;
    const resources = resourcesOf(limits, survey.applied, survey.gvisor);
    if (Object.keys(resources).length === 0) return;
    const path = `/containers/${this.#name(slot)}/update`;
    if (engine.name === "docker") await engine.api.call("POST", path, resources);
    else await engine.api.call("POST", `/libpod${path}`, asOci(resources));
  }

  async destroy(slot: Slot): Promise<void> {
    await this.#creating.get(slot.id)?.catch(() => {});
    if (!slot.readNote()) return;
    const { containers } = this.#parts;
    try {
      await (keepsContainer(slot) ? containers.stop(this.#name(slot)) : containers.remove(this.#name(slot)));
      slot.clearNote();
    } catch (error) {
      if (error instanceof EngineError) throw error;
      // The engine is down, and its container may have outlived it. The note stays, for the next launch to clear.
      const guest = await connectGuest(slot).catch(() => undefined);
      await guest?.peer.request("guest.exit", null).catch(() => {});
    }
  }

  async remove(slot: Slot): Promise<void> {
    const { containers, context, chores } = this.#parts;
    if (keepsContainer(slot)) await containers.remove(this.#name(slot));
    await removeFiles(slot, context.launcher, chores);
  }

  async isEmpty(slot: Slot): Promise<boolean> {
    try {
      return !keepsContainer(slot) && slot.empty;
    } catch {
      // What cannot be read may still be somebody's.
      return false;
    }
  }

  async tidy(slots: Slot[]): Promise<void> {
    const { containers } = this.#parts;
    const strays = (await containers.list()).filter(({ slotId }) => !slots.some(({ id }) => id === slotId));
    await Promise.all(strays.map(({ id }) => containers.remove(id)));
  }

  async #create(slot: Slot, shape: Shape): Promise<void> {
    const { containers, chores, survey, context } = this.#parts;
    const made = prepareFolders(slot, survey.owner);
    if (ownerFor(shape) === "user") made.push("/");
    slot.writeNote({});
    await makeMountPoints(slot, shape.mounts, chores);
    const spec = guestSpec(this.#parts, slot, shape);
    const mounted = Object.fromEntries(shape.mounts.map(({ target, device, inode }) => [target, `${device}:${inode}`]));
    const { kernel, ownUsers, gvisor } = survey;
    const brief: Brief = { kernel, ownUsers, gvisor, mounted, handOver: made.filter((path) => !(path in mounted)) };
    if (shape.readOnlyRoot) await containers.create(spec);
    else brief.rootSinceMs = await keepContainer(slot, shape, spec, containers, context.log);
    writeFileSync(join(slot.socketFolder, BRIEF_FILE), JSON.stringify(brief));
  }

  #startFailure(said: string): Error {
    if (this.#parts.survey.gvisor && (said.endsWith(GUEST_READY) || /listen/i.test(said)))
      return new Error(`the guest's socket does not reach the host: give runsc the flag --host-uds=create\n${said}`);
    // The runtime prints the source around an error before the error itself.
    return new Error(
      /^ *\^\n(?:error: )?(.*)/m.exec(said)?.[1] ?? (said.trim() || "the guest exited before it listened"),
    );
  }

  #name(slot: Slot): string {
    return slot.tag(this.#parts.context.runnerId);
  }
}

async function open(name: EngineName, context: BackendContext): Promise<Backend> {
  const { runnerId, base, settings, systemImage, runtime } = context;
  const engine = await connect(name, settings.engine);
  const containers = new Containers(engine, runnerId, settings.engine.runtime);
  const images = new EngineImages(engine.api, runnerId, settings.engine.sibling);
  const chores = new Chores(containers, images, systemImage);
  const found = await survey(engine, containers, chores, context).catch(async (error) => {
    await images.drop(systemImage.id).catch(() => {});
    throw error;
  });
  const fixtures = placeFixtures(base, runtime);
  return new EngineBackend({ context, engine, containers, images, chores, fixtures, survey: found });
}

export const openDocker: OpenBackend = (context) => open("docker", context);
export const openPodman: OpenBackend = (context) => open("podman", context);
