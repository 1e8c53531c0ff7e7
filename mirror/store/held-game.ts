// What a store holds of a game, as a receipt sees it.

import { GameReader, type GameStore } from '../../relay/read/game-reader.js';
import type { Covered } from '../../relay/receipts/stored-game.js';
import { storedEvents } from '../../relay/store/queries.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { type Receipt, readReceipt, receiptFilter } from '../../shared/receipt/format.js';
import { isCovered, parentOf } from '../../shared/receipt/selection.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { type FoundedSession, playFilter, rivalFilter } from '../../shared/session/events.js';

export type HeldEvent = Omit<Covered, 'pubkey'>;

export interface HeldGame {
  terms: FoundedSession;
  /** Those that a receipt would cover, once their time has come, oldest first. */
  events: Covered[];
  /** The ids of strangers' plies and conclusions. */
  others: string[];
  /** The latest first. */
  receipts: Receipt[];
  /** The head of the log before it was read. Absent unless `isTrusted` was true of each of `events`. */
  trustedAt?: number;
}

/** All sessions, plies and conclusions that may belong to one of these games. */
export function filterOfGames(games: readonly FoundedSession[]): WireFilter {
  const parents = games.flatMap(({ session, founding }) => [session.id, founding.id]);
  return { kinds: [Kind.gameSession, Kind.ply, Kind.conclusion], '#e': parents };
}

/** Two scans for any number of games. Throws `Damaged` if the store has lost an event that may belong to one. */
export async function readHeldGames(
  store: GameStore,
  terms: readonly FoundedSession[],
  isTrusted: (event: NostrEvent) => boolean = () => false,
): Promise<HeldGame[]> {
  const trustedAt = await store.log.head();
  const games = terms.map(
    (one): HeldGame => ({ terms: one, events: [], others: [], receipts: [], trustedAt }),
  );
  const byParent = new Map<string | undefined, HeldGame[]>();
  for (const game of games) {
    for (const { id } of [game.terms.session, game.terms.founding])
      byParent.set(id, [...(byParent.get(id) ?? []), game]);
  }
  // One game is asked for by its players, so that the loss of a stranger's event does not spoil it.
  const [first, second] = terms;
  const filters = first && !second ? [rivalFilter(first), playFilter(first.session)] : [filterOfGames(terms)];
  for (const filter of filters) {
    for await (const event of new GameReader(store).events(filter)) {
      const { id, created_at, kind, pubkey } = event;
      for (const game of byParent.get(parentOf(event)) ?? []) {
        if (isCovered(event, game.terms)) {
          game.events.push({ id, created_at, kind, pubkey });
          if (!isTrusted(event)) game.trustedAt = undefined;
        } else if (kind !== Kind.gameSession) game.others.push(id);
      }
    }
  }
  for (const receipt of await heldReceipts(store, ...terms.map(({ session }) => session.id)))
    byParent.get(receipt.session)?.[0]?.receipts.push(receipt);
  for (const { events } of games) events.sort(oldestFirst);
  return games;
}

export async function heldEvents(store: GameStore, game: FoundedSession): Promise<HeldEvent[]> {
  return (await readHeldGames(store, [game])).flatMap(({ events }) => events);
}

/** The latest first. */
export async function heldReceipts({ log }: GameStore, ...sessions: string[]): Promise<Receipt[]> {
  const wanted = new Set(sessions);
  const held: Receipt[] = [];
  for await (const event of storedEvents(log, receiptFilter(sessions))) {
    const receipt = readReceipt(event);
    if (receipt && wanted.has(receipt.session)) held.push(receipt);
  }
  return held.sort((a, b) => b.until - a.until);
}
