// Replays a game and keeps all that the replay rested on, so that another can be made from that alone.

import { Failure } from '../../shared/failure.js';
import { eventId, type NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, matchesFilter } from '../../shared/nostr/filter.js';
import { formatBytes } from '../../shared/printable.js';
import { profilesIn } from '../../shared/session/bundle.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { MAX_KEPT_BYTES } from '../../shared/session/source.js';
import type { ReplayResult } from './reading.js';
import { type ReplayRequest, replayWithModule, type Taps } from './replay.js';
import { Trim } from './trim.js';

export interface RecordedGame {
  result: ReplayResult;
  /** Each once: the Rule System, then the rest, oldest first. Malformed ones too, as receipts count them. */
  events: NostrEvent[];
  module: Uint8Array;
  /** The players' own, as far as the source has them. */
  profiles: NostrEvent[];
}

/** Where the events are too many, the record ends at a receipt that covers the conclusion. */
export async function recordGame(
  options: ReplayRequest,
  maxBytes: number = MAX_KEPT_BYTES,
): Promise<RecordedGame> {
  const kept = new Map<string, NostrEvent>();
  const tooLarge = (): Failure =>
    new Failure('unavailable', `the game's events take over ${formatBytes(maxBytes)} of memory`);
  let trim = new Trim(maxBytes);
  const keep = (event: NostrEvent): void => {
    if (trim.keeps(event)) kept.set(event.id, event);
    if (trim.add(event)) for (const one of kept.values()) if (!trim.keeps(one)) kept.delete(one.id);
    if (!trim.fits) throw tooLarge();
  };
  const onSource: Taps['onSource'] = (source, checkSignature) => (wire, take) => {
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
  let profiles: NostrEvent[] = [];
  const { result, module } = await replayWithModule(options, {
    onSource,
    onOtherRelay: () => {
      kept.clear();
      trim = new Trim(maxBytes);
    },
    onGathered: async (source, { players }, checkSignature) => {
      profiles = await profilesIn(source, Object.values(players), checkSignature);
    },
  });
  const vouching = result.vouching.receipts.filter(({ counts, matches }) => counts && matches);
  if (!trim.isWhole(vouching, result.conclusions.find(({ canonical }) => canonical)?.at)) throw tooLarge();
  const events = [module.event, ...[...kept.values()].sort(oldestFirst)];
  return { result, events, module: module.bytes, profiles };
}
