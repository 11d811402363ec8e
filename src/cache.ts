const MOST_ENTRIES = 10_000;

/** Plain values that an isolate keeps for a while. Promises could not be shared between its requests. */
export class Cache<Value> {
  readonly #entries = new Map<string, { value: Value; until: number }>();

  get(key: string): Value | undefined {
    const entry = this.#entries.get(key);
    return entry && entry.until > Date.now() ? entry.value : undefined;
  }

  set(key: string, value: Value, until: number): void {
    if (this.#entries.size >= MOST_ENTRIES) this.#entries.clear();
    this.#entries.set(key, { value, until });
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }

  clear(): void {
    this.#entries.clear();
  }
}
