// Verifies a whole authority: its chains, its arithmetic, each verdict, and that no game is missing.

import { RATING_KIND } from '../../shared/club/rating.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { seatOf } from '../../shared/session/tags.js';
import { type Pool, ratingsAmong, type SignedRating, signedRating } from './chains.js';
import type { Courtroom } from './desk.js';
import { Judge, type RatedGame, type Ruling } from './judge.js';

/** `recent` has just ended, and `unconfirmed` has no result to rate. `unchecked` may or may not be right. */
export type RatingFinding = 'verified' | 'unconfirmed' | 'recent' | 'wrong' | 'missing' | 'unchecked';

export interface GameFinding {
  /** Of the session, or of the Rule System if the games are not on the relay. */
  id: string;
  finding: RatingFinding;
  games: number;
  reason?: string;
}

/** A club that keeps up has rated a game by then. */
const GRACE_SECONDS = 60;

function differenceOf(rating: SignedRating, game: RatedGame): string | undefined {
  const seat = seatOf(game.players, rating.player);
  if (!seat || rating.opponent === rating.player || !seatOf(game.players, rating.opponent)) return 'players';
  if (rating.score !== game.scores[seat]) return 'score';
  return (['conclusion', 'rules', 'game', 'variants'] as const).find(
    (key) => `${rating[key]}` !== `${game[key]}`,
  );
}

function findingOn(ruling: Ruling, ratings: readonly SignedRating[], now: number): [RatingFinding, string?] {
  if (new Set(ratings.map(({ rules, number }) => `${rules} ${number}`)).size > 1)
    return ['wrong', 'it is rated twice'];
  if (ruling.status === 'unread') return ['unchecked', ruling.reason];
  if (ruling.status !== 'confirmed') {
    if (ratings.length === 0) return ['unconfirmed'];
    return [ruling.status === 'unverified' ? 'unchecked' : 'wrong', `it is rated, but ${ruling.reason}`];
  }
  for (const rating of ratings) {
    const difference = differenceOf(rating, ruling.game);
    if (difference) return ['wrong', `the rating ${rating.id} misstates its ${difference}`];
  }
  if (ratings.length > 1) return ['verified'];
  if (ruling.concludedAt > now - GRACE_SECONDS) return ['recent'];
  return ['missing', `it is confirmed, and the relay holds ${ratings.length} of its 2 ratings`];
}

/**
 * Holds every game against its ratings. `pools` is what `readPools` has found sound at `now`, by the relay's clock. The
 * club may have gone on since.
 */
export async function checkGames(
  room: Courtroom,
  { pubkey, pools, now }: { pubkey: string; pools: ReadonlyMap<string, Pool>; now: number },
  onFinding: (found: GameFinding) => void,
): Promise<void> {
  const judge = new Judge(room, true);
  const lastOf = (rules: string): number => pools.get(rules)?.last[0]?.number ?? 0;
  /** Each number belongs to one game, so to count them is enough. */
  const unmet = new Map([...pools.keys()].map((rules) => [rules, lastOf(rules)]));
  const checkPage = async (sessions: NostrEvent[]): Promise<void> => {
    const rulings = await judge.rule(sessions);
    const events: NostrEvent[] = [];
    const refused = await judge.eachMatch(
      [...rulings.keys()],
      (some) => ({ kinds: [RATING_KIND], authors: [pubkey], '#e': some }),
      (event) => events.push(event),
    );
    for (const id of refused)
      rulings.set(id, { status: 'unread', reason: 'the relay does not give its ratings' });
    const bySession = new Map<string, SignedRating[]>();
    for (const rating of (await ratingsAmong(events, pubkey, room.checkSignature)).map(signedRating))
      bySession.set(rating.session, [...(bySession.get(rating.session) ?? []), rating]);
    for (const [id, ruling] of rulings) {
      const ratings = bySession.get(id) ?? [];
      const places = new Map(ratings.map((rating) => [`${rating.rules} ${rating.number}`, rating]));
      const read = [...places.values()].filter(({ rules, number }) => number <= lastOf(rules));
      for (const { rules } of read) unmet.set(rules, (unmet.get(rules) ?? 0) - 1);
      const [finding, reason] = findingOn(ruling, ratings, now);
      // The chain and the arithmetic of a later rating have not been checked.
      const isRead = read.some(({ rules, number }) => number < lastOf(rules) || pools.get(rules)?.last[1]);
      onFinding({
        id,
        games: 1,
        finding: finding === 'verified' && !isRead ? 'recent' : finding,
        reason,
      });
    }
  };
  try {
    if (room.modules.size > 0) await judge.eachPage(checkPage);
  } finally {
    await judge.close();
  }
  for (const [id, games] of unmet) {
    const reason = 'the relay lacks or withholds rated games of this Rule System';
    if (games !== 0) onFinding({ id, games: Math.abs(games), finding: 'unchecked', reason });
  }
}
