// Holds the index's answer for a game against the game's roll, so that a damaged index fails a query and never shortens it.

import { type Filter, matchesFilter } from '../../shared/nostr/filter.js';
import { type Losses, LostEvent } from '../losses.js';
import { DamagedEvent } from '../store/damaged-event.js';
import type { LogNotes, LogReader, Match } from '../store/event-log.js';
import { headMatches } from '../store/index-plan.js';
import { ENROLLED_KINDS, type Enrolled, entriesIn, rollOf, shortened, standing } from '../store/rolls.js';
import { SeqSet } from './seq-set.js';

export function mayAskForGame({ ids, kinds, tags }: Filter): boolean {
  return !ids && tags.has('e') && ENROLLED_KINDS.some((kind) => kinds?.has(kind) ?? true);
}

async function callRoll(
  log: LogNotes & LogReader,
  filter: Filter,
  isMissing: (seq: number) => boolean,
  address: string,
): Promise<void> {
  const signers = filter.authors && new Set([...filter.authors].map(shortened));
  const isOwed = (entry: Enrolled): boolean => isMissing(entry.seq) && headMatches(filter, entry);
  for (const parent of filter.tags.get('e') ?? []) {
    if (log.slices.isSpent()) await log.slices.next(address);
    for await (const { signer, pages } of rollOf(log, parent, undefined, address)) {
      if (signers?.has(signer) === false || !entriesIn(pages, isMissing).some(isOwed)) continue;
      for (const { seq } of standing(entriesIn(pages)).filter(isOwed)) {
        // The filter may ask for more than a roll knows.
        const [stored] = await log.read([seq], address);
        if (!stored) throw new LostEvent();
        if (matchesFilter(filter, JSON.parse(stored.json))) throw new DamagedEvent(seq);
      }
    }
  }
}

/** A reader who stops early is owed every match that is newer than the last one that it was given. */
async function* heldToRoll<T extends Match>(
  log: LogNotes & LogReader,
  filter: Filter,
  upTo: number,
  pages: AsyncIterable<T[]>,
  address: string,
): AsyncGenerator<T[]> {
  const seen = new SeqSet();
  let since: number | undefined;
  try {
    for await (const page of pages) {
      for (const { seq, created_at } of page) {
        seen.add(seq);
        since = created_at + 1;
      }
      yield page;
    }
    since = filter.since ?? 0;
  } catch (error) {
    since = undefined;
    throw error;
  } finally {
    if (since !== undefined)
      await callRoll(log, { ...filter, since }, (seq) => seq <= upTo && !seen.has(seq), address);
  }
}

/** Hands on the pages of a scan up to `upTo`, and throws before their end if the account or a roll shows that they lack a match. */
export function whole<T extends Match>(
  { log, losses }: { log: LogNotes & LogReader; losses?: Losses },
  filter: Filter,
  upTo: number,
  pages: AsyncIterable<T[]>,
  address: string,
): AsyncIterable<T[]> {
  const screened = losses?.screen(filter, pages) ?? pages;
  return mayAskForGame(filter) ? heldToRoll(log, filter, upTo, screened, address) : screened;
}
