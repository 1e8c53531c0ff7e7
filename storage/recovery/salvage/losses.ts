// What a salvage could not recover goes on the new store's record, where `check --repair` can mend it.

import { unixSeconds } from '../../../shared/clock.js';
import { retentionOf } from '../../../shared/nostr/retention.js';
import type { Stores } from '../../stores.js';
import { ANY_TRAITS, type EventEntry } from '../account/entry.js';
import { inheritLosses } from '../account/inherit.js';
import { readMark, type Shelf } from '../account/shelf.js';
import type { UnsalvagedEvent } from './events.js';
import type { OldTables } from './old-tables.js';

/** No event takes less of a file. */
const MIN_EVENT_BYTES = 256;

export interface Salvaged {
  tables: OldTables;
  /** The old store's account, which may be absent. */
  shelf: Shelf;
  head: number | undefined;
  named: readonly UnsalvagedEvent[];
  /** The number of all lost events, if the old file tells it. */
  count: number | undefined;
  blobs: ReadonlySet<string>;
}

/** With only its id and kind known, it could have answered any query for that kind. */
function entryOf({ id, kind, createdAt = unixSeconds() }: UnsalvagedEvent): EventEntry {
  return { what: 'event', id, seq: 0, kind, createdAt, game: 0, references: ANY_TRAITS, traits: ANY_TRAITS };
}

/** The most events that can be gone, of any kind. */
function upperBound(
  { tables, head, named, count }: Salvaged,
  everStored: number | undefined,
  held: number,
): number {
  // A file that was put back from an earlier day knows nothing of what came since.
  if (count !== undefined) return count + Math.max((everStored ?? 0) - (head ?? Number.POSITIVE_INFINITY), 0);
  if (!tables.broken.has('events')) return named.length;
  if (everStored !== undefined) return Math.max(everStored - held, named.length);
  const { file } = tables;
  const fullBytes = ((file.snapshots()[0]?.lastPage ?? -1) + 1) * file.pageBytes;
  return Math.max(Math.floor((fullBytes - file.bytes) / MIN_EVENT_BYTES), named.length);
}

export async function recordLosses({ account, log }: Stores, findings: Salvaged): Promise<void> {
  await inheritLosses(account, findings.shelf);
  const permanent = findings.named.filter(({ kind }) => retentionOf(kind, log.sessionKinds) === 'permanent');
  account.losses.add(permanent.map(entryOf));
  account.losses.add([...findings.blobs].map((id) => ({ what: 'blob', id })));
  const everStored = (await readMark(findings.shelf))?.seq;
  const most = upperBound(findings, everStored, (await log.usage()).events);
  const others = Math.max(most - account.losses.counts().events, findings.named.length - permanent.length);
  account.recordGap(others, Math.max(everStored ?? 0, findings.head ?? 0) || undefined);
}
