export interface Sender {
  readonly address: string;
  /** Handles a little of its input, and says whether there is more. */
  step(): boolean;
}

const SLICE_MS = 5;

/**
 * Gives input a short slice of each turn of the event loop. When that is not enough, addresses take turns, and
 * so do the connections of each: a flood then delays its own address, however many sockets it has.
 */
export class InputTurns {
  private readonly waiting: Map<string, Set<Sender>> = new Map();
  private spentMs: number = 0;
  private isScheduled: boolean = false;

  serve(sender: Sender): void {
    let hasMore = true;
    if (this.waiting.size === 0) while (hasMore && this.spentMs < SLICE_MS) hasMore = this.step(sender);
    if (hasMore)
      this.waiting.set(sender.address, (this.waiting.get(sender.address) ?? new Set()).add(sender));
    this.schedule();
  }

  private step(sender: Sender): boolean {
    const startMs = performance.now();
    const hasMore = sender.step();
    this.spentMs += performance.now() - startMs;
    return hasMore;
  }

  private schedule(): void {
    if (this.isScheduled || (this.waiting.size === 0 && this.spentMs < SLICE_MS)) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      this.spentMs = 0;
      this.serveWaiting();
      this.schedule();
    });
  }

  private serveWaiting(): void {
    // An address that is put back comes round again in this same loop.
    for (const [address, senders] of this.waiting) {
      const sender = senders.values().next().value as Sender;
      senders.delete(sender);
      if (this.step(sender)) senders.add(sender);
      this.waiting.delete(address);
      if (senders.size > 0) this.waiting.set(address, senders);
      if (this.spentMs >= SLICE_MS) return;
    }
  }
}
