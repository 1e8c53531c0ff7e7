// What a reader knows from outside a game's events, and which keys count for it.

import type { FoundedSession } from '../session/events.js';
import type { Announcement } from './announcement.js';

/** None of it may come from the place that the events came from, unless that is the timing relay or the reader's own. */
export interface Trust {
  /** The keys that the reader has named. If there is one, no other key counts. */
  named?: readonly string[];
  /** The reader takes the events as they are, unless a receipt speaks against them. */
  onTrust?: boolean;
  /** The store whose own page or command reads the game. */
  store?: { key?: string; isTimer: boolean };
  /** What the game's timing relay announces, or why it could not be asked. */
  relay?: Announcement | { fault: string };
  /** If the events came from the timing relay: its clock, before the first was asked for. */
  readAt?: number;
}

/** The timing relay's word, unless it times nothing, or is not the one that both players named. */
export function timerOf(
  { timingKey }: FoundedSession,
  { relay }: Trust,
): (Required<Pick<Announcement, 'windowSeconds'>> & Announcement) | undefined {
  if (!relay || 'fault' in relay || relay.windowSeconds === undefined) return undefined;
  const { windowSeconds } = relay;
  return timingKey === undefined || timingKey === relay.key ? { ...relay, windowSeconds } : undefined;
}

/** The keys whose receipts count, beside a store's own. */
export function firstKeys(game: FoundedSession, trust: Trust): readonly string[] {
  return trust.named?.length ? trust.named : [game.timingKey ?? timerOf(game, trust)?.key ?? []].flat();
}

export function countingKeys(game: FoundedSession, trust: Trust): readonly string[] {
  const own = trust.named?.length ? undefined : trust.store?.key;
  return [firstKeys(game, trust), own ?? []].flat();
}
