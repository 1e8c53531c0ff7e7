// Damage that a reader meets goes on record at once. Each gets a second look, so a passing fault is no loss.

import { Batcher } from '../../../relay/batcher.js';
import type { DamagedEvent } from '../../../relay/store/damaged-event.js';
import type { Books } from './comparison.js';
import { type Loss, NO_ID } from './entry.js';

/** A blob that reads whole again, as when its file is put back, comes off the record. */
export function watchBlobReads({ blobs, losses }: Books): void {
  blobs.onRead = async (id, isWhole) => {
    if (isWhole !== (losses.ofBlob(id) !== undefined)) return;
    if (isWhole || (await blobs.stat(id))) await losses.look({ what: 'blob', id });
  };
}

/** The account tells which of the damaged records were permanent events. One reading of it serves all that wait. */
export function watchEventReads(books: Books): void {
  const { losses } = books;
  const waiting = new Set<number>();
  const batches = new Batcher<DamagedEvent>(async (met) => {
    const found = new Map(
      met.map(({ seq, id = NO_ID }): [number, Loss] => [seq, { what: 'record', seq, id }]),
    );
    const seqs = new Map(met.map(({ seq, id }) => [id, seq]));
    for await (const entry of books.entries()) {
      if (entry.what !== 'event') continue;
      const seq = seqs.get(entry.id) ?? entry.seq;
      if (found.has(seq)) found.set(seq, entry);
    }
    for (const loss of found.values()) await losses.look(loss);
  });
  losses.notice = (damage) => {
    const { seq, id } = damage;
    const isKnown = id ? losses.lists(id) : losses.all().some((loss) => 'seq' in loss && loss.seq === seq);
    if (isKnown || waiting.has(seq)) return;
    waiting.add(seq);
    // If the store is away, the next reader or the daily pass finds it.
    batches
      .add(damage)
      .catch(() => {})
      .finally(() => waiting.delete(seq));
  };
}
