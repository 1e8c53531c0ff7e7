// Since when a store has held, without a break, exactly the game events that it timed.

import { unixSeconds } from '../../shared/clock.js';
import type { EventLog } from './event-log.js';
import { Note, readNote, settleNote, writeNote } from './notes.js';

/** A stamp may lie ahead of the clock, and an event may be sent again, so neither figure is enough alone. */
export interface History {
  since: number;
  /** The number of the last event from before. */
  afterSeq: number;
}

/** A store without the note is new, or was made by a release that kept none. Its history begins now. */
export async function historyOf(log: EventLog, now: number): Promise<History> {
  const begin = async (): Promise<string> => {
    const afterSeq = await log.head();
    return settleNote(log, Note.history, JSON.stringify({ since: afterSeq === 0 ? 0 : now, afterSeq }));
  };
  return JSON.parse((await readNote(log, Note.history)) ?? (await begin()));
}

/** For the games founded so far, the store is from now on no more than a witness. */
export async function breakHistory(log: EventLog): Promise<void> {
  const history: History = { since: unixSeconds(), afterSeq: await log.head() };
  await writeNote(log, Note.history, JSON.stringify(history));
}
