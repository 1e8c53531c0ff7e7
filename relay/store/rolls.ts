// A second record of each game, beside the index. The roll of a session or a founding has an entry for each event that has
// it as its `parentOf`, written in that event's transaction. It is made from the events, so no backup carries it.

import { parseJson } from '../../shared/json.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { parentOf } from '../../shared/receipt/selection.js';
import { DamagedEvent } from './damaged-event.js';
import type { LogNotes, LogReader, Match, NewEvent, NoteView } from './event-log.js';
import { fixedHex, numberAt } from './index-keys.js';
import { Note, readNote, settleNote } from './notes.js';

export const ENROLLED_KINDS: readonly number[] = [Kind.gameSession, Kind.ply, Kind.conclusion];

/**
 * Then `parent/signer/` for the page that is being filled, and the same with a number for each full one. The first sorts
 * first, so a reader misses no entry that moves meanwhile. In hex: number (12) | kind (4) | stamp (12) | `shortened` id (32)
 */
const PAGE = `${Note.roll}page/`;
/** Then `parent/signer`, with the number of those entries. It lies apart from them, so that one fault cannot hide both. */
const COUNT = `${Note.roll}count/`;
/** The number from which on every event was enrolled as it was written. */
const KEPT_FROM = `${Note.roll}from`;
/** The number up to which the earlier ones have been enrolled since. */
const CAUGHT_UP = `${Note.roll}caught-up`;
const EVENTS_PER_STEP = 256;
const ENTRY_DIGITS = 60;
/** With its key, this just fills a page of LMDB. Smaller ones would leave half of theirs empty. */
const FULL_PAGE_DIGITS: number = 64 * ENTRY_DIGITS;

export interface Enrolled extends Pick<Match, 'seq' | 'kind' | 'created_at'> {
  /** `shortened` */
  id: string;
}

/** One signer's part of a roll. */
export interface SignerRoll {
  /** `shortened` */
  signer: string;
  pages: string[];
}

/** For an event's own id or key, half of which is beyond anybody's power to match. Proof of work makes the first half alike. */
export function shortened(hex: string): string {
  return hex.slice(32);
}

/** A parent is only text in a tag, so any part of it can be matched at will. */
function placeOf(parent: string, signer: string): string {
  return `${parent}/${shortened(signer)}`;
}

function enrol(view: NoteView, event: NostrEvent, seq: number): void {
  const parent = parentOf(event);
  if (parent === undefined) return;
  const place = placeOf(parent, event.pubkey);
  const key = `${PAGE}${place}/`;
  const entry =
    fixedHex(seq, 12) + fixedHex(event.kind, 4) + fixedHex(event.created_at, 12) + shortened(event.id);
  const page = view.note(key) ?? '';
  const isFull = page.length >= FULL_PAGE_DIGITS;
  if (isFull) view.setNote(key + page.slice(0, 12), page);
  view.setNote(key, isFull ? entry : page + entry);
  view.setNote(COUNT + place, String(Number(view.note(COUNT + place) ?? 0) + 1));
}

/** The entries with a chosen number, which is all that is read of the others. */
export function entriesIn(
  pages: readonly string[],
  isChosen: (seq: number) => boolean = () => true,
): Enrolled[] {
  const entries: Enrolled[] = [];
  for (const page of pages) {
    for (let at = 0; at < page.length; at += ENTRY_DIGITS) {
      const seq = numberAt(page, at, 12);
      if (!isChosen(seq)) continue;
      const [kind, created_at] = [numberAt(page, at + 12, 4), numberAt(page, at + 16, 12)];
      entries.push({ seq, kind, created_at, id: page.slice(at + 28, at + ENTRY_DIGITS) });
    }
  }
  return entries;
}

/** An event that was lost and has come back is enrolled again, perhaps under a higher number. Only that one holds. */
export function standing(entries: readonly Enrolled[]): Enrolled[] {
  const byId = new Map<string, Enrolled>();
  for (const entry of entries) if (entry.seq > (byId.get(entry.id)?.seq ?? 0)) byId.set(entry.id, entry);
  return [...byId.values()];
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

/** The part of one signer, or of each. `address` is whose turn the reads take. */
export async function* rollOf(
  log: LogReader & LogNotes,
  parent: string,
  signer: string | undefined,
  address: string,
): AsyncGenerator<SignerRoll> {
  const prefix = `${PAGE}${signer ? placeOf(parent, signer) : parent}/`;
  let part: SignerRoll | undefined;
  for await (const [key, page] of log.notes(prefix, address)) {
    if (log.slices.isSpent()) await log.slices.next(address);
    const owner = key.split('/').at(-2) as string;
    if (part?.signer !== owner) {
      if (part) yield part;
      part = { signer: owner, pages: [] };
    }
    part.pages.push(page);
  }
  if (part) yield part;
}

/** These signers' entries, and the number from which on the store has no event of theirs for the parent beside them. */
export async function readRoll(
  log: LogReader & LogNotes,
  parent: string,
  signers: readonly string[],
  address: string,
): Promise<{ entries: Enrolled[]; wholeFrom: number }> {
  let entries: Enrolled[] = [];
  let wholeFrom = Number((await readNote(log, KEPT_FROM)) || Number.POSITIVE_INFINITY);
  for (const signer of signers) {
    // The count comes first, since an event may be written meanwhile.
    const expected = entries.length + Number((await readNote(log, COUNT + placeOf(parent, signer))) ?? 0);
    for await (const { pages } of rollOf(log, parent, signer, address))
      entries = entries.concat(entriesIn(pages));
    if (entries.length < expected) wholeFrom = Number.POSITIVE_INFINITY;
  }
  return { entries: standing(entries), wholeFrom };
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
    // Another node may have taken this step.
    if (Number(view.note(CAUGHT_UP) ?? 0) !== done) return;
    for (const { seq, event } of events)
      if (seq < from && !(event instanceof Refusal)) enrol(view, event, seq);
    view.setNote(CAUGHT_UP, String(page.at(-1)?.seq ?? from));
  });
  return true;
}
