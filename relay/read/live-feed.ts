import { setImmediate as nextTurn } from 'node:timers/promises';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Filter } from '../../shared/nostr/filter.js';
import { toWire, type WireText } from '../socket/text-frames.js';
import type { StoreFaults } from '../store/faults.js';
import { ListenerIndex } from './listener-index.js';
import { isServed, type ReadContext } from './visibility.js';

export interface LiveEvent {
  /** Absent for an ephemeral event. */
  seq: number | undefined;
  event: NostrEvent;
  text: WireText;
}

export interface Listener {
  readonly filters: readonly Filter[];
  offer(live: LiveEvent): void;
}

export const EVENTS_PER_READ = 64;
/** One event can have very many listeners. What a slice leaves is read again in the next turn. */
const SLICE_MS = 5;
const RETRY_MS = 250;

/** Follows the log and offers each new event to its listeners, so one node and many behave alike. */
export class LiveFeed {
  readonly listeners: ListenerIndex<Listener> = new ListenerIndex();
  private readonly unwatch: () => void;
  private following: Promise<void> | undefined;
  private isBehind: boolean = false;
  private isStopped: boolean = false;
  private retry: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: ReadContext,
    private readonly faults: StoreFaults,
    /** Every event up to this one has been offered. */
    public position: number,
  ) {
    this.unwatch = context.log.watch({
      grown: () => this.wake(),
      ephemeral: (json) => this.offer(undefined, json),
    });
  }

  async stop(): Promise<void> {
    this.unwatch();
    await this.following;
    this.isStopped = true;
    clearTimeout(this.retry);
  }

  private wake(): void {
    this.isBehind = true;
    if (!this.isStopped) this.following ??= this.follow();
  }

  private async follow(): Promise<void> {
    try {
      while (this.isBehind) {
        this.isBehind = false;
        const events = await this.context.log.since(this.position, EVENTS_PER_READ);
        const sliceEndsAt = performance.now() + SLICE_MS;
        for (const { seq, json } of events) {
          this.position = seq;
          this.offer(seq, json);
          if (performance.now() > sliceEndsAt) break;
        }
        if (events.length === 0) continue;
        this.isBehind = true;
        await nextTurn();
      }
    } catch (error) {
      this.faults.refusalFor(error);
      clearTimeout(this.retry);
      this.retry = setTimeout(() => this.wake(), RETRY_MS);
    }
    this.following = undefined;
  }

  private offer(seq: number | undefined, json: string): void {
    if (this.listeners.isEmpty) return;
    const event: NostrEvent = JSON.parse(json);
    if (!isServed(event, this.context)) return;
    let live: LiveEvent | undefined;
    for (const listener of this.listeners.candidatesFor(event)) {
      live ??= { seq, event, text: toWire(json) };
      listener.offer(live);
    }
  }
}
