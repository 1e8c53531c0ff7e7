// Reads all of a club's ratings, and checks their chains and their arithmetic. Memory grows with players, not games.

import type { RelayClient } from '../../client/network/relay/client.js';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { type ClubRating, eloAfter, RATING_KIND, readClubRating } from '../../shared/club/rating.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { checkAuthenticity, type SignatureCheck } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming } from '../../shared/session/tags.js';

export interface RatingAuthority {
  pubkey: string;
  initialRating: number;
  kFactor: number;
}

export interface SignedRating extends ClubRating {
  id: string;
  at: number;
}

/** Where the ratings of one Rule System stand. */
export interface Pool {
  game: string;
  /** The ratings of its latest game. There is only one if the club was stopped between the two. */
  last: SignedRating[];
  /** Each player's latest. */
  heads: Map<string, SignedRating>;
}

/** A pool while it is read, from its latest game back. */
interface Reading extends Pool {
  current: SignedRating[];
  earliest: Map<string, SignedRating>;
}

/** The ratings may be sound by other settings than the reader's. */
export class OtherSettings extends Failure {
  constructor(message: string) {
    super('failed', message);
  }
}

const broken = ({ id }: { id: string }, why: string): Failure =>
  new Failure('failed', `the rating ${id} ${why}`);

export function signedRating(event: NostrEvent): SignedRating {
  const rating = tryReading(event, readClubRating);
  if (rating instanceof NonConforming) throw broken(event, `does not conform: ${rating.message}`);
  return { ...rating, id: event.id, at: event.created_at };
}

/** Leaves out what the key has not signed. */
export async function ratingsAmong(
  events: readonly NostrEvent[],
  pubkey: string,
  check: SignatureCheck,
): Promise<NostrEvent[]> {
  const own = events.filter((event) => event.kind === RATING_KIND && event.pubkey === pubkey);
  const faults = await Promise.all(own.map((event) => checkAuthenticity(event, check)));
  return [...new Map(own.filter((_, index) => !faults[index]).map((event) => [event.id, event])).values()];
}

function closeGame({ current, last, heads, earliest }: Reading, { initialRating }: RatingAuthority): void {
  const [one, other, third] = current as [SignedRating, ...SignedRating[]];
  if (third) throw broken(third, `is a third one for game ${one.number} of its pool`);
  if (!other && current !== last) throw broken(one, 'stands alone: the relay lacks that of the opponent');
  for (const rating of current) {
    const { player, previous, before, at } = rating;
    const next = earliest.get(player);
    if (next && next.previous !== rating.id)
      throw broken(next, `does not name ${rating.id}, its player's rating before it`);
    if (next && (next.before !== rating.after || next.at <= at))
      throw broken(next, 'does not start from its previous one, or is not stamped later');
    if (!previous && before !== initialRating)
      throw new OtherSettings(`a player starts at ${before}, and --initial-rating is ${initialRating}`);
    earliest.set(player, rating);
    if (!heads.has(player)) heads.set(player, rating);
  }
  if (!other) return;
  const isOneGame = one.session === other.session && one.conclusion === other.conclusion;
  if (!isOneGame || one.opponent !== other.player || other.opponent !== one.player)
    throw broken(one, `and ${other.id} have one number, and are not the two of one game`);
  demandArithmetic(one, other.before);
  demandArithmetic(other, one.before);
}

function demandArithmetic(rating: SignedRating, opponent: number): void {
  const due = eloAfter(rating.before, opponent, rating.score, rating.kFactor);
  if (rating.after !== due) throw broken(rating, `gives ${rating.after}, and the arithmetic gives ${due}`);
}

function takeRating(pools: Map<string, Reading>, rating: SignedRating, authority: RatingAuthority): void {
  const { rules, game, number, kFactor } = rating;
  if (kFactor !== authority.kFactor)
    throw new OtherSettings(`a rating has a K of ${kFactor}, and --k-factor is ${authority.kFactor}`);
  const pool = pools.get(rules);
  if (!pool) {
    if ([...pools.values()].some((other) => other.game === game))
      throw broken(rating, `is of a second Rule System named ${game}`);
    const last = [rating];
    pools.set(rules, { game, last, current: last, heads: new Map(), earliest: new Map() });
    return;
  }
  const later = pool.current[0] as SignedRating;
  if (game !== pool.game) throw broken(rating, 'names another game than its pool');
  if (number === later.number) return void pool.current.push(rating);
  closeGame(pool, authority);
  if (number !== later.number - 1)
    throw broken(later, `is of game ${later.number} of its pool, and the relay's one before is of ${number}`);
  pool.current = [rating];
}

function closePool(pool: Reading, authority: RatingAuthority): void {
  const first = pool.current[0] as SignedRating;
  closeGame(pool, authority);
  if (first.number > 1) throw broken(first, `is of game ${first.number}, and the relay lacks those before`);
  for (const rating of pool.earliest.values())
    if (rating.previous) throw broken(rating, `follows ${rating.previous}, which the relay lacks`);
  const [half, other] = pool.last;
  if (half && !other) demandArithmetic(half, pool.heads.get(half.opponent)?.after ?? authority.initialRating);
}

/** By the id of their Rule System. It throws a `Failure`: `failed` for the first fault, if the relay gave all that it has. */
export async function readPools(
  relay: RelayClient,
  authority: RatingAuthority,
  check: SignatureCheck,
  onRating: (rating: SignedRating) => void = () => {},
): Promise<Map<string, Pool>> {
  const pools = new Map<string, Reading>();
  let fault: unknown;
  let held: NostrEvent[] = [];
  const takeAfter = (second: number): void => {
    const whole = new Map(held.flatMap((event) => (event.created_at > second ? [[event.id, event]] : [])));
    held = held.filter(({ id }) => !whole.has(id));
    if (fault) return;
    try {
      const ratings = [...whole.values()].map(signedRating);
      for (const rating of ratings.sort((a, b) => b.at - a.at || b.number - a.number)) {
        takeRating(pools, rating, authority);
        onRating(rating);
      }
    } catch (error) {
      fault = error;
    }
  };
  const { gaps } = await queryPages(
    relay,
    { kinds: [RATING_KIND], authors: [authority.pubkey] },
    async (page) => {
      held = held.concat(await ratingsAmong(page, authority.pubkey, check));
      // The next page may have more of the oldest second.
      takeAfter(held.reduce((oldest, event) => Math.min(oldest, event.created_at), Infinity));
    },
  );
  if (gaps[0])
    throw new Failure('unavailable', `${printable(relay.url.relay)} may hold more ratings: ${gaps[0]}`);
  takeAfter(-1);
  if (fault) throw fault;
  for (const pool of pools.values()) closePool(pool, authority);
  return new Map([...pools].map(([rules, { game, last, heads }]) => [rules, { game, last, heads }]));
}
