import { Capacity } from '../shared/capacity.js';
import { MIB } from '../shared/limit.js';
import type { RelayContext } from './context.js';
import { MemoryBudget } from './fairness/memory-budget.js';
import { LiveFeed } from './read/live-feed.js';
import { Receipts } from './receipts/receipts.js';
import { InputTurns } from './socket/input-turns.js';
import type { RelayStats } from './stats.js';
import { StoreFaults } from './store/faults.js';
import type { Attendance } from './timer/attendance.js';
import type { TimeWatch } from './timer/time-watch.js';
import { WritePipeline } from './write/pipeline.js';

/** Messages that have begun to arrive, over all connections. */
export const MAX_UNFINISHED_BYTES = 64 * MIB;
/** Output that all readers together may leave unread. */
export const MAX_TOTAL_BACKLOG_BYTES = 128 * MIB;
/** An address with more than this part of either is a hoarder. */
const HOARDED_SHARE = 1 / 16;
/** New events that all subscriptions together may have waiting behind their stored answers. */
export const MAX_MISSED_EVENTS = 1_000_000;
/** An address has room for one set of the largest size, so that it cannot shut out the others. */
const RECONCILIATION_BYTES = { max: 128 * MIB, maxPerAddress: 48 * MIB };

/** Something of a client's that holds memory, such as one direction of its connection. */
export interface Buffered {
  /** Ends it, unless it turns out to hold nothing any more. */
  giveUp(): void;
}

/** What the relay makes once, for all of its connections. */
export interface ConnectionServices extends RelayContext {
  stats: RelayStats;
  faults: StoreFaults;
  pipeline: WritePipeline;
  feed: LiveFeed;
  receipts: Receipts;
  time: TimeWatch;
  turns: InputTurns;
  memory: MemoryBudget;

  /** Input that is not yet a whole message. */
  unfinished: Capacity<Buffered>;
  /** Output that readers have not taken yet. */
  backlog: Capacity<Buffered>;
  /** Events that subscriptions have yet to be sent, once their stored answers are over. */
  missed: Capacity<Buffered>;
  /** The open filters of each connection. `ReadRequests` bounds them. */
  filterMemory: Capacity<object>;
  /** The sets of all NIP-77 sessions. */
  reconciliationMemory: Capacity<object>;
}

/** Beyond `max`, whoever has held bytes for longest gives way: among a hoarder's connections, if there is a hoarder. */
function bufferCapacity(max: number): Capacity<Buffered> {
  return new Capacity({
    max,
    victim: (capacity) => {
      const { amount, holders } = capacity.largestShare();
      return (amount > max * HOARDED_SHARE ? holders.values() : capacity.holders()).next().value;
    },
    evict: (buffered) => buffered.giveUp(),
  });
}

/** The address with the most gives way. */
function missedCapacity(): Capacity<Buffered> {
  return new Capacity({
    max: MAX_MISSED_EVENTS,
    victim: (capacity) => capacity.largestShare().holders.values().next().value,
    evict: (subscription) => subscription.giveUp(),
  });
}

export function connectionServices(
  context: RelayContext,
  { stats, attendance }: { stats: RelayStats; attendance: Attendance },
  head: number,
): ConnectionServices {
  const { maxFrameBytes, maxBacklogBytes } = context.limits;
  const faults = new StoreFaults(context.logger, context.losses);
  const memory = new MemoryBudget(context.limits);
  const feed = new LiveFeed(context, faults, head);
  const pipeline = new WritePipeline(context, { faults, feed, attendance, key: () => receipts.key });
  const receipts: Receipts = new Receipts(context, attendance, pipeline);
  return {
    ...context,
    stats,
    faults,
    feed,
    time: attendance.time,
    pipeline,
    receipts,
    memory,
    missed: missedCapacity(),
    turns: new InputTurns(),
    // Room for two of the largest frames that are read.
    unfinished: bufferCapacity(Math.max(MAX_UNFINISHED_BYTES, 4 * maxFrameBytes)),
    backlog: bufferCapacity(Math.max(MAX_TOTAL_BACKLOG_BYTES, maxBacklogBytes)),
    filterMemory: new Capacity({ max: Number.POSITIVE_INFINITY }),
    reconciliationMemory: new Capacity(RECONCILIATION_BYTES),
  };
}
