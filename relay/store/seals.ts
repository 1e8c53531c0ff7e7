// A seal makes a game's past final. Every write looks at it inside its own transaction, so no clock, setting or
// other node can get an event past it.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { parentOf } from '../../shared/receipt/selection.js';
import type { NewEvent, NoteView } from './event-log.js';
import { Note } from './notes.js';
import type { WriteView } from './write-view.js';
import { NOTE_COST } from './write-view.js';

/** No further event with this `parentOf` is taken, if it is stamped at or before `until`. */
export interface Seal {
  parent: string;
  until: number;
}

function isSealed(view: WriteView, event: NostrEvent): boolean {
  const parent = parentOf(event);
  const until = parent && view.note(Note.sealed + parent);
  return until !== undefined && event.created_at <= Number(until);
}

/** What the store held before may always come back: one event that is mended, or all in a restore or a salvage. */
export function breaksSeal(view: WriteView, { event, mends }: NewEvent): boolean {
  return !mends && isSealed(view, event) && view.note(Note.restoring) === undefined;
}

/** A move seals every game, and those that have not begun. */
export function comesAfterMove(view: WriteView, { event, mends }: NewEvent): boolean {
  if (mends || !view.sessionKinds.has(event.kind)) return false;
  return view.note(Note.moved) !== undefined && view.note(Note.restoring) === undefined;
}

/** A seal only ever moves forward. */
export function applySeals(view: NoteView, seals: readonly Seal[]): void {
  for (const { parent, until } of seals) {
    const held = view.note(Note.sealed + parent);
    if (Number(held ?? -1) < until) view.setNote(Note.sealed + parent, String(until));
    if (held === undefined)
      view.setNote(Note.noteBytes, String(Number(view.note(Note.noteBytes) ?? 0) + NOTE_COST));
  }
}
