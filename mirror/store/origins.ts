// Where an archive has each of its games from.

import type { EventLog } from '../../relay/store/event-log.js';
import { Note, readNote } from '../../relay/store/notes.js';

/** The timing relay first, and last the place that this store copied from. Empty unless the game is a copy. */
export async function readOrigin(log: EventLog, session: string): Promise<string[]> {
  return (await readNote(log, Note.origin + session))?.split(' ') ?? [];
}
