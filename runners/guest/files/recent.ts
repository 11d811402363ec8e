const REMEMBERED = 4096;

/** Holds only its latest entries. A repeat comes soon after what it repeats. */
export class Recent<Value> extends Map<string, Value> {
  override set(key: string, value: Value): this {
    super.set(key, value);
    if (this.size > REMEMBERED) this.delete(this.keys().next().value as string);
    return this;
  }
}
