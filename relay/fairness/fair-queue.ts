// The order in which all waiting work is served. `Turns` and `TimeSlices` wait in it, and so does work that is done in batches.

/** Puts an entry last, or takes it out if nothing waits in it. */
function moveBack<Key, Value>(map: Map<Key, Value>, key: Key, value: Value, waiting: number): void {
  if (waiting > 0 && map.size === 1) return;
  map.delete(key);
  if (waiting > 0) map.set(key, value);
}

/**
 * Addresses take turns, and so do the lanes of each address.
 * A flood then delays its own address, however many connections it has, and within that address its own lane.
 * Callers bound what they leave waiting.
 */
export class FairQueue<Item> {
  size: number = 0;
  /** A `Map` keeps its order, so whoever is taken out and put back goes last. */
  private readonly addresses: Map<string, Map<unknown, Item[]>> = new Map();

  get addressCount(): number {
    return this.addresses.size;
  }

  /** The items of one lane keep their order. */
  push(item: Item, address: string, lane: unknown): void {
    const lanes = this.addresses.get(address) ?? new Map<unknown, Item[]>();
    const items = lanes.get(lane) ?? [];
    items.push(item);
    this.addresses.set(address, lanes.set(lane, items));
    this.size++;
  }

  shift(): Item | undefined {
    for (const [address, lanes] of this.addresses) {
      for (const [lane, items] of lanes) {
        const item = items.shift();
        moveBack(lanes, lane, items, items.length);
        moveBack(this.addresses, address, lanes, lanes.size);
        this.size--;
        return item;
      }
    }
    return undefined;
  }

  /** The next items in turn, as many as there are up to `count`. */
  take(count: number): Item[] {
    return Array.from({ length: Math.min(count, this.size) }, () => this.shift() as Item);
  }
}
