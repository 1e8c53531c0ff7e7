// Reads from a source the events that the store lacks: by NIP-77 if it can, else by paging.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { HIDES_EVENTS } from '../../client/network/relay/client.js';
import type { Discarded } from '../../client/network/relay/discarded.js';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { ClosedFailure, isRefusedFor } from '../../client/network/relay/refusals.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { messageOf } from '../../shared/failure.js';
import { type NegentropySet, NegentropySetBuilder, type SetRecord } from '../../shared/negentropy/set.js';
import { type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import type { Item } from '../ledger.js';
import { inPortions } from '../selection.js';
import { holdsAny } from '../store/store.js';
import { reconcile } from './reconcile.js';
import type { Source } from './source.js';

/** Gets events that the store lacks, unchecked. Up to `FETCHES_AT_ONCE` calls may be under way. */
export type Take = (events: NostrEvent[]) => Promise<unknown>;

const NEWEST_SAMPLE = 10;
const OLDEST_SAMPLE = 500;
export const IDS_PER_PAUSE = 4096;
/** Reading so much again is cheaper than the three queries that a reconciliation takes. */
const MAX_REREAD_BYTES = 256 * 1024;
/** So that the source, the signature threads and the store all have work. */
const FETCHES_AT_ONCE = 3;
const LONG_PAGE = 5000;
const BYTES_PER_PAUSE = 512 * 1024;

export interface Found {
  /** The source's events that the store held before. */
  held: Set<string>;
  /** What the source has, or may have, and `take` did not get: each by the ids that it may have. */
  lacking: string[][];
}

interface ReadOptions {
  /** `take` asks the source nothing, so it may get the first part of an answer before the rest has come. */
  takesPortions?: boolean;
  /** A held event of which this is false is read as if the store lacked it. */
  isKnown?(id: string): boolean;
}

interface Task extends Found, ReadOptions {
  source: Source;
  item: Item;
  filter: WireFilter;
  take: Take;
  /** The stamp of the oldest event that the source is seen to have. */
  oldest: number;
}

/**
 * Hands `take` each match that the store lacks.
 * What cannot be had or shown goes into the ledger; a source that fails throws a `Failure`.
 */
export async function readLacking(
  source: Source,
  item: Item,
  filter: WireFilter,
  take: Take,
  options: ReadOptions = {},
): Promise<Found> {
  const task: Task = {
    ...options,
    source,
    item,
    filter,
    take,
    held: new Set(),
    lacking: [],
    oldest: Infinity,
  };
  const { isWhole, fetched } = await readByReconciling(task);
  if (!isWhole) await readByPaging(task, fetched);
  for (const id of task.held) source.watch.see(item, id);
  return noteHidden(task);
}

export function saysWithheld(error: unknown): boolean {
  return error instanceof ClosedFailure && /withh[eo]ld/i.test(error.reason);
}

/** As `readLacking`, and counts what is held. A relay for games alone may refuse other kinds, which leaves its games whole. */
export async function readIfAllowed(
  source: Source,
  item: Item,
  filter: WireFilter,
  take: Take,
): Promise<void> {
  try {
    const { held } = await readLacking(source, item, filter, take, { takesPortions: true });
    for (const id of held) source.ledger.got(item, id, 'held');
  } catch (error) {
    if (!saysWithheld(error) && !isRefusedFor('policy', error)) throw error;
    const games = filter['#e'] ?? [];
    // One withheld game must not cost the others their receipts.
    if (saysWithheld(error) && games.length > 1) {
      for (const half of inPortions(games, Math.ceil(games.length / 2)))
        await readIfAllowed(source, item, { ...filter, '#e': half }, take);
    } else source.ledger.note(`kind ${filter.kinds?.join(', ')} was not copied: ${messageOf(error)}`);
  }
}

/** As `readLacking`, for session events that the source is known to hold. */
export async function readIds(
  source: Source,
  filter: WireFilter,
  ids: Iterable<string>,
  take: Take,
): Promise<Found> {
  const task: Task = { source, item: 'sessionEvents', filter, take, held: new Set(), lacking: [], oldest: 0 };
  for (const portion of inPortions(ids)) await fetchIds(task, new Set(portion));
  return noteHidden(task);
}

/** Under `serve --mirror` the relay shares this thread, so large events are taken a few at a time. */
export async function takeInTurns(events: readonly NostrEvent[], take: Take): Promise<void> {
  const portion: NostrEvent[] = [];
  let bytes = 0;
  for (const [index, event] of events.entries()) {
    portion.push(event);
    bytes += weightOf(event);
    if (bytes < BYTES_PER_PAUSE && index < events.length - 1) continue;
    await nextTurn();
    await take(portion.splice(0));
    bytes = 0;
  }
}

function unlessTooWide(error: unknown): undefined {
  if (!isRefusedFor('width', error)) throw error;
}

function noteHidden(task: Task): Task {
  if (!task.source.relay.hidesEvents) return task;
  task.source.ledger.doubt(task.source.address, HIDES_EVENTS);
  task.lacking.push([]);
  return task;
}

async function holdsLittle({ source: { store }, filter }: Task): Promise<boolean> {
  let bytes = 0;
  for await (const page of store.log.matches(filterOf(filter), await store.log.head())) {
    for (const match of page) bytes += match.bytes;
    if (bytes > MAX_REREAD_BYTES) return false;
  }
  return true;
}

/** `known` gets the set's records, newest first. */
async function ourSet(
  { source: { store }, filter, isKnown }: Task,
  known: SetRecord[],
): Promise<NegentropySet> {
  const builder = new NegentropySetBuilder();
  for await (const page of store.log.scan(filterOf(filter), await store.log.head())) {
    for (const head of page) {
      if (isKnown?.(head.id) === false) continue;
      builder.add(head);
      known.push(head);
    }
  }
  return builder.finish(nextTurn);
}

/** Whole if the relay listed its set, and nothing that it serves is left out of that list. */
async function readByReconciling(task: Task): Promise<{ isWhole: boolean; fetched?: ReadonlySet<string> }> {
  const { source, filter, held, takesPortions } = task;
  if (!source.reconciles || (takesPortions && source.givesHints && (await holdsLittle(task))))
    return { isWhole: false };
  // Asked before the list, so that an event that arrives meanwhile is not taken for one that was left out.
  const newest = await source.relay.query({ ...filter, limit: NEWEST_SAMPLE }).catch(unlessTooWide);
  if (!newest) return { isWhole: false };
  source.givesHints ||= newest.hint !== undefined;
  const known: SetRecord[] = [];
  const ours = ourSet(task, known);
  const [difference] = await Promise.all([
    reconcile(source.relay, filter, ours, source.settings.timeoutMs),
    ours,
  ]);
  if (difference === 'unsupported') source.reconciles = false;
  if (typeof difference === 'string') return { isWhole: false };

  for (const [index, { id, created_at }] of known.entries()) {
    if (index % IDS_PER_PAUSE === IDS_PER_PAUSE - 1) await nextTurn();
    if (difference.have.has(id)) continue;
    held.add(id);
    task.oldest = created_at;
  }
  const atOnce = takesPortions ? 1 : FETCHES_AT_ONCE;
  await forEachAtOnce(inPortions(difference.need), atOnce, (ids) => fetchIds(task, new Set(ids)));
  return { isWhole: await isListWhole(task, difference.need, newest.events), fetched: difference.need };
}

/** Some relays cut their list as they would a REQ, and say nothing. That shows at one of its ends. */
async function isListWhole(task: Task, fetched: ReadonlySet<string>, newest: NostrEvent[]): Promise<boolean> {
  const { source, filter, held, oldest } = task;
  const isListed = ({ id }: NostrEvent): boolean => held.has(id) || fetched.has(id);
  if (!newest.every(isListed)) return false;
  if (oldest === Infinity) return true;
  const sample = { size: 0, isListed: true };
  const look = (events: NostrEvent[]): void => {
    sample.size += events.length;
    sample.isListed &&= events.every(isListed);
  };
  const { events, hint } = await source.relay.query({ ...filter, until: oldest, limit: OLDEST_SAMPLE }, look);
  look(events);
  if (!sample.isListed) return false;
  // One crowded second, cut alike in the list and in the sample, shows only in a count.
  const listed = held.size + fetched.size;
  if (hint === 'finish' || sample.size < Math.max(NEWEST_SAMPLE, Math.min(listed, OLDEST_SAMPLE)))
    return true;
  return ((await source.relay.count(filter)) ?? listed) <= listed;
}

/** Asks again for the rest as long as some come, since the relay may cap its answers. */
async function fetchIds(task: Task, ids: Set<string>): Promise<void> {
  const { source, item, take } = task;
  for (let before = Infinity; ids.size > 0 && ids.size < before; ) {
    before = ids.size;
    const filter = { ...task.filter, ids: [...ids] };
    const answer = await source.relay.query({ ...filter, limit: ids.size }).catch(unlessTooWide);
    // Paging splits a filter until the relay takes it.
    if (!answer) return readByPaging({ ...task, filter });
    const { events, discarded } = answer;
    for (const { id, created_at } of events) {
      ids.delete(id);
      task.oldest = Math.min(task.oldest, created_at);
    }
    const unusable = discarded.filter(({ id }) => id !== undefined && ids.delete(id));
    await refuse(task, unusable);
    await takeInTurns(events, take);
  }
  const reason = `${source.address} lists it, but does not serve it`;
  for (const id of ids) source.ledger.lacks({ item, state: 'missing', id, reason });
  task.lacking.push(...[...ids].map((id) => [id]));
}

async function readByPaging(task: Task, fetched?: ReadonlySet<string>): Promise<void> {
  const { source, filter, take, held, takesPortions, isKnown } = task;
  const takePage = async (events: NostrEvent[]): Promise<void> => {
    const unseen = events.filter(({ id }) => !fetched?.has(id));
    const isHeld = await Promise.all(
      unseen.map(({ id }) => isKnown?.(id) !== false && holdsAny(source.store, id)),
    );
    for (const [index, { id }] of unseen.entries()) if (isHeld[index]) held.add(id);
    const lacked = unseen.filter((_, index) => !isHeld[index]);
    await takeInTurns(lacked, take);
  };
  const pageSize = takesPortions && source.givesHints ? LONG_PAGE : undefined;
  const { gaps, discarded } = await queryPages(source.relay, filter, takePage, { takesPortions, pageSize });
  await refuse(task, discarded);
  for (const gap of gaps) source.ledger.doubt(source.address, gap);
  if (gaps.length > 0) task.lacking.push([]);
}

async function refuse({ source, item, lacking }: Task, discarded: readonly Discarded[]): Promise<void> {
  for (const { id, hash, reason, signedAt } of discarded) {
    if (id !== undefined && signedAt !== undefined && !['ruleSystems', 'serverLists'].includes(item)) {
      source.ledger.stray(id, reason);
      continue;
    }
    await source.refuse({ item, id, reason: `invalid: ${reason}` }, hash);
    lacking.push([id, hash].filter((name) => name !== undefined));
  }
}
