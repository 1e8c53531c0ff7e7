// What the relay asks about the operator's bans before it writes or serves an event.

import type { NostrEvent } from '../shared/nostr/event.js';
import type { Filter } from '../shared/nostr/filter.js';
import type { Refusal } from '../shared/nostr/refusal.js';

/** The operator's say over writes and reads. Every answer comes from memory. */
export interface Moderation {
  refuseWrite(event: NostrEvent): Refusal | undefined;
  /** For a filter whose answer, without its withheld events, would mislead. */
  refuseRead(filter: Filter): Refusal | undefined;
  isWithheld(id: string): boolean;
  /** False only if `isWithheld` is false of every id, which spares a query the reading of its ids. */
  mayWithhold(): boolean;
  /** Their sessions. */
  withheldGames(): string[];
  /** Whether only listed keys or kinds may be written. */
  restrictsWrites(): boolean;
}
