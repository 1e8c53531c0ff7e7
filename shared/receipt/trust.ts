// What a reader knows from outside a game's events, and which keys count for it.

import { printable } from '../printable.js';
import type { FoundedSession } from '../session/events.js';
import type { Announcement } from './announcement.js';

/** None of it may come from the place that the events came from, unless that is the timing relay or the reader's own. */
export interface Trust {
  /** The keys that the reader has named. If there is one, no other key counts. */
  named?: readonly string[];
  /** Keys whose retirement the reader has seen before. None counts, even if it is named. */
  retired?: readonly string[];
  /** The reader takes the events as they are, unless a receipt speaks against them. */
  onTrust?: boolean;
  /** The store whose own page or command reads the game. */
  store?: { key?: string; isTimer: boolean };
  /** What the game's timing relay announces, or why it could not be asked. */
  relay?: Announcement & { fault?: string };
  /** If the events came from the timing relay: its clock, before the first was asked for. */
  readAt?: number;
}

/** Whether the relay announces that key, or has proved that it still holds it beside a new one. */
export function holdsKey({ key: self, whereabouts = [] }: Announcement, key: string): boolean {
  return key === self || whereabouts.some((one) => one.key === key);
}

/** Why the relay at the game's address cannot speak for it, if it cannot. */
export function whyNoTimer(
  { namedKeys }: FoundedSession,
  relay: NonNullable<Trust['relay']>,
): string | undefined {
  if (relay.fault !== undefined) return `it could not be asked for its key: ${printable(relay.fault, 300)}`;
  if (relay.windowSeconds === undefined)
    return 'it announces no window for stamps, so a move may be backdated';
  // Whoever holds the address now could leave out an Open Challenge, so that the players' agreement does not show.
  if (namedKeys.some((key) => key === undefined || holdsKey(relay, key) || key !== namedKeys[0]))
    return undefined;
  return namedKeys.length === 2
    ? 'the players named another timing key than the one that it announces'
    : 'an Open Challenge is missing, which may name another timing key';
}

/** The timing relay's word, if it can speak for the game. */
export function timerOf(
  game: FoundedSession,
  { relay }: Trust,
): (Announcement & { windowSeconds: number }) | undefined {
  return relay && !whyNoTimer(game, relay)
    ? { ...relay, windowSeconds: relay.windowSeconds ?? 0 }
    : undefined;
}

/** The keys whose receipts count, beside a store's own. */
export function firstKeys(game: FoundedSession, trust: Trust): readonly string[] {
  return trust.named?.length ? trust.named : [game.timingKey ?? timerOf(game, trust)?.key ?? []].flat();
}

export function countingKeys(game: FoundedSession, trust: Trust): readonly string[] {
  const own = trust.named?.length ? undefined : trust.store?.key;
  return [firstKeys(game, trust), own ?? []].flat();
}
