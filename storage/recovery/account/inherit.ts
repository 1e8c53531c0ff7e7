// Carries the losses of a damaged store over to the one that was salvaged from it.

import { silentLogger } from '../../../shared/logger.js';
import type { Account } from './account.js';
import { type Books, compareBlobs, EventComparison } from './comparison.js';
import { LossRecord } from './loss-record.js';
import { readEntries, type Shelf } from './shelf.js';

/** For a store that was filled from a damaged one: what that should have held and this one lacks goes on record. */
export async function inheritLosses({ log, blobs, losses }: Account, earlier: Shelf): Promise<void> {
  const recorded = new LossRecord(log, blobs, silentLogger, () => {});
  await recorded.sync(earlier, false);
  // A record's number means nothing in another store.
  for (const loss of recorded.all()) if (loss.what !== 'record') losses.set(loss, loss.state);
  const books: Books = {
    log,
    blobs,
    losses,
    entries: () => readEntries(earlier, 'entries'),
    enter: async () => {},
  };
  const comparison = new EventComparison(books, {});
  for await (const _ of comparison.walk());
  await comparison.judge();
  await compareBlobs(books, {});
}
