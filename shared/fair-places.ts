/**
 * A bounded number of places, shared out among clients. One client may have them all while nobody else asks,
 * so the bound also suits a server whose clients all come through one proxy.
 */
export class FairPlaces<Holder> {
  private readonly holders: Map<string, Set<Holder>> = new Map();
  private taken: number = 0;

  constructor(
    private readonly capacity: number,
    /** Ends the work of a holder whose place has gone to another. */
    private readonly evict: (holder: Holder) => void,
  ) {}

  /** When full, a client with at least two places more than this one loses its newest. False if there is none. */
  take(client: string, holder: Holder): boolean {
    if (this.taken >= this.capacity) {
      const [richest, held] = this.richest();
      if (held.size < (this.holders.get(client)?.size ?? 0) + 2) return false;
      this.takeAway(richest, [...held].at(-1));
    }
    this.add(client, holder);
    return true;
  }

  /** When full, the client with most places loses its oldest idle one, or else its oldest. */
  force(client: string, holder: Holder, isIdle: (holder: Holder) => boolean): void {
    if (this.taken >= this.capacity) {
      const [richest, held] = this.richest();
      const oldestFirst = [...held];
      this.takeAway(richest, oldestFirst.find(isIdle) ?? oldestFirst[0]);
    }
    this.add(client, holder);
  }

  /** Does nothing for a holder that has no place any more. */
  release(client: string, holder: Holder): void {
    const held = this.holders.get(client);
    if (!held?.delete(holder)) return;
    this.taken--;
    if (held.size === 0) this.holders.delete(client);
  }

  private add(client: string, holder: Holder): void {
    this.holders.set(client, (this.holders.get(client) ?? new Set<Holder>()).add(holder));
    this.taken++;
  }

  private takeAway(client: string, holder: Holder | undefined): void {
    if (holder === undefined) return;
    this.release(client, holder);
    this.evict(holder);
  }

  private richest(): [client: string, held: ReadonlySet<Holder>] {
    let richest: [string, ReadonlySet<Holder>] = ['', new Set()];
    for (const entry of this.holders) if (entry[1].size > richest[1].size) richest = entry;
    return richest;
  }
}
