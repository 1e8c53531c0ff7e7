import { FairQueue } from '../fairness/fair-queue.js';

export interface Sender {
  readonly address: string;
  /** Handles a little of its input, and says whether there is more. */
  step(): boolean;
}

const SLICE_MS = 5;

/** Gives input a short slice of each turn of the event loop. When that is not enough, connections queue. */
export class InputTurns {
  private readonly waiting: FairQueue<Sender> = new FairQueue();
  private readonly queued: Set<Sender> = new Set();
  private spentMs: number = 0;
  private isScheduled: boolean = false;

  serve(sender: Sender): void {
    let hasMore = true;
    if (this.waiting.size === 0) while (hasMore && this.spentMs < SLICE_MS) hasMore = this.step(sender);
    if (hasMore) this.enqueue(sender);
    this.schedule();
  }

  private enqueue(sender: Sender): void {
    if (!this.queued.has(sender)) this.waiting.push(sender, sender.address, sender);
    this.queued.add(sender);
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
    while (this.waiting.size > 0 && this.spentMs < SLICE_MS) {
      const sender = this.waiting.shift() as Sender;
      this.queued.delete(sender);
      if (this.step(sender)) this.enqueue(sender);
    }
  }
}
