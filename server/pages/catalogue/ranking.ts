// The order of the front page. A date is only its signer's word, so no stranger can reach the top by one.

import { unixSeconds } from '../../../shared/clock.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { Filter } from '../../../shared/nostr/filter.js';
import { Allowance, type Listing, listPicked, ownKeys, parseCursor } from '../reading.js';
import type { Visit } from '../visit.js';

/** A publisher's clock may be this far ahead of ours. */
const CLOCK_SKEW_SECONDS = 900;
const CURSOR = /^([0-2])\.(.*)$/;
/** Where a cursor goes on that names no rank. */
const OTHERS = 1;

/** The operator's own publishers, then the others, then those of the others that are dated in the future. Each newest first. */
export async function listRanked(
  visit: Visit,
  filter: Filter,
  size: number,
  isMatch: (event: NostrEvent) => Promise<boolean>,
  cursor: string | null,
): Promise<Listing> {
  const [, rank = cursor === null ? 0 : OTHERS, position = cursor] = CURSOR.exec(cursor ?? '') ?? [];
  const own = new Set(ownKeys(visit).filter((key) => filter.authors?.has(key) !== false));
  const now = unixSeconds(visit.parts.clock) + CLOCK_SKEW_SECONDS;
  const ranks = [
    { ...filter, authors: own },
    { ...filter, until: now },
    { ...filter, since: now + 1 },
  ];
  const events: NostrEvent[] = [];
  const allowance = new Allowance();
  let hasWithheld = false;
  let after = parseCursor(position || null);
  for (let at = Number(rank); at < ranks.length; at++, after = undefined) {
    const pick = async (event: NostrEvent): Promise<NostrEvent | undefined> =>
      own.has(event.pubkey) === (at === 0) && (await isMatch(event)) ? event : undefined;
    const part = await listPicked(visit, ranks[at] as Filter, size - events.length, pick, after, allowance);
    events.push(...part.events);
    hasWithheld ||= part.hasWithheld;
    if (part.next !== undefined) return { events, next: `${at}.${part.next}`, hasWithheld };
  }
  return { events, hasWithheld };
}
