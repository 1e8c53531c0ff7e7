// Reads from one source the events that the target lacks.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Discarded } from '../../client/network/discarded.js';
import { queryPages } from '../../client/network/paged-query.js';
import { isRefusedFor } from '../../client/network/refusals.js';
import { HIDES_EVENTS, type RelayClient } from '../../client/network/relay-client.js';
import { NegentropySetBuilder } from '../../shared/negentropy/set.js';
import { type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import type { Item, Ledger } from '../ledger.js';
import { reconcile } from './reconcile.js';
import { inPortions } from '../selection.js';
import type { MirrorTarget } from '../target.js';

/** Gets events that the target lacks, unchecked. The next come once it has resolved. */
export type Take = (events: NostrEvent[]) => Promise<unknown>;

const NEWEST_SAMPLE = 10;
const OLDEST_SAMPLE = 500;
export const IDS_PER_PAUSE = 4096;
const BYTES_PER_PAUSE = 512 * 1024;

export interface Reading {
  /** The source's events that the target held before. */
  held: Set<string>;
  /** What the source has, or may have, and `take` did not get: each by the ids that it may have. */
  lacking: string[][];
}

interface Task extends Reading {
  item: Item;
  filter: WireFilter;
  take: Take;
  takesPortions: boolean;
  /** The ids that NIP-77 gave as lacking. */
  needed: ReadonlySet<string>;
  oldest: number;
}

/** Under `serve --mirror` the relay shares this thread, so large events are taken a few at a time. */
export async function takeInTurns(events: readonly NostrEvent[], take: Take): Promise<void> {
  let portion: NostrEvent[] = [];
  let bytes = 0;
  for (const [index, event] of events.entries()) {
    portion.push(event);
    bytes += weightOf(event);
    if (bytes < BYTES_PER_PAUSE && index < events.length - 1) continue;
    await nextTurn();
    await take(portion);
    portion = [];
    bytes = 0;
  }
}

function unlessTooWide(error: unknown): undefined {
  if (!isRefusedFor('width', error)) throw error;
}

function taskOf(item: Item, filter: WireFilter, take: Take, takesPortions: boolean = false): Task {
  return {
    item,
    filter,
    take,
    takesPortions,
    held: new Set(),
    lacking: [],
    needed: new Set(),
    oldest: Infinity,
  };
}

/** Finds what one connected source holds and the target does not: by NIP-77 if it can, else by paging. */
export class SourceReader {
  private triesReconciling = true;

  constructor(
    readonly relay: RelayClient,
    private readonly target: MirrorTarget,
    private readonly ledger: Ledger,
    private readonly timeoutMs?: number,
  ) {}

  /**
   * Hands `take` each match that the target lacks. With `takesPortions` it must not ask the source anything.
   * What cannot be had or shown goes into the ledger; a source that fails throws a `Failure`.
   */
  async read(item: Item, filter: WireFilter, take: Take, takesPortions?: boolean): Promise<Reading> {
    const task = taskOf(item, filter, take, takesPortions);
    if (!this.triesReconciling || !(await this.readByReconciling(task))) await this.readByPaging(task);
    return this.noteHidden(task);
  }

  /** As `read`, and counts what is held. A relay for games alone may refuse other kinds, which leaves its games whole. */
  async readIfAllowed(item: Item, filter: WireFilter, take: Take): Promise<void> {
    try {
      for (const id of (await this.read(item, filter, take, true)).held) this.ledger.got(item, id, 'held');
    } catch (error) {
      if (!isRefusedFor('policy', error)) throw error;
      this.ledger.note(`kind ${filter.kinds?.join(', ')} was not copied: ${error.message}`);
    }
  }

  /** As `read`, for matches that the source is known to hold. */
  async readIds(item: Item, filter: WireFilter, ids: Iterable<string>, take: Take): Promise<Reading> {
    const task = taskOf(item, filter, take);
    for (const portion of inPortions(ids)) await this.fetch(task, new Set(portion));
    return this.noteHidden(task);
  }

  private noteHidden(task: Task): Task {
    if (!this.relay.hidesEvents) return task;
    this.ledger.doubt(this.relay.url.relay, HIDES_EVENTS);
    task.lacking.push([]);
    return task;
  }

  /** False unless the relay listed its set, and nothing that it serves is left out of that list. */
  private async readByReconciling(task: Task): Promise<boolean> {
    const { filter, held } = task;
    // Asked first, so that an event that arrives meanwhile is not taken for one that was left out.
    const newest = await this.relay.query({ ...filter, limit: NEWEST_SAMPLE }).catch(unlessTooWide);
    if (!newest) return false;
    const builder = new NegentropySetBuilder();
    for await (const page of this.target.records(filter)) for (const record of page) builder.add(record);
    const ours = await builder.finish(nextTurn);
    const difference = await reconcile(this.relay, filter, ours, this.timeoutMs);
    if (difference === 'unsupported') this.triesReconciling = false;
    if (typeof difference === 'string') return false;

    for (let index = 0; index < ours.size; index++) {
      const id = Buffer.from(ours.idsIn(index, index + 1)).toString('hex');
      if (index % IDS_PER_PAUSE === IDS_PER_PAUSE - 1) await nextTurn();
      if (difference.have.has(id)) continue;
      held.add(id);
      task.oldest = Math.min(task.oldest, ours.timeAt(index));
    }
    task.needed = difference.need;
    for (const ids of inPortions(difference.need)) await this.fetch(task, new Set(ids));
    return this.isListWhole(task, newest.events);
  }

  /** Some relays cut their list as they would a REQ, and say nothing. That shows at one of its ends. */
  private async isListWhole({ filter, held, needed, oldest }: Task, newest: NostrEvent[]): Promise<boolean> {
    const isListed = ({ id }: NostrEvent): boolean => held.has(id) || needed.has(id);
    if (!newest.every(isListed)) return false;
    if (oldest === Infinity) return true;
    const sample = { size: 0, isListed: true };
    const look = (events: NostrEvent[]): void => {
      sample.size += events.length;
      sample.isListed &&= events.every(isListed);
    };
    const { events, hint } = await this.relay.query({ ...filter, until: oldest, limit: OLDEST_SAMPLE }, look);
    look(events);
    if (!sample.isListed) return false;
    // One crowded second, cut alike in the list and in the sample, shows only in a count.
    const listed = held.size + needed.size;
    if (hint === 'finish' || sample.size < Math.max(NEWEST_SAMPLE, Math.min(listed, OLDEST_SAMPLE)))
      return true;
    return ((await this.relay.count(filter)) ?? listed) <= listed;
  }

  /** Asks again for the rest as long as some come, since the relay may cap its answers. */
  private async fetch(task: Task, ids: Set<string>): Promise<void> {
    const { item, filter, take } = task;
    for (let before = Infinity; ids.size > 0 && ids.size < before; ) {
      before = ids.size;
      const answer = await this.relay
        .query({ ...filter, ids: [...ids], limit: ids.size })
        .catch(unlessTooWide);
      // Paging splits a filter until the relay takes it.
      if (!answer)
        return this.readByPaging({ ...task, filter: { ...filter, ids: [...ids] }, needed: new Set() });
      const { events, discarded } = answer;
      for (const { id, created_at } of events) {
        ids.delete(id);
        task.oldest = Math.min(task.oldest, created_at);
      }
      const unusable = discarded.filter(({ id }) => id !== undefined && ids.delete(id));
      await this.refuse(task, unusable);
      await takeInTurns(events, take);
    }
    const reason = `${this.relay.url.relay} lists it, but does not serve it`;
    for (const id of ids) this.ledger.lacks({ item, state: 'missing', id, reason });
    task.lacking.push(...[...ids].map((id) => [id]));
  }

  private async readByPaging(task: Task): Promise<void> {
    const { filter, take, takesPortions, held, needed } = task;
    const takePage = async (events: NostrEvent[]): Promise<void> => {
      const unseen = events.filter(({ id }) => !needed.has(id));
      const isHeld = await Promise.all(unseen.map(({ id }) => this.target.has(id)));
      for (const [index, { id }] of unseen.entries()) if (isHeld[index]) held.add(id);
      await takeInTurns(
        unseen.filter((_, index) => !isHeld[index]),
        take,
      );
    };
    const { gaps, discarded } = await queryPages(this.relay, filter, takePage, { takesPortions });
    await this.refuse(task, discarded);
    for (const gap of gaps) this.ledger.doubt(this.relay.url.relay, gap);
    if (gaps.length > 0) task.lacking.push([]);
  }

  private async refuse({ item, lacking }: Task, discarded: readonly Discarded[]): Promise<void> {
    for (const { id, hash, reason, signedAt } of discarded) {
      if (id !== undefined && signedAt !== undefined && !['ruleSystems', 'serverLists'].includes(item)) {
        this.ledger.stray(id, reason);
        continue;
      }
      await this.ledger.refused(this.target, { item, id, reason: `invalid: ${reason}` }, hash);
      lacking.push([id, hash].filter((name) => name !== undefined));
    }
  }
}
