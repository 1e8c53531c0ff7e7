// What a check of a store's indexes is to its callers, and what it can find.

/** Something that a store derives from its events is not as they say it should be. */
export interface IndexFault {
  /**
   * `missing` hides an event, `stray` points at none or at the wrong one, `counter` is a wrong total. `lost` names a
   * permanent event whose record is gone, which no rebuild puts right or forgets.
   */
  problem: 'missing' | 'stray' | 'counter' | 'lost';
  /** Of a lost event. */
  seq?: number;
  id?: string;
  /** How many more events the counters knew of than are there, besides those that are named as lost. */
  lostEvents?: number;
  /** One line for the operator. */
  detail: string;
}

/**
 * Compares what a store derives from its events (indexes, counters) with the events themselves. Both calls are
 * safe beside a live writer: they work in short transactions and never take a write in progress for a fault.
 * Neither changes an event, though `rebuild` drops a second copy or a replaced version that a lost entry let in.
 * A record that is no event is passed over; checking events is the caller's part.
 */
export interface IndexAudit {
  /** Yields every fault and changes nothing. */
  compare(): AsyncIterable<IndexFault>;
  /** Puts every fault right, durably, and yields each. */
  rebuild(): AsyncIterable<IndexFault>;
}
