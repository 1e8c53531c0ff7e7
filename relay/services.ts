import { Capacity } from '../shared/capacity.js';
import { MIB } from '../shared/limit.js';
import type { RelayContext } from './context.js';
import { LiveFeed } from './read/live-feed.js';
import { InputTurns } from './socket/input-turns.js';
import type { RelayStats } from './stats.js';
import { StoreFaults } from './store/faults.js';
import type { Housekeeping } from './write/housekeeping.js';
import { WritePipeline } from './write/pipeline.js';

/** Messages that have begun to arrive, over all connections. */
export const MAX_UNFINISHED_BYTES = 64 * MIB;
/** Output that all readers together may leave unread. */
export const MAX_TOTAL_BACKLOG_BYTES = 128 * MIB;
/** An address has room for one set of the largest size, so that it cannot shut out the others. */
const RECONCILIATION_BYTES = { max: 128 * MIB, maxPerAddress: 48 * MIB };

/** One direction of a connection, which holds bytes in memory. */
export interface Buffered {
  /** Ends its connection, unless it turns out to hold nothing any more. */
  giveUp(): void;
}

/** What the relay makes once, for all of its connections. */
export interface ConnectionServices extends RelayContext {
  stats: RelayStats;
  faults: StoreFaults;
  pipeline: WritePipeline;
  feed: LiveFeed;
  turns: InputTurns;
  /** Input that is not yet a whole message. */
  unfinished: Capacity<Buffered>;
  /** Output that readers have not taken yet. */
  backlog: Capacity<Buffered>;
  /** The sets of all NIP-77 sessions. */
  reconciliationMemory: Capacity<object>;
}

/** Beyond `max`, whoever has held bytes for longest gives way. */
function bufferCapacity(max: number): Capacity<Buffered> {
  return new Capacity({
    max,
    victim: (capacity) => capacity.holders().next().value,
    evict: (buffered) => buffered.giveUp(),
  });
}

export function connectionServices(
  context: RelayContext,
  stats: RelayStats,
  housekeeping: Housekeeping,
  head: number,
): ConnectionServices {
  const { maxFrameBytes, maxBacklogBytes } = context.limits;
  const faults = new StoreFaults(context.logger);
  return {
    ...context,
    stats,
    faults,
    pipeline: new WritePipeline(context, faults, housekeeping),
    feed: new LiveFeed(context, faults, head),
    turns: new InputTurns(),
    // Room for two of the largest frames that are read.
    unfinished: bufferCapacity(Math.max(MAX_UNFINISHED_BYTES, 4 * maxFrameBytes)),
    backlog: bufferCapacity(Math.max(MAX_TOTAL_BACKLOG_BYTES, maxBacklogBytes)),
    reconciliationMemory: new Capacity(RECONCILIATION_BYTES),
  };
}
