// Holds the stores against an account's mark, in constant time.

import type { Books } from './comparison.js';
import { type Mark, NO_ID } from './entry.js';
import { seqsOf } from './lookup.js';
import type { Shelf } from './shelf.js';

type Shelved = Books & { shelf: Shelf };

/** The mark is read before the rest, which only grows. */
export async function isBehind({ log, losses, shelf }: Shelved, mark: Mark): Promise<boolean> {
  const entriesBytes = (await shelf.sizeOf('entries')) ?? mark.entriesBytes;
  return (await log.head()) < mark.seq || entriesBytes < mark.entriesBytes || losses.bytes < mark.lossesBytes;
}

export async function agreesWith(books: Shelved, mark: Mark): Promise<boolean> {
  const { log, blobs, losses } = books;
  if ((await isBehind(books, mark)) || (await blobs.totals()).blobs < mark.blobs) return false;
  return mark.id === NO_ID || losses.lists(mark.id) || (await seqsOf(log, [mark.id])).size > 0;
}
