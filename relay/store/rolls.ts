// A second record of each game, beside the index. The roll of a session or a founding has a note for each event that has
// it as its `parentOf`, written in that event's transaction. It is made from the events, so no backup carries it.

import { parseJson } from '../../shared/json.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { DamagedEvent } from './damaged-event.js';
import type { LogNotes, LogReader, Match, NewEvent, NoteView } from './event-log.js';
import { Note, readNote, settleNote } from './notes.js';

export const ENROLLED_KINDS: readonly number[] = [Kind.gameSession, Kind.ply, Kind.conclusion];

/** Then `parent/signer/id`, with the event's number, kind and stamp. */
const ENTRY = `${Note.roll}entry/`;
/** Then `parent/signer`, with the number of those entries. It lies apart from them, so that one fault cannot hide both. */
const COUNT = `${Note.roll}count/`;
/** The number from which on every event was enrolled as it was written. */
const KEPT_FROM = `${Note.roll}from`;
/** The number up to which the earlier ones have been enrolled since. */
const CAUGHT_UP = `${Note.roll}caught-up`;
const EVENTS_PER_STEP = 256;

export interface Enrolled extends Pick<Match, 'seq' | 'kind' | 'created_at'> {
  /** The `shortened` key of its signer. */
  signer: string;
}

/** For an event's own id or key, half of which is beyond anybody's power to match. Proof of work makes the first half alike. */
export function shortened(hex: string): string {
  return hex.slice(32);
}

/** A parent is only text in a tag, so any part of it can be matched at will. */
function placeOf(parent: string, signer: string): string {
  return `${parent}/${shortened(signer)}`;
}

/** An event that is enrolled again, as a mended one is, takes its new number and counts once. */
function enrol(view: NoteView, event: NostrEvent, seq: number): void {
  const parent = parentOf(event);
  if (parent === undefined) return;
  const place = placeOf(parent, event.pubkey);
  const key = `${ENTRY}${place}/${shortened(event.id)}`;
  if (view.note(key) === undefined)
    view.setNote(COUNT + place, String(Number(view.note(COUNT + place) ?? 0) + 1));
  view.setNote(key, `${seq} ${event.kind} ${event.created_at}`);
}

/** A mended event may keep an old number, and so says nothing of those after it. */
export function enrolWritten(view: NoteView, { event, mends }: NewEvent, seq: number): void {
  if (!ENROLLED_KINDS.includes(event.kind)) return;
  enrol(view, event, seq);
  if (!mends && !view.note(KEPT_FROM)) view.setNote(KEPT_FROM, String(seq));
}

/** How many events of this signer have the same parent. */
export function countBeside(view: NoteView, event: NostrEvent): number {
  const parent = parentOf(event);
  return parent === undefined ? 0 : Number(view.note(COUNT + placeOf(parent, event.pubkey)) ?? 0);
}

/** The entries of one signer, or of all. `address` is whose turn the reads take. */
export async function* rollOf(
  log: LogReader & LogNotes,
  parent: string,
  signer: string | undefined,
  address: string,
): AsyncGenerator<Enrolled> {
  const prefix = `${ENTRY}${signer ? placeOf(parent, signer) : parent}/`;
  for await (const [key, value] of log.notes(prefix, address)) {
    if (log.slices.isSpent()) await log.slices.next(address);
    const [seq, kind, created_at] = value.split(' ').map(Number) as [number, number, number];
    yield { seq, kind, created_at, signer: key.split('/').at(-2) as string };
  }
}

/** These signers' entries, and the number from which on the store has no event of theirs for the parent beside them. */
export async function readRoll(
  log: LogReader & LogNotes,
  parent: string,
  signers: readonly string[],
  address: string,
): Promise<{ entries: Enrolled[]; wholeFrom: number }> {
  const entries: Enrolled[] = [];
  let wholeFrom = Number((await readNote(log, KEPT_FROM)) || Number.POSITIVE_INFINITY);
  for (const signer of signers) {
    // The count comes first, since an event may be written meanwhile.
    const expected = entries.length + Number((await readNote(log, COUNT + placeOf(parent, signer))) ?? 0);
    for await (const entry of rollOf(log, parent, signer, address)) entries.push(entry);
    if (entries.length < expected) wholeFrom = Number.POSITIVE_INFINITY;
  }
  return { entries, wholeFrom };
}

/** Enrols the next few of the events from before the store kept rolls, out of the log itself. False once all are. */
export async function enrolEarlier(log: LogReader & LogNotes): Promise<boolean> {
  const head = await log.head();
  const from = Number((await readNote(log, KEPT_FROM)) || (await settleNote(log, KEPT_FROM, `${head + 1}`)));
  const done = Number((await readNote(log, CAUGHT_UP)) ?? 0);
  if (done + 1 >= from) return false;
  const page = await log.since(done, EVENTS_PER_STEP).catch((error: unknown) => {
    if (error instanceof DamagedEvent && error.seq > done) return [{ seq: error.seq, json: '' }];
    throw error;
  });
  const events = page.map(({ seq, json }) => ({ seq, event: parseEvent(parseJson(json)) }));
  await log.changeNotes((view) => {
    for (const { seq, event } of events) if (!(event instanceof Refusal)) enrol(view, event, seq);
    view.setNote(CAUGHT_UP, String(page.at(-1)?.seq ?? from));
  });
  return true;
}
