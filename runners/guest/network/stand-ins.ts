const MOST_NAMES = 4096;
/** In 198.19.0.0/16, which is set aside for benchmarks and is no host's on the internet. */
const ADDRESSES = 0xffff;

/** Addresses that stand for names, so that a connection says which name it is for. The least used are forgotten. */
export class StandIns {
  readonly #addresses = new Map<string, string>();
  readonly #names = new Map<string, string>();
  #count = 0;

  nameAt(address: string): string | undefined {
    return this.#names.get(address);
  }

  addressOf(name: string): string {
    const address = this.#addresses.get(name) ?? this.#unused();
    this.#addresses.delete(name);
    this.#addresses.set(name, address);
    this.#names.set(address, name);
    for (const [oldest, its] of this.#addresses) {
      if (this.#addresses.size <= MOST_NAMES) break;
      this.#addresses.delete(oldest);
      this.#names.delete(its);
    }
    return address;
  }

  #unused(): string {
    for (;;) {
      const index = (this.#count++ % ADDRESSES) + 1;
      const address = `198.19.${index >> 8}.${index & 0xff}`;
      if (!this.#names.has(address)) return address;
    }
  }
}
