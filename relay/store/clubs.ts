// A store keeps the ratings and validations of each club that it was once told of, for ever.

import { RATING_KIND } from '../../shared/club/rating.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { LogNotes, NoteView } from './event-log.js';
import { Note, notesUnder } from './notes.js';

/** Its Pairings are permanent like anybody's. */
export const CLUB_KINDS: readonly number[] = [RATING_KIND, Kind.validation];

export function isClubEvent(view: NoteView, { kind, pubkey }: Pick<NostrEvent, 'kind' | 'pubkey'>): boolean {
  return CLUB_KINDS.includes(kind) && view.note(Note.club + pubkey) !== undefined;
}

export async function readClubs(log: LogNotes): Promise<Set<string>> {
  const clubs = new Set<string>();
  for await (const [pubkey] of notesUnder(log, Note.club)) clubs.add(pubkey);
  return clubs;
}

/** Gives all of the store's clubs. It adds none beyond `max`. */
export async function addClubs(
  log: LogNotes,
  keys: readonly string[],
  max: number = Infinity,
): Promise<Set<string>> {
  const clubs = await readClubs(log);
  for (const key of keys) {
    if (clubs.has(key) || clubs.size >= max) continue;
    await log.setNotes(new Map([[Note.club + key, '']]));
    clubs.add(key);
  }
  return clubs;
}
