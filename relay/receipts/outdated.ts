// Tells at a glance which of many games may need a receipt. Readers mostly ask for games that ended long ago.

import { filterOf } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { readReceipt, receiptFilter } from '../../shared/receipt/format.js';
import type { LogReader } from '../store/event-log.js';
import { storedEvents } from '../store/queries.js';

/** Leaves out the sessions for which a receipt of `key` is held, and no later ply or conclusion. It signs nothing. */
export async function mayBeOutdated(
  log: LogReader,
  sessions: readonly string[],
  key: string,
  address: string,
): Promise<string[]> {
  const signedUntil = new Map<string, number>();
  for await (const event of storedEvents(log, receiptFilter(sessions), address)) {
    const receipt = event.pubkey === key && readReceipt(event);
    if (receipt)
      signedUntil.set(receipt.session, Math.max(receipt.until, signedUntil.get(receipt.session) ?? 0));
  }
  const head = await log.head();
  const hasGoneOn = async (session: string, until: number): Promise<boolean> => {
    const later = filterOf({
      kinds: [Kind.ply, Kind.conclusion],
      '#e': [session],
      since: until + 1,
      limit: 1,
    });
    for await (const page of log.matches(later, head, address)) if (page.length > 0) return true;
    return false;
  };
  const outdated: string[] = [];
  for (const session of sessions) {
    const until = signedUntil.get(session);
    if (until === undefined || (await hasGoneOn(session, until))) outdated.push(session);
  }
  return outdated;
}
