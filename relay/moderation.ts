// What the relay asks about the operator's bans before it writes or serves an event.

import type { NostrEvent } from '../shared/nostr/event.js';
import type { Filter } from '../shared/nostr/filter.js';
import type { Refusal } from '../shared/nostr/refusal.js';
import type { Gap } from '../shared/receipt/gaps.js';
import type { LogNotes } from './store/event-log.js';
import { Note, notesUnder } from './store/notes.js';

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

/** A withheld game takes no moves while its clocks run, so its receipts must list that time. */
export async function pausesOfWithholding(log: LogNotes, session: string): Promise<Gap[]> {
  const pauses: Gap[] = [];
  for await (const [from, to] of notesUnder(log, `${Note.wasWithheld}${session}/`))
    pauses.push({ kind: 'pause', from: Number(from), to: Number(to) });
  return pauses;
}
