import { type EventLog, NO_QUOTA } from '../../../relay/store/event-log.js';
import { storedEvents } from '../../../relay/store/queries.js';
import { eventId, type NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import { sha256 } from '../../support/events.js';

export const [A, B, C] = ['a', 'b', 'c'].map((name) => sha256(name)) as [string, string, string];

// A store checks no signature, so these need none.
export function event(fields: Partial<NostrEvent>): NostrEvent {
  const body = { pubkey: A, created_at: 10, kind: 1, tags: [], content: '', ...fields };
  return { id: eventId(body), ...body, sig: '0'.repeat(128) };
}

export const entryOf = (value: NostrEvent) => ({ event: value, json: JSON.stringify(value) });
export const append = (log: EventLog, ...events: NostrEvent[]) => log.append(events.map(entryOf), NO_QUOTA);

export async function collect<T>(source: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of source) items.push(item);
  return items;
}

export const query = (log: EventLog, filter: WireFilter = {}) => collect(storedEvents(log, filter));
