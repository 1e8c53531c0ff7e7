// The terms that one player proposes to another, and how long a challenge on them may stand.

import type { Period, Seat } from '../../../shared/module/abi.js';
import type { Founding } from '../../../shared/session/founding.js';
import { type BySeat, otherSeat } from '../../../shared/session/tags.js';

/** Nothing is left open. */
export interface Proposal {
  rules: string;
  /** Of the player who holds this. */
  seat: Seat;
  variants: BySeat<string>;
  timeControl: readonly Period[];
}

/** How long a link is good for, and a challenge under a clock of days. */
export const LONG_STAND_SECONDS = 14 * 86_400;
/** A challenge cannot be taken back, and its acceptance starts the clock. So it stands briefly, and is renewed. */
export const SHORT_STAND_SECONDS = 20;
/** Whoever has left the pool can still be paired for this long. */
export const POOL_STAND_SECONDS = 10;
const UNHURRIED_SECONDS = 12 * 3600;

/** Whether the game may start while a player is away. */
export function isUnhurried({ timeControl }: Pick<Proposal, 'timeControl'>): boolean {
  const [duration = 0, increment, plies] = timeControl[0] ?? [];
  return duration + (plies ? (increment ?? 0) : 0) >= UNHURRIED_SECONDS;
}

export function standSeconds(terms: Pick<Proposal, 'timeControl'>): number {
  return isUnhurried(terms) ? LONG_STAND_SECONDS : SHORT_STAND_SECONDS;
}

/** The same terms, as the other player holds them. */
export function fromOtherSide({ rules, seat, variants, timeControl }: Proposal): Proposal {
  return { rules, seat: otherSeat(seat), variants, timeControl };
}

/** Whether the founding lays down exactly what `player` proposes. */
export function laysDown(founding: Founding, player: string, proposal: Proposal): boolean {
  const { rules, seat, variants, timeControl } = proposal;
  const other = founding.players.find((key) => key !== player) ?? '';
  return (
    founding.terms.rules === rules &&
    founding.first === (seat === 'first' ? player : other) &&
    founding.variants.get(player) === variants[seat] &&
    founding.variants.get(other) === variants[otherSeat(seat)] &&
    JSON.stringify(founding.timeControl) === JSON.stringify(timeControl)
  );
}
