import { Turns, withDeadline } from "../../../protocol/async.ts";
import { HOSTNAME } from "../../../protocol/guest.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { type EngineApi, unlessStatus } from "./api.ts";
import type { Engine } from "./connect.ts";

const LABELS = { runner: "dev.sandplane.runner", slot: "dev.sandplane.slot" };
const MOST_OUTPUT = 8000;

export interface Bind {
  source: string;
  target: string;
  writable?: boolean;
  /** Leaves out what is mounted beneath the source, which would stay writable in a read-only bind. */
  alone?: boolean;
}

export interface ContainerSpec {
  name: string;
  /** Only a guest's container has one. */
  slotId?: string;
  image: string;
  argv: string[];
  env?: string[];
  binds: Bind[];
  /** Folders of the image that become mounts of their own, with their files. They go with the container. */
  volumes?: string[];
  capabilities: string[];
  writableRoot?: boolean;
  allowSetuid?: boolean;
  /** More of the engine's `HostConfig`. */
  host?: object;
}

/** One runner's containers, on an engine that it may share. */
export class Containers {
  /** Rootless Podman can make the engine's user the sandbox's, so that files on both sides have one owner. */
  readonly keepsId: boolean;
  readonly #engine: Engine;
  readonly #creates = new Turns();
  readonly #api: EngineApi;
  readonly #runnerId: string;
  readonly #runtime: string | undefined;

  constructor(engine: Engine, runnerId: string, runtime: string | undefined) {
    const { name, security, version, api } = engine;
    const recent = version.localeCompare("4.3", "en", { numeric: true }) >= 0;
    this.keepsId = name === "podman" && security.includes("rootless") && recent;
    this.#engine = engine;
    this.#api = api;
    this.#runnerId = runnerId;
    this.#runtime = runtime;
  }

  create(spec: ContainerSpec): Promise<void> {
    // Podman reads its subordinate ids for each, by a call that fails when two run at once.
    return this.keepsId ? this.#creates.take(() => this.#create(spec)) : this.#create(spec);
  }

  async #create(spec: ContainerSpec): Promise<void> {
    await this.#api.call("POST", `/containers/create?name=${spec.name}`, {
      Image: spec.image,
      Entrypoint: spec.argv.slice(0, 1),
      Cmd: spec.argv.slice(1),
      Env: spec.env ?? [],
      User: "0:0",
      WorkingDir: "/",
      Hostname: HOSTNAME,
      Labels: { [LABELS.runner]: this.#runnerId, [LABELS.slot]: spec.slotId ?? "" },
      Volumes: Object.fromEntries((spec.volumes ?? []).map((path) => [path, {}])),
      Healthcheck: { Test: ["NONE"] },
      StopSignal: "SIGKILL",
      StopTimeout: 0,
      HostConfig: {
        Runtime: this.#runtime,
        NetworkMode: "none",
        IpcMode: "private",
        CgroupnsMode: "private",
        ...(this.keepsId && { UsernsMode: "keep-id:uid=1000,gid=1000" }),
        Init: false,
        CapDrop: ["ALL"],
        CapAdd: spec.capabilities,
        SecurityOpt: [
          ...(spec.allowSetuid ? [] : ["no-new-privileges"]),
          // The alternative is to relabel the host's `/usr` and every mounted folder.
          ...(this.#engine.security.includes("selinux") ? ["label=disable"] : []),
        ],
        ReadonlyRootfs: !spec.writableRoot,
        LogConfig: { Type: "none" },
        Mounts: spec.binds.map((bind) => this.#mountOf(bind)),
        ...spec.host,
      },
    });
  }

  /** Resolves with what it printed, once that is `enough` or it has closed its output. */
  async start(name: string, enough = (_said: string): boolean => false): Promise<string> {
    // Podman attaches to no container that has stopped and is not yet cleaned up.
    if (this.#engine.name === "podman") await this.#api.call("POST", `/libpod/containers/${name}/init`);
    const output = await this.#api.attach(name);
    const listen = async (): Promise<string> => {
      let said = "";
      for await (const text of output.text) {
        said = (said + text).slice(-MOST_OUTPUT);
        if (enough(said)) break;
      }
      return said;
    };
    try {
      await this.#api.call("POST", `/containers/${name}/start`);
      return await withDeadline(listen(), LIMITS.prepareMs, () => new Error(`container ${name} did not finish`));
    } finally {
      output.close();
    }
  }

  /** Starts a container, and fails with its output unless it exits with 0. */
  async finish(name: string): Promise<string> {
    const said = await this.start(name);
    const { StatusCode } = await this.#api.call<{ StatusCode: number }>("POST", `/containers/${name}/wait`);
    if (StatusCode !== 0) throw new Error(said.trim() || `container ${name} exited with ${StatusCode}`);
    return said;
  }

  /** Makes a container for as long as `work` takes, which by default is one run. */
  async briefly(spec: ContainerSpec, work = (): Promise<string> => this.finish(spec.name)): Promise<string> {
    await this.create(spec);
    return work().finally(() => this.remove(spec.name));
  }

  async exists(name: string): Promise<boolean> {
    return Boolean(await this.#api.call("GET", `/containers/${name}/json`).catch(unlessStatus(404)));
  }

  /** Keeps its writable root. */
  async stop(name: string): Promise<void> {
    await this.#api.call("POST", `/containers/${name}/stop?t=0`).catch(unlessStatus(404));
  }

  async remove(name: string): Promise<void> {
    await this.#api.call("DELETE", `/containers/${name}?force=true&v=true`).catch(unlessStatus(404));
  }

  async list(): Promise<Array<{ id: string; slotId: string | undefined }>> {
    const filters = encodeURIComponent(JSON.stringify({ label: [`${LABELS.runner}=${this.#runnerId}`] }));
    const path = `/containers/json?all=true&filters=${filters}`;
    const all = await this.#api.call<Array<{ Id: string; Labels: Record<string, string> }>>("GET", path);
    return all.map(({ Id, Labels }) => ({ id: Id, slotId: Labels[LABELS.slot] }));
  }

  #mountOf({ source, target, writable, alone }: Bind): object {
    // Podman joins these fields into a list of options, and then parses that.
    const unsafe = this.#engine.name === "podman" && [source, target].find((path) => /[,"\r\n]/.test(path));
    if (unsafe) throw new Error(`podman cannot mount ${unsafe}: choose a path with no comma, quote or line break`);
    const options = alone && { BindOptions: { NonRecursive: true } };
    return { Type: "bind", Source: source, Target: target, ReadOnly: !writable, ...options };
  }
}
