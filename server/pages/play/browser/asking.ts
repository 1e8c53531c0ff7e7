// Keeps a challenge standing for as long as its player is there.

import type { Game, Rules } from '../../../../client/game/api.js';
import { PRESSING_SILENCE_MS } from '../../../../client/game/context.js';
import type { RelayConnection } from '../../../../client/network/connection/connection.js';
import { Failure } from '../../../../shared/failure.js';
import { draftDirectChallenge, draftOpenChallenge } from '../../../../shared/session/drafts.js';
import { marked, otherSeat } from '../../../../shared/session/tags.js';
import { isUnhurried, POOL_STAND_SECONDS, type Proposal, standSeconds } from '../proposal.js';
import type { Visitor } from './visitor.js';

const TICK_MS = 250;
/** A page in sight says little of whether anybody is looking at it, and each renewal is kept for ever. */
export const PATIENCE_SECONDS = 600;

interface Asking {
  proposal: Proposal;
  opponent: string;
  /** `opponent` is a matchmaker, who draws the seats. */
  isPool?: boolean;
  /** Further tags for each challenge. */
  tags?: string[][];
  /** No challenge stands beyond this second. */
  until?: number;
  /** Until when an earlier challenge of the same player stands. */
  standsUntil?: number;
  onSent?(id: string): void;
}

export function isInSight(): boolean {
  return document.visibilityState === 'visible';
}

/** A game from the pool for which the player has signed nothing. Unless they do, it is never confirmed or rated. */
export function isUnasked({ event, session, seat, view }: Game): boolean {
  const signed = [event.pubkey, ...view.moves.map((move) => session.players[move.seat])];
  return marked(event, 'e', 'pairing').length > 0 && !!seat && !signed.includes(session.players[seat]);
}

/** Gives the rules with their module running, if they let these variants meet. */
export async function loadPlayable({ client }: Visitor, { rules, variants }: Proposal): Promise<Rules> {
  const loaded = await client.loadRules(rules);
  if (Object.hasOwn(loaded.description.positions, `${variants.first}/${variants.second}`)) return loaded;
  throw new Failure('usage', `these rules have no game of ${variants.first} against ${variants.second}`);
}

/** Ends with `signal`. It rejects when a challenge is refused, or when it has waited too long for a short clock. */
export async function keepAsking(visitor: Visitor, asking: Asking, signal: AbortSignal): Promise<void> {
  const { proposal, opponent, isPool, tags = [], until = Infinity } = asking;
  const { seat, variants, rules, timeControl } = proposal;
  const connection = visitor.client.connection as RelayConnection;
  // The module is ready before any clock can run.
  const { game } = await loadPlayable(visitor, proposal);
  const wishes = { [visitor.pubkey]: variants[seat], [opponent]: variants[otherSeat(seat)] };
  const fixed = { game, rules, timeControl, seat, opponent, variants: wishes, timingRelay: connection.url };
  const isHurried = isPool || !isUnhurried(proposal);
  const givesUpAtMs = isHurried ? Date.now() + PATIENCE_SECONDS * 1000 : Infinity;
  let standsUntil = asking.standsUntil ?? 0;

  async function send(): Promise<void> {
    const timingKey = await connection.timingKey();
    let acceptUntil = 0;
    const { id } = await connection.publish((createdAt) => {
      signal.throwIfAborted();
      if (createdAt >= until) throw new Failure('usage', 'the link has expired');
      acceptUntil = Math.min(createdAt + (isPool ? POOL_STAND_SECONDS : standSeconds(proposal)), until);
      const offer = { ...fixed, timingKey, createdAt, acceptUntil };
      const sides = { self: variants[seat], opponent: variants[otherSeat(seat)] };
      const draft = isPool
        ? draftOpenChallenge({ ...offer, matchmaker: opponent, variants: sides })
        : draftDirectChallenge(offer);
      return { ...draft, tags: [...draft.tags, ...tags] };
    }, visitor.identity.signer);
    standsUntil = acceptUntil;
    asking.onSent?.(id);
  }

  while (!signal.aborted) {
    // Two that stood at once could make two games.
    if (connection.now() > standsUntil && connection.isOnline && (isInSight() || !isHurried)) {
      if (Date.now() > givesUpAtMs) throw new Failure('usage', 'no answer has come in ten minutes');
      await send().catch((error: unknown) => {
        if (!signal.aborted && connection.isOnline) throw error;
      });
    }
    // An answer starts a clock, so a socket that has died must be found out soon.
    if (isHurried) void connection.link.check(PRESSING_SILENCE_MS);
    await connection.link.waitFor(TICK_MS);
  }
}
