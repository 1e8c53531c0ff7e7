// Whether a write would hold the main thread for more than some milliseconds. A small event can delete or replace a
// large one, so the sizes of those count too.

import { Kind } from '../../../shared/nostr/kinds.js';
import { targetOf } from '../deletions.js';
import type { NewEvent } from '../event-log.js';
import { addressKey, FIXED_INDEX_ENTRIES, INDEX_ENTRY_BYTES } from '../write-view.js';
import { decodeHolder, knownPlace, type LmdbTables } from './tables.js';

/** Work is counted in index entries, roughly. */
const LARGE_WORK = 1000;

function removalOf(tables: LmdbTables, id: string | undefined): number {
  return ((id && knownPlace(tables, id)?.cost) || 0) / INDEX_ENTRY_BYTES;
}

export function isLargeBatch(
  { tables, sessionKinds }: { tables: LmdbTables; sessionKinds: ReadonlySet<number> },
  batch: readonly NewEvent[],
): boolean {
  let work = batch.reduce((sum, { event }) => sum + FIXED_INDEX_ENTRIES + event.tags.length, 0);
  const holderOf = (address: string): string | undefined =>
    decodeHolder(tables.addresses.find(address).value)?.id;
  for (const { event } of batch) {
    if (work >= LARGE_WORK) break;
    const address = addressKey(event, sessionKinds);
    if (address !== undefined) work += removalOf(tables, holderOf(address));
    for (const tag of event.kind === Kind.deletion ? event.tags : []) {
      const target = targetOf(event, tag);
      if (target) work += removalOf(tables, 'id' in target ? target.id : holderOf(target.address));
    }
  }
  return work >= LARGE_WORK;
}

export function isLargeRemoval(tables: LmdbTables, ids: readonly string[]): boolean {
  let work = 0;
  return ids.some((id) => {
    work += removalOf(tables, id);
    return work >= LARGE_WORK;
  });
}
