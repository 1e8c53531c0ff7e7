// Reads all that matches a filter from a relay that caps its answers, and says whether that was all.

import { Failure } from '../../../shared/failure.js';
import { sha256Hex } from '../../../shared/hex.js';
import { MAX_TIME, type NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import { printable } from '../../../shared/printable.js';
import { ClosedFailure, type EoseHint, type RelayClient } from './client.js';
import type { Discarded } from './discarded.js';
import { isRefusedFor } from './refusals.js';

export interface PagingOptions {
  pageSize?: number;
  /** More events than this end the reading, with a gap. */
  maxEvents?: number;
  /** A page may have any size, and comes in portions. `onEvents` must then not ask the relay anything. */
  takesPortions?: boolean;
  /** Spares the proof that an answer with fewer events, all of one second, was not cut. */
  leastCap?: number;
}

export interface Completeness {
  /** True if the relay, unless it lies, holds no other matching event. */
  complete: boolean;
  /** Why completeness cannot be shown, one line each. */
  gaps: string[];
  discarded: Discarded[];
}

const PAGE_SIZE = 500;
/** Asked for, in turn, when one second holds more than a page. */
const CROWDED_SECOND_LIMITS: readonly number[] = [5_000, 50_000];
const MAX_PAGED_EVENTS = 10_000_000;
const MAX_EVENTS_IN_A_SECOND = 1_000_000;
const MAX_REPORTED = 1_000;

/** What is remembered of an answer. Its times are those that can be trusted to lead to the next page. */
interface Page {
  size: number;
  oldest: number;
  newest: number;
  hint: EoseHint;
}

/** Not the id, since a false copy must not hide the true event. */
const keyOf = (event: NostrEvent): string => sha256Hex(JSON.stringify(event));

/** Two filters that together match the same events, if it has a list to split: one that `refusal` names, or its longest. */
function halvesOf(filter: WireFilter, refusal: string = ''): WireFilter[] {
  const lists = Object.entries(filter)
    .filter((entry): entry is [string, unknown[]] => Array.isArray(entry[1]) && entry[1].length > 1)
    .sort(([, one], [, other]) => other.length - one.length);
  const [field, values] = lists.find(([name]) => refusal.includes(name)) ?? lists[0] ?? [];
  if (!field || !values) return [];
  const middle = values.length >> 1;
  return [values.slice(0, middle), values.slice(middle)].map((half) => ({ ...filter, [field]: half }));
}

function unlessClosed(error: unknown): undefined {
  if (error instanceof ClosedFailure) return undefined;
  throw error;
}

/**
 * A short page proves nothing, since the relay may have a cap that it does not announce. So paging goes on
 * to an empty page or to NIP-67's `finish`, and each page starts at the second in which the last one ended.
 */
class Pager {
  readonly gaps: string[] = [];
  readonly discarded = new Map<string, Discarded>();
  /** The events already given in the second that is being read; earlier pages hold only later seconds. */
  private given = new Map<string, number>();
  private count = 0;

  constructor(
    private readonly relay: RelayClient,
    private readonly onEvents: (events: NostrEvent[]) => unknown,
    private readonly takesPortions: boolean,
    /** The relay's cap is at least this, so any shorter answer was not cut. */
    private longestAnswer: number,
  ) {}

  /** A filter that is too wide for the relay is read in halves. */
  async read(filter: WireFilter, limit: number, maxEvents: number): Promise<void> {
    const before = this.count;
    try {
      await this.readPages(filter, limit, maxEvents);
    } catch (error) {
      const halves = isRefusedFor('width', error) ? halvesOf(filter, error.reason) : [];
      if (halves.length === 0 || this.count > before) throw error;
      for (const half of halves) await this.read(half, limit, maxEvents);
    }
  }

  private async readPages(filter: WireFilter, limit: number, maxEvents: number): Promise<void> {
    let { until } = filter;
    while (until === undefined || until >= (filter.since ?? 0)) {
      const page = await this.page({ ...filter, until, limit });
      if (page.hint === 'finish') return;
      if (page.oldest > page.newest) {
        if (page.hint === undefined && page.size === 0) return;
        this.gaps.push('the relay gave a page with no usable event, so older events could not be reached');
        return;
      }
      if (this.count > maxEvents) {
        this.gaps.push(`reading stopped after ${maxEvents} events`);
        return;
      }
      const { oldest } = page;
      const previous: number = until ?? Infinity;
      until = Math.min(oldest, MAX_TIME);
      if (oldest > previous) {
        this.gaps.push('the relay gave events later than were asked for, so older ones could not be reached');
        return;
      }
      if (oldest === page.newest && oldest <= MAX_TIME) {
        if (!this.isWhole(page, limit)) await this.readSecond({ ...filter, since: oldest, until: oldest });
        until = oldest - 1;
      }
      this.given = new Map([...this.given].filter(([, time]) => time === until));
    }
  }

  private isWhole(page: Page, limit: number): boolean {
    if (page.hint !== undefined) return page.hint === 'finish';
    return page.size === 0 || page.size < Math.min(limit, this.longestAnswer);
  }

  /** `until` cannot step through one second, so ask for more at once, then for less at a time. */
  private async readSecond(filter: WireFilter): Promise<void> {
    let page: Page | undefined;
    for (const limit of CROWDED_SECOND_LIMITS) {
      page = await this.page({ ...filter, limit }).catch(unlessClosed);
      if (page && this.isWhole(page, limit)) return;
      if (!page || page.size < limit) break;
    }
    if (page && page.hint === undefined && (await this.isBelowCap(filter, page.size))) return;
    const halves = halvesOf(filter);
    for (const half of halves) await this.readSecond(half);
    const gap = `the relay may hold more events dated ${filter.until} than it gives in one answer`;
    if (halves.length === 0 && this.gaps.length < MAX_REPORTED && !this.gaps.includes(gap))
      this.gaps.push(gap);
  }

  /** Looks for proof that an answer of `size` events was not cut: any longer answer, or a NIP-45 count. */
  private async isBelowCap(filter: WireFilter, size: number): Promise<boolean> {
    if (size === 1 && filter.ids?.length === 1) return true;
    const longer = await this.relay.query({ limit: size + 1 }).catch(unlessClosed);
    this.longestAnswer = Math.max(
      this.longestAnswer,
      longer ? longer.events.length + longer.discarded.length : 0,
    );
    if (this.longestAnswer > size) return true;
    return (await this.relay.count(filter)) === size;
  }

  private async page(filter: WireFilter): Promise<Page> {
    const page: Page = { size: 0, oldest: Infinity, newest: -Infinity, hint: undefined };
    const note = (time: number | undefined): void => {
      page.size++;
      if (time === undefined || !Number.isInteger(time) || time < 0) return;
      page.oldest = Math.min(page.oldest, time);
      page.newest = Math.max(page.newest, time);
    };
    const take = async (events: NostrEvent[]): Promise<void> => {
      const fresh: NostrEvent[] = [];
      for (const event of events) {
        const key = keyOf(event);
        note(event.created_at);
        if (!this.given.has(key)) fresh.push(event);
        this.given.set(key, event.created_at);
      }
      this.count += fresh.length;
      if (this.given.size > MAX_EVENTS_IN_A_SECOND) {
        const limit = `over ${MAX_EVENTS_IN_A_SECOND} events in one answer`;
        throw new Failure('unavailable', `${printable(this.relay.url.relay)}: it sent ${limit}`);
      }
      if (fresh.length > 0) await this.onEvents(fresh);
    };
    const { events, discarded, hint } = await this.relay.query(filter, this.takesPortions ? take : undefined);
    for (const one of discarded) {
      note(one.signedAt);
      // Harmless ones must not use up the list.
      const room = one.signedAt === undefined ? 2 * MAX_REPORTED : MAX_REPORTED;
      if (this.discarded.size < room)
        this.discarded.set(`${one.id} ${one.hash} ${one.reason} ${one.signedAt}`, one);
    }
    await take(events);
    this.longestAnswer = Math.max(this.longestAnswer, page.size);
    return { ...page, hint };
  }
}

/**
 * Gives `onEvents` every stored event that matches, each once, a page at a time, newest pages first, and
 * waits for it between pages. If the relay makes us split the filter, that holds for each part.
 * Ids and signatures are not checked. A failed read throws a `Failure`.
 */
export async function queryPages(
  relay: RelayClient,
  filter: Omit<WireFilter, 'limit'>,
  onEvents: (events: NostrEvent[]) => unknown,
  options: PagingOptions = {},
): Promise<Completeness> {
  const pager = new Pager(relay, onEvents, options.takesPortions ?? false, options.leastCap ?? 0);
  await pager.read(filter, options.pageSize ?? PAGE_SIZE, options.maxEvents ?? MAX_PAGED_EVENTS);
  return { complete: pager.gaps.length === 0, gaps: pager.gaps, discarded: [...pager.discarded.values()] };
}
