// What the relay makes once, for all of its connections.

import type { RelayContext } from './context.js';
import { MemoryBudget } from './fairness/memory-budget.js';
import { TimeSlices } from './fairness/time-slices.js';
import { LiveFeed } from './read/live-feed.js';
import { Receipts } from './receipts/receipts.js';
import type { RelayStats } from './stats.js';
import { StoreFaults } from './store/faults.js';
import type { Attendance } from './timer/attendance.js';
import type { TimeWatch } from './timer/time-watch.js';
import { WritePipeline } from './write/pipeline.js';

const INPUT_SLICE_MS = 5;

export interface ConnectionServices extends RelayContext {
  stats: RelayStats;
  faults: StoreFaults;
  pipeline: WritePipeline;
  feed: LiveFeed;
  receipts: Receipts;
  time: TimeWatch;
  memory: MemoryBudget;
  /** Apart from the store's slices, so that no query holds up a move. Each connection is a lane. */
  inputSlices: TimeSlices;
}

export function connectionServices(
  context: RelayContext,
  { stats, attendance }: { stats: RelayStats; attendance: Attendance },
  head: number,
): ConnectionServices {
  const faults = new StoreFaults(context.logger, context.losses);
  const memory = new MemoryBudget(context.limits);
  const feed = new LiveFeed(context, faults, memory, head);
  const receipts = new Receipts(context, attendance);
  const pipeline = new WritePipeline(context, { faults, feed, attendance, receipts });
  const inputSlices = new TimeSlices(INPUT_SLICE_MS);
  return { ...context, stats, faults, pipeline, feed, receipts, time: attendance.time, memory, inputSlices };
}
