// Gathers copies into batches. Clients' events go through fair-writer.ts instead.

import { Batcher } from '../batcher.js';
import type { AppendOutcome, LogWriter, NewEvent, Quota } from '../store/event-log.js';

/** Bounds how long one batch holds the main thread. An event weighs one for each index entry and KiB, roughly. */
const MAX_BATCH_WEIGHT = 12_288;
const EVENT_WEIGHT = 6;

/** `add` commits in the order of the calls, and resolves once the event is on disk. */
export type EventWriter = Batcher<NewEvent, AppendOutcome>;

export function eventWriter(log: LogWriter, quota: Quota): EventWriter {
  return new Batcher((entries) => log.append(entries, quota), {
    maxWeight: MAX_BATCH_WEIGHT,
    weigh: ({ event, json }) => EVENT_WEIGHT + event.tags.length + (json.length >> 10),
    // After the pending promises, so that events verified together are written together.
    schedule: process.nextTick,
  });
}
