import type { AppendOutcome, EventLog, NewEvent, Quota } from '../store/event-log.js';

interface Waiting {
  entry: NewEvent;
  resolve(outcome: AppendOutcome): void;
  reject(error: unknown): void;
}

/** Bounds how long one batch holds the main thread. An event weighs one for each index entry and KiB, roughly. */
const MAX_BATCH_WEIGHT = 12_288;
const EVENT_WEIGHT = 6;

/** Keeps one batch in flight; the next is whatever arrived meanwhile. Callers bound what they leave waiting. */
export class BatchWriter {
  private readonly waiting: Waiting[] = [];
  private isWriting: boolean = false;

  constructor(
    private readonly log: EventLog,
    private readonly quota: Quota,
  ) {}

  /** Commits in the order of the calls, and resolves once the event is on disk. */
  write(entry: NewEvent): Promise<AppendOutcome> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ entry, resolve, reject });
      if (this.isWriting) return;
      this.isWriting = true;
      // After the pending promises, so that events verified together are written together.
      process.nextTick(() => this.writeAll());
    });
  }

  private async writeAll(): Promise<void> {
    while (this.waiting.length > 0) {
      const batch = this.takeBatch();
      try {
        const entries = batch.map(({ entry }) => entry);
        const outcomes = await this.log.append(entries, this.quota);
        for (const [index, outcome] of outcomes.entries()) batch[index]?.resolve(outcome);
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.isWriting = false;
  }

  private takeBatch(): Waiting[] {
    let weight = 0;
    const last = this.waiting.findIndex(({ entry }) => {
      weight += EVENT_WEIGHT + entry.event.tags.length + (entry.json.length >> 10);
      return weight >= MAX_BATCH_WEIGHT;
    });
    return this.waiting.splice(0, last < 0 ? this.waiting.length : last + 1);
  }
}
