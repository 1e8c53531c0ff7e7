// The relay's bounds that an operator can set, with their defaults and help texts.

import { DAY_SECONDS, GIB, KIB, limit, MIB } from '../shared/limit.js';
import { DEFAULT_MIN_POW_BITS } from '../shared/nostr/proof-of-work.js';

export const RELAY_LIMITS = {
  rateLimit: limit('events per minute and signer; 0 for no rate, allowance or connection limit at all', 120, {
    min: 0,
  }),
  dailyPermanentBytes: limit(
    'room that one address may fill with permanent events in a day; its moves get twice this besides',
    64 * MIB,
  ),
  dailyOrdinaryBytes: limit('room that one address may fill with all other events in a day', 256 * MIB),
  eventQuotaBytes: limit('size of the event store', 16 * GIB),
  ordinaryQuotaPercent: limit(
    'how full the event store may be and still take events that are not permanent',
    75,
    { min: 0, max: 100 },
  ),
  eventReserveBytes: limit('room beyond the quota for named publishers and games under way', 2 * GIB, {
    min: 0,
  }),
  minPow: limit(
    'bits of proof of work for kinds 3417, 3418, 3420, 3423, 3425 and 30422',
    DEFAULT_MIN_POW_BITS,
    { min: 0, max: 256 },
  ),
  minRuleSystemPow: limit('a higher number of bits for kind 3417 alone', 0, { min: 0, max: 256 }),
  maxPastSeconds: limit('how far behind the clock a session event may be stamped', 1, { min: 0 }),
  maxFutureSeconds: limit('how far ahead of the clock a session event may be stamped', 5, { min: 0 }),
  maxFrameBytes: limit('size of one WebSocket message', 512 * KIB, { min: KIB, max: 64 * MIB }),
  maxTags: limit('tags in one event', 5000),
  maxFilters: limit('filters in one REQ or COUNT', 32),
  maxSubscriptions: limit('open subscriptions on one connection', 256),
  maxLimit: limit('stored events that one filter returns; the re-read of a session has no cap', 10_000),
  maxConnections: limit('open WebSocket connections', 20_000),
  maxConnectionsPerAddress: limit('open WebSocket connections from one address', 1024),
  maxBacklogBytes: limit('unread output after which a connection is dropped', 8 * MIB, { min: MIB }),
  pingSeconds: limit('time between pings; a connection that misses one is dropped', 60, { max: DAY_SECONDS }),
};

export type RelayLimits = Record<keyof typeof RELAY_LIMITS, number>;
