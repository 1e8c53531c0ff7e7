// Reads events for a page: only those that anyone may see, and only so many.

import { glance } from '../../relay/read/visibility.js';
import type { EventHead } from '../../relay/store/event-log.js';
import { readInPortions } from '../../relay/store/queries.js';
import { MAX_TIME, type NostrEvent, newestFirst } from '../../shared/nostr/event.js';
import { type Filter, filterOf, matchesFilter, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { nameIn } from './names.js';
import { PageRefusal, type Visit } from './visit.js';

/** A visitor is logged in as nobody. */
const NO_KEYS: Set<string> = new Set();

/** A list that has read this much without filling its page offers to go on from there. */
export const MAX_EXAMINED_EVENTS = 20_000;
const MAX_EXAMINED_BYTES = 16 * 1024 * 1024;
const MAX_READING_MS = 4000;

type Position = Pick<EventHead, 'created_at' | 'id'>;

export interface Listing<T = NostrEvent> {
  events: T[];
  /** The value of `after` for the next page, unless this is the last. */
  next?: string;
  /** An event that might belong in the list is withheld. */
  hasWithheld: boolean;
}

export function parseCursor(text: string | null): Position | undefined {
  if (text === null) return undefined;
  const [, time, id] = /^(\d{1,15})-([0-9a-f]{64})$/.exec(text) ?? [];
  if (id !== undefined && Number(time) <= MAX_TIME) return { created_at: Number(time), id };
  throw new PageRefusal(400, 'No such page', 'The "after" in this address is not one that a list gave out.');
}

/** The reading that one list may do, whatever strangers have stored. */
export class Allowance {
  private events: number = 0;
  private bytes: number = 0;
  private readonly endsAtMs: number = performance.now() + MAX_READING_MS;

  isSpent(): boolean {
    return (
      this.events >= MAX_EXAMINED_EVENTS ||
      this.bytes >= MAX_EXAMINED_BYTES ||
      performance.now() > this.endsAtMs
    );
  }

  /** Counts an event, unless there is no room for it. There is always room for the first. */
  take(bytes: number): boolean {
    if (this.events > 0 && this.isSpent()) return false;
    this.events++;
    this.bytes += bytes;
    return true;
  }
}

/** The matches that the relay would serve to anyone, newest first. */
export async function* visibleHeads(
  { parts, address, turn }: Visit,
  filter: Filter,
  onWithheld?: () => void,
): AsyncGenerator<EventHead[]> {
  const { context } = parts.relay;
  const peer = { address, keys: NO_KEYS };
  for await (const page of glance(context, filter, await context.log.head(), peer)) {
    await turn();
    const visible = page.filter(({ id }) => !context.moderation.isWithheld(id));
    if (visible.length < page.length) onWithheld?.();
    yield visible;
  }
}

export async function* eventsOfHeads(
  { parts, address, turn }: Visit,
  heads: readonly EventHead[],
): AsyncGenerator<{ event: NostrEvent; bytes: number }> {
  for await (const portion of readInPortions(parts.relay.context.log, heads, address)) {
    for (const { json } of portion) {
      await turn();
      yield { event: JSON.parse(json), bytes: json.length };
    }
  }
}

export async function* visibleEvents(
  visit: Visit,
  filter: Filter,
  after?: Position,
  onWithheld?: () => void,
): AsyncGenerator<{ event: NostrEvent; bytes: number }> {
  const rest = after ? { ...filter, until: after.created_at } : filter;
  for await (const page of visibleHeads(visit, rest, onWithheld)) {
    yield* eventsOfHeads(visit, after ? page.filter((head) => newestFirst(head, after) > 0) : page);
  }
}

/**
 * One page of what `pick` makes of the matches. The store is asked only what a single index answers, and the rest
 * is matched here: so the work is counted, and a search that finds nothing still has a place to go on from.
 */
export async function listPicked<T>(
  visit: Visit,
  filter: Filter,
  size: number,
  pick: (event: NostrEvent) => T | undefined | Promise<T | undefined>,
  after?: Position,
  allowance: Allowance = new Allowance(),
): Promise<Listing<T>> {
  const { ids, kinds, authors, since, until } = filter;
  const tags = new Map(authors ? [] : [...filter.tags].slice(0, 1));
  const indexed = { ids, kinds, authors, tags, since, until, limit: size };
  const events: T[] = [];
  let last = '';
  let hasWithheld = false;
  const onWithheld = (): void => {
    hasWithheld = true;
  };
  for await (const { event, bytes } of visibleEvents(visit, indexed, after, onWithheld)) {
    if (!allowance.take(bytes)) return { events, next: last, hasWithheld };
    const picked = matchesFilter(filter, event) ? await pick(event) : undefined;
    if (picked !== undefined && events.push(picked) > size)
      return { events: events.slice(0, size), next: last, hasWithheld };
    last = `${event.created_at}-${event.id}`;
  }
  return { events, hasWithheld };
}

export function listEvents(visit: Visit, filter: Filter, size: number): Promise<Listing> {
  return listPicked(visit, filter, size, (event) => event);
}

export async function newestMatch(visit: Visit, wire: WireFilter): Promise<NostrEvent | undefined> {
  return (await listEvents(visit, filterOf(wire), 1)).events[0];
}

export async function findRuleSystem(visit: Visit, id: string): Promise<NostrEvent | undefined> {
  return newestMatch(visit, { ids: [id], kinds: [Kind.ruleSystem] });
}

/** What keys call themselves. Anyone can take any name, so a page shows the key beside it. */
export type Names = ReadonlyMap<string, string>;

export async function namesOf(visit: Visit, keys: readonly string[]): Promise<Names> {
  const names = new Map<string, string>();
  if (keys.length === 0) return names;
  const profiles = filterOf({ kinds: [Kind.profile], authors: [...keys] });
  for await (const { event } of visibleEvents(visit, profiles)) names.set(event.pubkey, nameIn(event));
  return names;
}

export type Holding =
  { state: 'held'; size: number } | { state: 'absent' | 'lost' | 'withheld' | 'no blob store' };

/** Goes by the blob's record and the known losses. The bytes are looked for on a disk, and in a bucket if `asksBucket`. */
export async function holdingOf({ parts }: Visit, digest: string, asksBucket?: boolean): Promise<Holding> {
  if (parts.moderation.isWithheld(digest)) return { state: 'withheld' };
  if (parts.options.only === 'relay') return { state: 'no blob store' };
  const { blobs, account } = parts.stores;
  if (account.losses.ofBlob(digest)) return { state: 'lost' };
  const record = await blobs.stat(digest);
  if (!record) return { state: 'absent' };
  const looks = asksBucket || parts.options.blobs === undefined;
  return !looks || (await blobs.hasBytes(record)) ? { state: 'held', size: record.size } : { state: 'lost' };
}

/** The keys that the operator lets upload, or mirrors. */
export function ownKeys({ parts }: Visit): string[] {
  return [...new Set([...parts.moderation.publishers, ...(parts.options.mirroredPublishers ?? [])])];
}
