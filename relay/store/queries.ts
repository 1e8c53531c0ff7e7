// Reads whole events from any store, a few at a time.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { retentionOf } from '../../shared/nostr/retention.js';
import { DamagedEvent } from './damaged-event.js';
import type { LogReader, Match, StoredEvent } from './event-log.js';

export const MAX_READ_BYTES = 256 * 1024;

export type Sized = Pick<Match, 'seq' | 'kind' | 'bytes'>;

/** Splits events into runs, each ending with the one that brings it to `maxBytes`. */
export function* portionsOf<T extends Sized>(heads: readonly T[], maxBytes: number): Generator<T[]> {
  let portion: T[] = [];
  let bytes = 0;
  for (const head of heads) {
    portion.push(head);
    bytes += head.bytes;
    if (bytes < maxBytes) continue;
    yield portion;
    portion = [];
    bytes = 0;
  }
  if (portion.length > 0) yield portion;
}

/** Only an event that is not permanent can have been removed since the scan. */
export function requireAll<T extends StoredEvent>(log: LogReader, heads: readonly Sized[], events: T[]): T[] {
  if (events.length === heads.length) return events;
  const found = new Set(events.map(({ seq }) => seq));
  const lost = heads.find(
    ({ seq, kind }) => !found.has(seq) && retentionOf(kind, log.sessionKinds) === 'permanent',
  );
  if (lost) throw new DamagedEvent(lost.seq);
  return events;
}

/** Reads the events of a page a few at a time, so that large ones never pile up in memory. */
export async function* readInPortions(
  log: LogReader,
  heads: readonly Sized[],
  address?: string,
): AsyncGenerator<StoredEvent[]> {
  for (const portion of portionsOf(heads, MAX_READ_BYTES)) {
    yield requireAll(
      log,
      portion,
      await log.read(
        portion.map(({ seq }) => seq),
        address,
      ),
    );
  }
}

/** Every stored match up to the filter's `limit`, newest first. Unscreened: private and expired ones too. */
export async function* storedEvents(
  log: LogReader,
  wire: WireFilter,
  address?: string,
): AsyncGenerator<NostrEvent> {
  let wanted = wire.limit ?? Number.POSITIVE_INFINITY;
  for await (const heads of log.scan(filterOf(wire), await log.head(), address)) {
    for await (const portion of readInPortions(log, heads.slice(0, wanted), address)) {
      wanted -= portion.length;
      for (const { json } of portion) yield JSON.parse(json);
    }
    if (wanted <= 0) return;
  }
}

export async function findStoredEvent(log: LogReader, id: string): Promise<NostrEvent | undefined> {
  for await (const event of storedEvents(log, { ids: [id] })) return event;
  return undefined;
}
