// Reads all that matches a filter from a relay that caps its answers, and says whether that was all.

import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { ClosedFailure, type Discarded, type QueryAnswer, type RelayClient } from './relay-client.js';

export interface PagingOptions {
  pageSize?: number;
  /** More events than this end the reading, with a gap. */
  maxEvents?: number;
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
const MAX_COLLECTED_EVENTS = 100_000;
const MAX_REPORTED = 1_000;

const sizeOf = (page: QueryAnswer): number => page.events.length + page.discarded.length;

/** Two filters that together match the same events, if the filter has a list to split. */
function halvesOf(filter: WireFilter): WireFilter[] {
  for (const [field, values] of Object.entries(filter)) {
    if (!Array.isArray(values) || values.length < 2) continue;
    const middle = values.length >> 1;
    return [values.slice(0, middle), values.slice(middle)].map((half) => ({ ...filter, [field]: half }));
  }
  return [];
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
  /** The relay's cap is at least this, so any shorter answer was not cut. */
  private longestAnswer = 0;
  /** The events already given in the second that is being read; earlier pages hold only later seconds. */
  private given = new Map<string, number>();
  private count = 0;

  constructor(
    private readonly relay: RelayClient,
    private readonly onEvents: (events: NostrEvent[]) => unknown,
  ) {}

  async read(filter: WireFilter, limit: number, maxEvents: number): Promise<void> {
    let { until } = filter;
    while (until === undefined || until >= (filter.since ?? 0)) {
      const page = await this.page({ ...filter, until, limit });
      if (page.hint === 'finish') return;
      if (page.events.length === 0) {
        if (page.hint === undefined && sizeOf(page) === 0) return;
        this.gaps.push('the relay gave a page with no usable event, so older events could not be reached');
        return;
      }
      if (this.count > maxEvents) {
        this.gaps.push(`reading stopped after ${maxEvents} events`);
        return;
      }
      const oldest = page.events.reduce((time, event) => Math.min(time, event.created_at), Infinity);
      until = oldest;
      if (page.events.every((event) => event.created_at === oldest)) {
        if (!this.isWhole(page, limit)) await this.readSecond({ ...filter, since: oldest, until: oldest });
        until = oldest - 1;
      }
      this.given = new Map([...this.given].filter(([, time]) => time === until));
    }
  }

  private isWhole(page: QueryAnswer, limit: number): boolean {
    if (page.hint !== undefined) return page.hint === 'finish';
    return sizeOf(page) === 0 || sizeOf(page) < Math.min(limit, this.longestAnswer);
  }

  /** `until` cannot step through one second, so ask for more at once, then for less at a time. */
  private async readSecond(filter: WireFilter): Promise<void> {
    let page: QueryAnswer | undefined;
    for (const limit of CROWDED_SECOND_LIMITS) {
      page = await this.page({ ...filter, limit }).catch(unlessClosed);
      if (page && this.isWhole(page, limit)) return;
      if (!page || sizeOf(page) < limit) break;
    }
    if (page && page.hint === undefined && (await this.isBelowCap(filter, sizeOf(page)))) return;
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
    this.longestAnswer = Math.max(this.longestAnswer, longer ? sizeOf(longer) : 0);
    if (this.longestAnswer > size) return true;
    return (await this.relay.count(filter)) === size;
  }

  private async page(filter: WireFilter): Promise<QueryAnswer> {
    const page = await this.relay.query(filter);
    this.longestAnswer = Math.max(this.longestAnswer, sizeOf(page));
    for (const discarded of page.discarded) {
      if (this.discarded.size < MAX_REPORTED) this.discarded.set(discarded.id ?? discarded.reason, discarded);
    }
    const fresh: NostrEvent[] = [];
    for (const event of page.events) {
      if (!this.given.has(event.id)) fresh.push(event);
      this.given.set(event.id, event.created_at);
    }
    this.count += fresh.length;
    if (fresh.length > 0) await this.onEvents(fresh);
    return page;
  }
}

/**
 * Gives `onEvents` every stored event that matches, each once, a page at a time, newest pages first, and
 * waits for it between pages. Ids and signatures are not checked. A failed read throws a `Failure`.
 */
export async function queryPages(
  relay: RelayClient,
  filter: Omit<WireFilter, 'limit'>,
  onEvents: (events: NostrEvent[]) => unknown,
  options: PagingOptions = {},
): Promise<Completeness> {
  const pager = new Pager(relay, onEvents);
  await pager.read(filter, options.pageSize ?? PAGE_SIZE, options.maxEvents ?? MAX_PAGED_EVENTS);
  return { complete: pager.gaps.length === 0, gaps: pager.gaps, discarded: [...pager.discarded.values()] };
}

/** `queryPages`, collected in memory. */
export async function queryAll(
  relay: RelayClient,
  filter: Omit<WireFilter, 'limit'>,
  options: PagingOptions = {},
): Promise<Completeness & { events: NostrEvent[] }> {
  const pages: NostrEvent[][] = [];
  const bounded = { ...options, maxEvents: options.maxEvents ?? MAX_COLLECTED_EVENTS };
  const completeness = await queryPages(relay, filter, (events) => pages.push(events), bounded);
  return { ...completeness, events: pages.flat() };
}
