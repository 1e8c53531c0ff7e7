// A store's identity: a random number that tells its own backups from those of others. It is a note in the store, and
// stands in the account too, which remembers it for a store that was emptied or damaged.

import { randomBytes } from 'node:crypto';
import type { LogNotes } from '../../../relay/store/event-log.js';
import { Note, readNote, settleNote, writeNote } from '../../../relay/store/notes.js';
import { isHex64 } from '../../../shared/hex.js';
import { encodeEntries } from './entry.js';
import { orDamage } from './lookup.js';
import { readEntries, type Shelf } from './shelf.js';

interface Places {
  log: LogNotes;
  shelf: Shelf;
}

export async function recalledIdentity(shelf: Shelf): Promise<string | undefined> {
  let identity: string | undefined;
  for await (const entry of readEntries(shelf, 'losses')) if (entry.what === 'identity') identity = entry.id;
  return identity;
}

/** A store of an earlier release has none until it is opened for writing. */
export async function identityOf({ log, shelf }: Places): Promise<string | undefined> {
  const noted = await orDamage(readNote(log, Note.identity));
  return isHex64(noted) ? noted : recalledIdentity(shelf);
}

/** Puts it in both places. Without `given` the store keeps the one that it has, or gets a new one. */
export async function keepIdentity({ log, shelf }: Places, given?: string): Promise<void> {
  const [noted, recalled] = [await orDamage(readNote(log, Note.identity)), await recalledIdentity(shelf)];
  let id = given ?? (isHex64(noted) ? noted : (recalled ?? randomBytes(32).toString('hex')));
  // Another node may be making one just now.
  if (noted === undefined && given === undefined) id = await settleNote(log, Note.identity, id);
  else if (noted !== id) await writeNote(log, Note.identity, id);
  if (recalled !== id) await shelf.append('losses', encodeEntries([{ what: 'identity', id }]));
}
