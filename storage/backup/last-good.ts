// When a store last had a good backup, which its server shows as a metric.

import type { LogNotes } from '../../relay/store/event-log.js';
import { Note, readNote, writeNote } from '../../relay/store/notes.js';

/** They are kept apart, so that no run by hand hides that nothing leaves the machine any more. */
export type BackupCopy = 'local' | 'remote';

export function noteGoodBackup(log: LogNotes, copy: BackupCopy, created: string): Promise<void> {
  return writeNote(log, Note.backedUp + copy, created);
}

/** In seconds. Infinite where there has been none, so that an alert on the age holds then too. */
export async function backupAges(log: LogNotes, nowMs: number): Promise<Record<BackupCopy, number>> {
  const ageOf = async (copy: BackupCopy): Promise<number> => {
    const created = await readNote(log, Note.backedUp + copy);
    return created ? Math.max(0, Math.round((nowMs - Date.parse(created)) / 1000)) : Infinity;
  };
  return { local: await ageOf('local'), remote: await ageOf('remote') };
}
