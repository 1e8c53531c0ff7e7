// What a store holds of a game, as a receipt sees it.

import { GameReader, type GameStore } from '../../relay/read/game-reader.js';
import { storedEvents } from '../../relay/store/queries.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Receipt, readReceipt, receiptFilter, type Stamped } from '../../shared/receipt/format.js';
import { isCovered } from '../../shared/receipt/selection.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { type FoundedSession, playFilter, rivalFilter } from '../../shared/session/events.js';

export type HeldEvent = Stamped & Pick<NostrEvent, 'kind'>;

/** The events that a receipt would cover, once their time has come, oldest first. Throws `Damaged` if the store has lost one. */
export async function heldEvents(store: GameStore, game: FoundedSession): Promise<HeldEvent[]> {
  const held: HeldEvent[] = [];
  for (const filter of [rivalFilter(game), playFilter(game.session)]) {
    for await (const event of new GameReader(store).events(filter)) {
      if (isCovered(event, game)) held.push({ id: event.id, created_at: event.created_at, kind: event.kind });
    }
  }
  return held.sort(oldestFirst);
}

/** The latest first. */
export async function heldReceipts({ log }: GameStore, session: string): Promise<Receipt[]> {
  const held: Receipt[] = [];
  for await (const event of storedEvents(log, receiptFilter([session]))) {
    const receipt = readReceipt(event);
    if (receipt?.session === session) held.push(receipt);
  }
  return held.sort((a, b) => b.until - a.until);
}
