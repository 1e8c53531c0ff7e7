import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import type { EventHead, EventLog, StoredEvent } from './event-log.js';

const MAX_READ_BYTES = 256 * 1024;

/** Reads the events of a page a few at a time, so that large ones never pile up in memory. */
export async function* readInPortions(
  log: EventLog,
  heads: readonly EventHead[],
  address?: string,
): AsyncGenerator<StoredEvent[]> {
  let seqs: number[] = [];
  let bytes = 0;
  for (const head of heads) {
    seqs.push(head.seq);
    bytes += head.bytes;
    if (bytes < MAX_READ_BYTES) continue;
    yield await log.read(seqs, address);
    seqs = [];
    bytes = 0;
  }
  if (seqs.length > 0) yield await log.read(seqs, address);
}

/** Every stored match up to the filter's `limit`, newest first. Unscreened: private and expired ones too. */
export async function* storedEvents(log: EventLog, wire: WireFilter): AsyncGenerator<NostrEvent> {
  let wanted = wire.limit ?? Number.POSITIVE_INFINITY;
  for await (const heads of log.scan(filterOf(wire), await log.head())) {
    for await (const portion of readInPortions(log, heads.slice(0, wanted))) {
      wanted -= portion.length;
      for (const { json } of portion) yield JSON.parse(json);
    }
    if (wanted <= 0) return;
  }
}

export async function findStoredEvent(log: EventLog, id: string): Promise<NostrEvent | undefined> {
  for await (const event of storedEvents(log, { ids: [id] })) return event;
  return undefined;
}
