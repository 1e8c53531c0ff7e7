// Replays a game and keeps all that the replay rested on, so that another can be made from that alone.

import { Failure } from '../../shared/failure.js';
import { eventId, type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import { filterOf, matchesFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { formatBytes } from '../../shared/printable.js';
import { readReceipt } from '../../shared/receipt/format.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import { MAX_KEPT_BYTES } from '../../shared/session/source.js';
import type { ReplayResult } from './reading.js';
import { type ReplayRequest, replayWithModule, type Tap } from './replay.js';

export interface RecordedGame {
  result: ReplayResult;
  /** Each once: the Rule System, then the rest, oldest first. Malformed ones too, as receipts count them. */
  events: NostrEvent[];
  module: Uint8Array;
}

function isPlay({ kind }: NostrEvent): boolean {
  return kind === Kind.ply || kind === Kind.conclusion;
}

/** A loser can go on sending, so where the events are too many, the record ends at a receipt that covers the conclusion. */
export async function recordGame(
  options: ReplayRequest,
  maxBytes: number = MAX_KEPT_BYTES,
): Promise<RecordedGame> {
  const kept = new Map<string, NostrEvent>();
  const tooLarge = (): Failure =>
    new Failure('unavailable', `the game's events take over ${formatBytes(maxBytes)} of memory`);
  let bytes = 0;
  /** The play of this second and later is given up. */
  let horizon = Number.POSITIVE_INFINITY;
  const keep = (event: NostrEvent): void => {
    if (isPlay(event) && event.created_at >= horizon) return;
    kept.set(event.id, event);
    bytes += weightOf(event);
    while (bytes > maxBytes) {
      const play = [...kept.values()].filter(isPlay).sort(oldestFirst);
      const middle = play[play.length >> 1];
      if (!middle) throw tooLarge();
      horizon = middle.created_at;
      for (const late of play)
        if (late.created_at >= horizon && kept.delete(late.id)) bytes -= weightOf(late);
    }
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
  const closedAt = result.conclusions.find(({ canonical }) => canonical)?.at ?? horizon;
  const isVouchedFor = result.vouching.receipts.some(
    ({ counts, matches, until }) => counts && matches && closedAt <= until && until < horizon,
  );
  if (Number.isFinite(horizon) && !isVouchedFor) throw tooLarge();
  const events = [...kept.values()].filter((event) => (readReceipt(event)?.until ?? 0) < horizon);
  return { result, events: [module.event, ...events.sort(oldestFirst)], module: module.bytes };
}
