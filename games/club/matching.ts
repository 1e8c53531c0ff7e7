// Whether two Open Challenges can be paired, by the rules of Sashité's matchmaker (nostchmaker 0.9).

import { hash } from 'node:crypto';
import { RATING_KIND, readRating } from '../../shared/club/rating.js';
import { type NostrEvent, newestFirst, tagsNamed } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import type { OpenChallenge } from '../../shared/session/founding.js';
import { tryReading } from '../../shared/session/sifter.js';
import { type BySeat, NonConforming, timingKeyOf } from '../../shared/session/tags.js';

/** The matches up to the time of the Pairing, oldest first. */
export type Query = (filter: WireFilter) => Promise<NostrEvent[]>;

export interface Seating {
  entries: BySeat<OpenChallenge>;
  variants: BySeat<string>;
}

const CONTACTS_KIND = 3;
/** A player's latest ratings are searched for one of the pool: first a few, then so many. */
const RATINGS_SEARCHED: readonly number[] = [10, 500];

function differingTerm(one: OpenChallenge, other: OpenChallenge): string | undefined {
  if (one.terms.rules !== other.terms.rules) return 'Rule Systems';
  if (JSON.stringify(one.terms.timing) !== JSON.stringify(other.terms.timing))
    return 'timing relays or timestampers';
  const [key, otherKey] = [timingKeyOf(one.event), timingKeyOf(other.event)];
  if (key && otherKey && key !== otherKey) return 'timing keys';
  return one.timeControlText === other.timeControlText ? undefined : 'time controls';
}

/** The variant that the two wishes fix for `player`: nothing if it is free, and null if they conflict. */
function fixedVariant(player: OpenChallenge, other: OpenChallenge): string | undefined | null {
  const [own, wished] = [player.variants.get('self'), other.variants.get('opponent')];
  return own && wished && own !== wished ? null : (own ?? wished);
}

async function eloOf(
  query: Query,
  authority: string,
  { player, terms }: OpenChallenge,
  variant?: string,
): Promise<number | undefined> {
  for (const limit of RATINGS_SEARCHED) {
    const events = await query({ kinds: [RATING_KIND], authors: [authority], '#p': [player], limit });
    for (const event of events.toSorted(newestFirst)) {
      const rating = tryReading(event, readRating);
      if (rating instanceof NonConforming || rating.game !== terms.game) continue;
      const { variants, after } = rating;
      if (!variant || (variants.length > 0 && variants.every((name) => name === variant))) return after;
    }
    if (events.length < limit) break;
  }
  return undefined;
}

/** Why `other` does not meet the filter of `owner`, if so. What is not known does not meet it. */
async function checkFilter(
  query: Query,
  owner: OpenChallenge,
  other: OpenChallenge,
): Promise<string | undefined> {
  const { filter } = owner;
  if (filter.mode === 'everyone') return undefined;
  if (filter.mode === 'following') {
    const contacts = (await query({ kinds: [CONTACTS_KIND], authors: [owner.player], limit: 1 })).at(-1);
    const follows = contacts && tagsNamed(contacts, 'p').some(([, key]) => key === other.player);
    return follows ? undefined : 'one takes only those whom it follows, and its kind 3 lacks the other';
  }
  if (filter.kind !== RATING_KIND)
    return `ratings of kind ${filter.kind} cannot be read, only ${RATING_KIND}`;
  const variant = filter.isPerVariant ? (fixedVariant(owner, other) ?? undefined) : undefined;
  if (filter.isPerVariant && (variant === undefined || variant !== fixedVariant(other, owner))) {
    return 'a rating filter per variant needs both players fixed to the same variant';
  }
  const [own, theirs] = await Promise.all(
    [owner, other].map((one) => eloOf(query, filter.authority, one, variant)),
  );
  if (own === undefined || theirs === undefined) return 'the authority of a rating filter has not rated both';
  return Math.abs(own - theirs) <= filter.maxDifference
    ? undefined
    : `their ratings, ${own} and ${theirs}, are too far apart`;
}

/** Where a variant is free, both get the same if they can. `pairings` are the module's, as `first/second`. */
function seat(first: OpenChallenge, second: OpenChallenge, pairings: readonly string[]): Seating | undefined {
  const fixed = [fixedVariant(first, second), fixedVariant(second, first)];
  const fitting = pairings
    .map((name) => name.split('/'))
    .filter((pair) => pair.every((name, index) => name === (fixed[index] ?? name)));
  const [one, other] = fitting.find(([a, b]) => a === b) ?? fitting[0] ?? [];
  return one && other ? { entries: { first, second }, variants: { first: one, second: other } } : undefined;
}

/** The match, or why there is none. Both entries name this matchmaker, and the game of their Rule System. */
export async function match(
  one: OpenChallenge,
  other: OpenChallenge,
  pairings: readonly string[],
  query: Query,
): Promise<Seating | string> {
  if (one.player === other.player) return 'they have the same signer';
  const term = differingTerm(one, other);
  if (term) return `their ${term} differ`;
  if (fixedVariant(one, other) === null || fixedVariant(other, one) === null)
    return 'their variants conflict';
  const unmet = (await checkFilter(query, one, other)) ?? (await checkFilter(query, other, one));
  if (unmet) return unmet;
  // A fair coin that falls the same way for the same two entries.
  const [a, b] =
    hash('sha256', one.id + other.id, 'buffer').readUInt8() % 2 === 0 ? [one, other] : [other, one];
  return seat(a, b, pairings) ?? seat(b, a, pairings) ?? 'the rules have no pairing of their variants';
}
