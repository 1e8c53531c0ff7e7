// A full store takes a request to delete or to vanish only in exchange for the room that it frees.

import { isHex64 } from '../../shared/hex.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { vanishes } from '../../shared/nostr/retention.js';
import { reaches, targetOf } from '../store/deletions.js';
import type { LogReader } from '../store/event-log.js';
import { storedEvents } from '../store/queries.js';
import { addressKey, heldOf, storageCost } from '../store/write-view.js';
import type { SentEvent } from './admission.js';
import type { FairWriter } from './fair-writer.js';

/** Where a key's events are, for NIP-62: those that it signed, and the gift wraps that were sent to it. */
export function vanishingFilters(pubkey: string, until: number): WireFilter[] {
  return [
    { authors: [pubkey], until },
    { kinds: [Kind.giftWrap], '#p': [pubkey], until },
  ];
}

type Search = [filter: WireFilter, isRemoved: (event: NostrEvent) => boolean];

function searchesFor(request: NostrEvent, sessionKinds: ReadonlySet<number>): Search[] {
  const { pubkey, created_at: until } = request;
  if (request.kind === Kind.vanish) {
    return vanishingFilters(pubkey, until).map((filter) => [
      filter,
      ({ kind }) => vanishes(kind, sessionKinds),
    ]);
  }
  const ids = tagValues(request, 'e').filter(isHex64);
  const byId: Search = [{ ids }, (event) => reaches(request, heldOf({ event, json: '' }), sessionKinds)];
  const addresses = new Set(
    request.tags.flatMap((tag) => {
      const target = targetOf(request, tag);
      return target && 'address' in target ? target.address : [];
    }),
  );
  if (addresses.size === 0) return [byId];
  return [
    byId,
    [{ authors: [pubkey], until }, (event) => addresses.has(addressKey(event, sessionKinds) ?? '')],
  ];
}

/**
 * Removes events that the request reaches, if they come to more than `enough`, and gives what that has really freed.
 * An estimate would not do: other requests can count on the same events, or replace them meanwhile.
 */
export async function freeRoomFor(
  { event: request, sender: { address } }: SentEvent,
  enough: number,
  log: LogReader,
  writer: FairWriter,
): Promise<number> {
  const counted = new Set<string>();
  let bytes = 0;
  for (const [filter, isRemoved] of searchesFor(request, log.sessionKinds)) {
    for await (const event of storedEvents(log, filter, address)) {
      if (counted.has(event.id) || !isRemoved(event)) continue;
      counted.add(event.id);
      bytes += storageCost({ event, json: JSON.stringify(event) });
      if (bytes > enough) return writer.remove([...counted], address);
    }
  }
  return 0;
}
