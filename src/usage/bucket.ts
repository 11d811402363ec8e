/** A token bucket that holds one second's worth. */
export class Bucket {
  /** In thousandths of a request, which keeps the sums whole. */
  #level = Infinity;
  #at = 0;

  /** Counts a request and returns 0, or returns how many ms it must wait. A refused request costs nothing. */
  take(perSecond: number, now: number): number {
    this.#level = Math.min(perSecond * 1000, this.#level + Math.max(0, now - this.#at) * perSecond);
    this.#at = now;
    if (this.#level < 1000) return Math.ceil((1000 - this.#level) / perSecond);
    this.#level -= 1000;
    return 0;
  }
}
