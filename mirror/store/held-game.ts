// What an archive holds of a game, as a receipt sees it.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Receipt, readReceipt, receiptFilter, type Stamped } from '../../shared/receipt/format.js';
import { isCovered } from '../../shared/receipt/selection.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { type FoundedSession, playFilter, rivalFilter } from '../../shared/session/events.js';
import type { MirrorTarget } from '../target.js';

export type Covered = Stamped & Pick<NostrEvent, 'kind'>;

export async function findHeld(target: MirrorTarget, id: string): Promise<NostrEvent | undefined> {
  for await (const event of target.events({ ids: [id] })) return event;
  return undefined;
}

/** The events that a receipt would cover, once their time has come, oldest first. Throws `Damaged` if the archive has lost one. */
export async function heldEvents(target: MirrorTarget, game: FoundedSession): Promise<Covered[]> {
  const held: Covered[] = [];
  for (const filter of [rivalFilter(game), playFilter(game.session)]) {
    await target.source(filter, async (event) => {
      if ('kind' in event && isCovered(event, game))
        held.push({ id: event.id, created_at: event.created_at, kind: event.kind });
    });
  }
  return held.sort(oldestFirst);
}

/** The latest first. */
export async function heldReceipts(target: MirrorTarget, session: string): Promise<Receipt[]> {
  const held: Receipt[] = [];
  for await (const event of target.events(receiptFilter([session]))) {
    const receipt = readReceipt(event);
    if (receipt?.session === session) held.push(receipt);
  }
  return held.sort((a, b) => b.until - a.until);
}
