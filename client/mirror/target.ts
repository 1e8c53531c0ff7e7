import type { SetRecord } from '../../shared/negentropy/set.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import type { Refusal } from '../../shared/nostr/refusal.js';

export type CopyAnswer = 'accepted' | 'duplicate' | Refusal;

export interface CopyOptions {
  /** Recorded for each event. */
  origin?: string;
  /** Well-formed moves and conclusions that their timing relay took. They count, whatever their work or padding. */
  areTimedPlay?: boolean;
}

/** The stores that a mirror fills. Every write is durable once it resolves, and a failing store throws. */
export interface MirrorTarget {
  has(id: string): Promise<boolean>;
  /** Every held match, newest first, ties by lowest id. */
  records(filter: WireFilter): AsyncIterable<readonly SetRecord[]>;
  events(filter: WireFilter): AsyncIterable<NostrEvent>;
  /** Checks and keeps the events, in order. */
  copy(events: readonly NostrEvent[], options?: CopyOptions): Promise<CopyAnswer[]>;
  hasModule(digest: string): Promise<boolean>;
  /** An error of `bytes` passes through. */
  keepModule(digest: string, bytes: AsyncIterable<Uint8Array>, publisher: string): Promise<'kept' | Refusal>;
}
