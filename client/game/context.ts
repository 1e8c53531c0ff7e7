// What the parts of one client share.

import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';
import { namesTimer } from '../../shared/receipt/addresses.js';
import type { Terms } from '../../shared/session/tags.js';
import type { Signer } from '../network/connection/api.js';
import type { RelayConnection } from '../network/connection/connection.js';
import type { Game, Rules, WaitOptions } from './api.js';
import type { Platform } from './platform.js';

export interface Player {
  pubkey: string;
  signer: Signer;
}

export interface Context {
  platform: Platform;
  connection: RelayConnection;
  player?: Player;
  loadRules(id: string): Promise<Rules>;
  /** The game that this authentic session belongs to. */
  gameOf(session: NostrEvent): Promise<Game>;
  rematch(game: Game, options: WaitOptions): Promise<Game>;
  /** Runs a user's callback or background work, and reports its failure. */
  inBackground(work: () => unknown): void;
}

/** How often a wait for the relay's time looks at the clock, which may jump. */
export const TICK_MS = 200;
/** While a clock may be running, a relay that is silent for so long is probed. */
export const PRESSING_SILENCE_MS = 2_000;

export function playerOf({ player }: Context): Player {
  if (!player) throw new Failure('usage', 'this client has no signer, so it can only watch');
  return player;
}

/** `key` is the timing key that the game names, on whose word the relay may have moved here. */
export function isTimedHere({ connection, platform }: Context, { timing }: Terms, key?: string): boolean {
  if (!('relay' in timing)) return false;
  return (
    namesTimer(timing.relay, connection.url, connection.terms.whereabouts, [key]) ||
    platform.isOwnAddress?.(timing.relay) === true
  );
}

/** Events count only on a game's timing relay. */
export function demandTimedHere(context: Context, terms: Terms, key?: string): void {
  if (isTimedHere(context, terms, key)) return;
  const timer = 'relay' in terms.timing ? printable(terms.timing.relay) : 'a timestamper';
  throw new Failure(
    'usage',
    `the game is timed by ${timer}, and this client is on ${context.connection.url}`,
  );
}

/** The last second whose events have all reached the relay when its clock shows `time`, with one to spare. */
export function settledBy(time: number, maxPastSeconds: number): number {
  return time - maxPastSeconds - 2;
}

export function settledTime({ connection }: Context, time: number = connection.now()): number {
  return settledBy(time, connection.terms.maxPastSeconds);
}
