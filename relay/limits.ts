import { DEFAULT_MIN_POW_BITS } from '../shared/nostr/proof-of-work.js';

export interface RelayLimits {
  rateLimit: number;
  dailyPermanentBytes: number;
  eventQuotaBytes: number;
  eventReserveBytes: number;
  minPow: number;
  minRuleSystemPow: number;
  maxPastSeconds: number;
  maxFutureSeconds: number;
  maxFrameBytes: number;
  maxTags: number;
  maxFilters: number;
  maxSubscriptions: number;
  maxLimit: number;
  maxConnections: number;
  maxConnectionsPerAddress: number;
  maxBacklogBytes: number;
  pingSeconds: number;
}

const KIB = 1024;
const MIB = 1024 * KIB;
const GIB = 1024 * MIB;

export const DEFAULT_RELAY_LIMITS: Readonly<RelayLimits> = {
  rateLimit: 120,
  dailyPermanentBytes: 64 * MIB,
  eventQuotaBytes: 16 * GIB,
  eventReserveBytes: 2 * GIB,
  minPow: DEFAULT_MIN_POW_BITS,
  minRuleSystemPow: 0,
  maxPastSeconds: 1,
  maxFutureSeconds: 5,
  maxFrameBytes: 512 * KIB,
  maxTags: 5000,
  maxFilters: 32,
  maxSubscriptions: 256,
  maxLimit: 10_000,
  maxConnections: 20_000,
  maxConnectionsPerAddress: 1024,
  maxBacklogBytes: 8 * MIB,
  pingSeconds: 60,
};

export const RELAY_LIMIT_HELP: Readonly<Record<keyof RelayLimits, string>> = {
  rateLimit: 'events per minute and signer; 0 for no rate, allowance or connection limit at all',
  dailyPermanentBytes: 'permanent events that one address may add in a day',
  eventQuotaBytes: 'size of the event store',
  eventReserveBytes: 'room beyond the quota for named publishers and games under way',
  minPow: 'bits of proof of work for kinds 3417, 3418, 3420, 3423, 3425 and 30422',
  minRuleSystemPow: 'a higher number of bits for kind 3417 alone',
  maxPastSeconds: 'how far behind the clock a session event may be stamped',
  maxFutureSeconds: 'how far ahead of the clock a session event may be stamped',
  maxFrameBytes: 'size of one WebSocket message',
  maxTags: 'tags in one event',
  maxFilters: 'filters in one REQ or COUNT',
  maxSubscriptions: 'open subscriptions on one connection',
  maxLimit: 'stored events that one filter returns; the re-read of a session has no cap',
  maxConnections: 'open WebSocket connections',
  maxConnectionsPerAddress: 'open WebSocket connections from one address',
  maxBacklogBytes: 'unread output after which a connection is dropped',
  pingSeconds: 'time between pings; a connection that misses one is dropped',
};
