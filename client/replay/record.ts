// Replays a game and keeps all that the replay rested on, so that another can be made from that alone.

import { Failure } from '../../shared/failure.js';
import { eventId, type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import { filterOf, matchesFilter } from '../../shared/nostr/filter.js';
import { formatBytes } from '../../shared/printable.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { MAX_KEPT_BYTES } from '../../shared/session/source.js';
import { type ReplayOptions, type ReplayResult, replayWithModule, type Tap } from './replay.js';

export interface RecordedGame {
  result: ReplayResult;
  /** Each once: the Rule System, then the rest, oldest first. Malformed ones too, as receipts count them. */
  events: NostrEvent[];
  module: Uint8Array;
}

export async function recordGame(options: ReplayOptions): Promise<RecordedGame> {
  const kept = new Map<string, NostrEvent>();
  let bytes = 0;
  const keep = (event: NostrEvent): void => {
    kept.set(event.id, event);
    bytes += weightOf(event);
    if (bytes <= MAX_KEPT_BYTES) return;
    throw new Failure('unavailable', `the game's events take over ${formatBytes(MAX_KEPT_BYTES)} of memory`);
  };
  const tap: Tap = (source, checkSignature) => (wire, take) => {
    const filter = filterOf(wire);
    return source(wire, async (found) => {
      if (!('reason' in found) && matchesFilter(filter, found) && eventId(found) === found.id) {
        // The replay fails if a false signature matters. Of two copies, the one with the true signature stays.
        const earlier = kept.get(found.id);
        if (!earlier || (earlier.sig !== found.sig && (await checkSignature(found)))) keep(found);
      }
      await take(found);
    });
  };
  const { result, module } = await replayWithModule(options, tap);
  return { result, events: [module.event, ...[...kept.values()].sort(oldestFirst)], module: module.bytes };
}
