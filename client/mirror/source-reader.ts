// Reads from one source the events that the target lacks.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { NegentropySetBuilder } from '../../shared/negentropy/set.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { queryPages } from '../network/paged-query.js';
import type { Discarded, RelayClient } from '../network/relay-client.js';
import type { Item, Ledger } from './ledger.js';
import { reconcile } from './reconcile.js';
import { inPortions } from './selection.js';
import type { MirrorTarget } from './target.js';

/** Gets events that the target lacks, unchecked. The next come once it has resolved. */
export type Take = (events: NostrEvent[]) => Promise<unknown>;

const NEWEST_SAMPLE = 10;
const OLDEST_SAMPLE = 500;
const IDS_PER_PAUSE = 4096;

interface Reading {
  item: Item;
  filter: WireFilter;
  take: Take;
  /** The source's events that the target held before. */
  held: Set<string>;
  /** The ids that NIP-77 gave as lacking. */
  needed: ReadonlySet<string>;
  oldest: number;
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
   * Hands `take` each match that the target lacks, and gives the ids of the source's other matches.
   * What cannot be had or shown goes into the ledger; a source that fails throws a `Failure`.
   */
  async read(item: Item, filter: WireFilter, take: Take): Promise<Set<string>> {
    const reading: Reading = { item, filter, take, held: new Set(), needed: new Set(), oldest: Infinity };
    if (!this.triesReconciling || !(await this.readByReconciling(reading))) await this.readByPaging(reading);
    return reading.held;
  }

  /** False unless the relay listed its set, and nothing that it serves is left out of that list. */
  private async readByReconciling(reading: Reading): Promise<boolean> {
    const { filter, held } = reading;
    // Asked first, so that an event that arrives meanwhile is not taken for one that was left out.
    const newest = await this.relay.query({ ...filter, limit: NEWEST_SAMPLE });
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
      reading.oldest = Math.min(reading.oldest, ours.timeAt(index));
    }
    reading.needed = difference.need;
    for (const ids of inPortions(difference.need)) await this.fetch(reading, new Set(ids));
    return this.isListWhole(reading, newest.events);
  }

  /** Some relays cut their list as they would a REQ, and say nothing. That shows at one of its ends. */
  private async isListWhole(
    { filter, held, needed, oldest }: Reading,
    newest: NostrEvent[],
  ): Promise<boolean> {
    const isListed = ({ id }: NostrEvent): boolean => held.has(id) || needed.has(id);
    if (!newest.every(isListed)) return false;
    if (oldest === Infinity) return true;
    const { events, hint } = await this.relay.query({ ...filter, until: oldest, limit: OLDEST_SAMPLE });
    if (!events.every(isListed)) return false;
    // One crowded second, cut alike in the list and in the sample, shows only in a count.
    const listed = held.size + needed.size;
    if (hint === 'finish' || events.length < Math.max(NEWEST_SAMPLE, Math.min(listed, OLDEST_SAMPLE)))
      return true;
    return ((await this.relay.count(filter)) ?? listed) <= listed;
  }

  /** Asks again for the rest as long as some come, since the relay may cap its answers. */
  private async fetch(reading: Reading, ids: Set<string>): Promise<void> {
    const { item, filter, take } = reading;
    for (let before = Infinity; ids.size > 0 && ids.size < before; ) {
      before = ids.size;
      const { events, discarded } = await this.relay.query({ ...filter, ids: [...ids], limit: ids.size });
      for (const { id, created_at } of events) {
        ids.delete(id);
        reading.oldest = Math.min(reading.oldest, created_at);
      }
      const unusable = discarded.filter(({ id }) => id !== undefined && ids.delete(id));
      await this.refuse(item, unusable);
      if (events.length > 0) await take(events);
    }
    const reason = `${this.relay.url.relay} lists it, but does not serve it`;
    for (const id of ids) this.ledger.lacks({ item, state: 'missing', id, reason });
  }

  private async readByPaging({ item, filter, take, held, needed }: Reading): Promise<void> {
    const { gaps, discarded } = await queryPages(this.relay, filter, async (events) => {
      const unseen = events.filter(({ id }) => !needed.has(id));
      const isHeld = await Promise.all(unseen.map(({ id }) => this.target.has(id)));
      for (const [index, { id }] of unseen.entries()) if (isHeld[index]) held.add(id);
      const lacking = unseen.filter((_, index) => !isHeld[index]);
      if (lacking.length > 0) await take(lacking);
    });
    await this.refuse(item, discarded);
    for (const gap of gaps) this.ledger.doubt(this.relay.url.relay, gap);
  }

  private async refuse(item: Item, discarded: readonly Discarded[]): Promise<void> {
    for (const { id, reason } of discarded) {
      if (id !== undefined && (await this.target.has(id))) continue;
      this.ledger.lacks({ item, state: 'refused', id, reason: `invalid: ${reason}` });
    }
  }
}
