import { BLOB_LIMIT_HELP, type BlobLimits, DEFAULT_BLOB_LIMITS } from '../blossom/limits.js';
import { DEFAULT_RELAY_LIMITS, RELAY_LIMIT_HELP, type RelayLimits } from '../relay/limits.js';
import { Failure } from '../shared/failure.js';

export interface Limits extends RelayLimits, BlobLimits {}

export const DEFAULT_LIMITS: Readonly<Limits> = { ...DEFAULT_RELAY_LIMITS, ...DEFAULT_BLOB_LIMITS };
export const LIMIT_HELP: Readonly<Record<keyof Limits, string>> = { ...RELAY_LIMIT_HELP, ...BLOB_LIMIT_HELP };
export const LIMIT_NAMES: readonly (keyof Limits)[] = Object.keys(DEFAULT_LIMITS) as (keyof Limits)[];

const MIB = 1024 * 1024;
const DAY_SECONDS = 86_400;
const UNBOUNDED: number = Number.MAX_SAFE_INTEGER;

/** The others are 1 or more. */
const RANGES: Readonly<Partial<Record<keyof Limits, [min: number, max: number]>>> = {
  rateLimit: [0, UNBOUNDED],
  eventReserveBytes: [0, UNBOUNDED],
  blobCacheBytes: [0, UNBOUNDED],
  minPow: [0, 256],
  minRuleSystemPow: [0, 256],
  maxPastSeconds: [0, UNBOUNDED],
  maxFutureSeconds: [0, UNBOUNDED],
  maxFrameBytes: [1024, 64 * MIB],
  maxBacklogBytes: [MIB, UNBOUNDED],
  pingSeconds: [1, DAY_SECONDS],
  blobStallSeconds: [1, DAY_SECONDS],
};

export function checkLimit(name: keyof Limits, value: number): number {
  const [min, max] = RANGES[name] ?? [1, UNBOUNDED];
  if (Number.isSafeInteger(value) && value >= min && value <= max) return value;
  throw new Failure(
    'usage',
    `${value} is not a whole number from ${min}${max < UNBOUNDED ? ` to ${max}` : ' up'}`,
  );
}

/** The defaults, overridden by those of `given`'s members that are limits. */
export function settleLimits(given: Partial<Limits> = {}): Limits {
  const limits = { ...DEFAULT_LIMITS };
  for (const name of LIMIT_NAMES) {
    try {
      limits[name] = checkLimit(name, given[name] ?? limits[name]);
    } catch (error) {
      throw new Failure('usage', `the limit ${name}: ${(error as Failure).message}`);
    }
  }
  // Otherwise one large event could drop a reader that keeps up.
  limits.maxBacklogBytes = Math.max(limits.maxBacklogBytes, 2 * limits.maxFrameBytes);
  return limits;
}
