import type { Peer } from '../../relay/context.js';
import { type ReadContext, scanVisible } from '../../relay/read/visibility.js';
import type { EventHead } from '../../relay/store/event-log.js';
import { readInPortions } from '../../relay/store/queries.js';
import { parseJson } from '../../shared/json.js';
import { isRecord, MAX_TIME, type NostrEvent, newestFirst } from '../../shared/nostr/event.js';
import { type Filter, filterOf, matchesFilter, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { printable } from '../../shared/printable.js';
import { PageRefusal, type Visit } from './visit.js';

/** A visitor is logged in as nobody. */
export const NO_KEYS: Set<string> = new Set();
/** All pages together get the share of one address. */
const VISITOR: Peer = { address: 'catalogue', keys: NO_KEYS };

/** A list that has read this much without filling its page offers to go on from there. */
export const MAX_EXAMINED_EVENTS = 20_000;
const MAX_EXAMINED_BYTES = 16 * 1024 * 1024;
const MAX_NAME_LENGTH = 32;
const PROFILE_KIND = 0;

type Position = Pick<EventHead, 'created_at' | 'id'>;

export interface Listing {
  events: NostrEvent[];
  /** The value of `after` for the next page, unless this is the last. */
  next?: string;
}

export function parseCursor(text: string | null): Position | undefined {
  if (text === null) return undefined;
  const [, time, id] = /^(\d{1,15})-([0-9a-f]{64})$/.exec(text) ?? [];
  if (id !== undefined && Number(time) <= MAX_TIME) return { created_at: Number(time), id };
  throw new PageRefusal(400, 'No such page', 'The "after" in this address is not one that a list gave out.');
}

/** The matches that the relay would serve to anyone, newest first. */
export async function* visibleEvents(
  { parts, signal }: Visit,
  filter: Filter,
  { after, context = parts.relay.context }: { after?: Position; context?: ReadContext } = {},
): AsyncGenerator<{ event: NostrEvent; bytes: number }> {
  const { log } = context;
  const rest = after ? { ...filter, until: after.created_at } : filter;
  for await (const page of scanVisible(context, rest, await log.head(), VISITOR)) {
    signal.throwIfAborted();
    const heads = after ? page.filter((head) => newestFirst(head, after) > 0) : page;
    for await (const portion of readInPortions(log, heads, VISITOR.address)) {
      for (const { json } of portion) yield { event: JSON.parse(json), bytes: json.length };
    }
  }
}

/**
 * One page of matches. The store is asked only what a single index answers, and the rest is matched here:
 * so the work is counted, and a search that finds nothing still has a place to go on from.
 */
export async function listEvents(
  visit: Visit,
  filter: Filter,
  size: number,
  after?: Position,
): Promise<Listing> {
  const { ids, kinds, authors } = filter;
  const tags = new Map(authors ? [] : [...filter.tags].slice(0, 1));
  const indexed = { ids, kinds, authors, tags, limit: size };
  const events: NostrEvent[] = [];
  const examined = { events: 0, bytes: 0, last: '' };
  for await (const { event, bytes } of visibleEvents(visit, indexed, { after })) {
    const isMatch = matchesFilter(filter, event);
    const isSpent = examined.events >= MAX_EXAMINED_EVENTS || examined.bytes >= MAX_EXAMINED_BYTES;
    if (isSpent || (isMatch && events.length === size)) return { events, next: examined.last };
    if (isMatch) events.push(event);
    examined.events++;
    examined.bytes += bytes;
    examined.last = `${event.created_at}-${event.id}`;
  }
  return { events };
}

export async function findEvent(visit: Visit, wire: WireFilter): Promise<NostrEvent | undefined> {
  return (await listEvents(visit, filterOf(wire), 1)).events[0];
}

export async function findRuleSystem(visit: Visit, id: string): Promise<NostrEvent | undefined> {
  return findEvent(visit, { ids: [id], kinds: [Kind.ruleSystem] });
}

function nameIn({ content }: NostrEvent): string {
  const profile = parseJson(content);
  const names = isRecord(profile) ? [profile.display_name, profile.name] : [];
  const name = names.find((one): one is string => typeof one === 'string' && one.trim() !== '');
  // A name must not pass for somebody's key.
  return name === undefined || /npub1/i.test(name) ? '' : printable(name.trim(), MAX_NAME_LENGTH);
}

/** What keys call themselves. Anyone can take any name, so a page shows the key beside it. */
export type Names = ReadonlyMap<string, string>;

export async function namesOf(visit: Visit, keys: readonly string[]): Promise<Names> {
  const names = new Map<string, string>();
  if (keys.length === 0) return names;
  const profiles = filterOf({ kinds: [PROFILE_KIND], authors: [...keys] });
  for await (const { event } of visibleEvents(visit, profiles)) names.set(event.pubkey, nameIn(event));
  return names;
}

export type Holding = { state: 'held'; size: number } | { state: 'absent' | 'withheld' | 'no blob store' };

/** Goes by the blob's record, unless `checkBytes` asks for a look at the bytes' store too. */
export async function holdingOf({ parts }: Visit, digest: string, checkBytes?: boolean): Promise<Holding> {
  if (parts.moderation.isWithheld(digest)) return { state: 'withheld' };
  if (parts.options.only === 'relay') return { state: 'no blob store' };
  const { blobs } = parts.stores;
  const record = await blobs.stat(digest);
  const isHeld = record && (!checkBytes || (await blobs.hasBytes(record)));
  return isHeld ? { state: 'held', size: record.size } : { state: 'absent' };
}
