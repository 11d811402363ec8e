/** Runs a few pieces of work at a time. Tenants that wait take turns, however much each has queued. */
export class FairQueue {
  readonly #places: number;
  /** In the order of their turns. */
  readonly #waiting = new Map<string, Array<() => void>>();
  #running = 0;

  constructor(places: number) {
    this.#places = places;
  }

  get busy(): boolean {
    return this.#running > 0;
  }

  async run<T>(tenantId: string, work: () => Promise<T>): Promise<T> {
    if (this.#running < this.#places) this.#running++;
    else await new Promise<void>((go) => this.#waiting.set(tenantId, [...(this.#waiting.get(tenantId) ?? []), go]));
    try {
      return await work();
    } finally {
      this.#handOn();
    }
  }

  #handOn(): void {
    const [tenantId = "", [go, ...rest] = []] = this.#waiting.entries().next().value ?? [];
    this.#waiting.delete(tenantId);
    if (rest.length > 0) this.#waiting.set(tenantId, rest);
    if (go) go();
    else this.#running--;
  }
}
