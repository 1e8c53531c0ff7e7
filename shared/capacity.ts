// A bounded amount of something (places, bytes), who holds how much of it, and who gives way. Nobody waits for it.

/** What one address holds. */
export interface Share<Holder> {
  amount: number;
  /** Oldest first. */
  holders: Set<Holder>;
}

export interface CapacityOptions<Holder> {
  max: number;
  maxPerAddress?: number;
  /** Chooses who gives way when there is no room for `address`. If nobody does, the newcomer is refused. */
  victim?(capacity: Capacity<Holder>, address: string): Holder | undefined;
  /** Ends the work of a victim. */
  evict?(holder: Holder): void;
}

export class Capacity<Holder> {
  total: number = 0;
  private readonly holdings: Map<Holder, { address: string; amount: number }> = new Map();
  private readonly shares: Map<string, Share<Holder>> = new Map();

  constructor(private readonly options: CapacityOptions<Holder>) {}

  /** Makes `amount` all that the holder holds. False if there is no room; unless it gave way, it keeps what it had. */
  hold(holder: Holder, address: string, amount: number = 1): boolean {
    if (amount === 0) {
      this.release(holder);
      return true;
    }
    const { max, maxPerAddress = Number.POSITIVE_INFINITY, victim, evict } = this.options;
    if (this.heldBy(address) + amount - this.amountOf(holder) > maxPerAddress) return false;
    while (this.total + amount - this.amountOf(holder) > max) {
      const loser = victim?.(this, address);
      if (loser === undefined) return false;
      this.release(loser);
      evict?.(loser);
      if (loser === holder) return false;
    }
    // Only now, since ending a victim may have changed what this holder holds.
    const growth = amount - this.amountOf(holder);
    const share = this.shares.get(address) ?? { amount: 0, holders: new Set() };
    share.amount += growth;
    share.holders.add(holder);
    this.shares.set(address, share);
    this.holdings.set(holder, { address, amount });
    this.total += growth;
    return true;
  }

  /** Does nothing for a holder that holds nothing. */
  release(holder: Holder): void {
    const holding = this.holdings.get(holder);
    if (!holding) return;
    const share = this.shares.get(holding.address) as Share<Holder>;
    share.amount -= holding.amount;
    share.holders.delete(holder);
    if (share.holders.size === 0) this.shares.delete(holding.address);
    this.holdings.delete(holder);
    this.total -= holding.amount;
  }

  amountOf(holder: Holder): number {
    return this.holdings.get(holder)?.amount ?? 0;
  }

  heldBy(address: string): number {
    return this.shares.get(address)?.amount ?? 0;
  }

  /** Whoever has held something for longest comes first. */
  holders(): IterableIterator<Holder> {
    return this.holdings.keys();
  }

  /** The newest holder of an address that has at least two places more than this one, and so more than its share. */
  newestOfGreediest(address: string): Holder | undefined {
    const { amount, holders } = this.largestShare();
    return amount >= this.heldBy(address) + 2 ? [...holders].at(-1) : undefined;
  }

  largestShare(): Share<Holder> {
    let largest: Share<Holder> = { amount: 0, holders: new Set() };
    for (const share of this.shares.values()) if (share.amount > largest.amount) largest = share;
    return largest;
  }
}
