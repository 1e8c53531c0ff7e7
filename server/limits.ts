// Joins the relay's and the blob store's limits, and checks the values that an operator gives.

import { BLOB_LIMITS, type BlobLimits } from '../blossom/limits.js';
import { RELAY_LIMITS, type RelayLimits } from '../relay/limits.js';
import { Failure } from '../shared/failure.js';
import type { Limit } from '../shared/limit.js';

export interface Limits extends RelayLimits, BlobLimits {}

export const LIMITS: Readonly<Record<keyof Limits, Limit>> = { ...RELAY_LIMITS, ...BLOB_LIMITS };
export const LIMIT_NAMES: readonly (keyof Limits)[] = Object.keys(LIMITS) as (keyof Limits)[];

export function checkLimit(name: keyof Limits, value: number): number {
  const { min = 1, max } = LIMITS[name];
  if (Number.isSafeInteger(value) && value >= min && value <= (max ?? value)) return value;
  throw new Failure('usage', `${value} is not a whole number from ${min}${max ? ` to ${max}` : ' up'}`);
}

/** The defaults, overridden by those of `given`'s members that are limits. */
export function settleLimits(given: Partial<Limits> = {}): Limits {
  const limits = {} as Limits;
  for (const name of LIMIT_NAMES) {
    try {
      limits[name] = checkLimit(name, given[name] ?? LIMITS[name].standard);
    } catch (error) {
      throw new Failure('usage', `the limit ${name}: ${(error as Failure).message}`);
    }
  }
  // Otherwise one large event could drop a reader that keeps up.
  limits.maxBacklogBytes = Math.max(limits.maxBacklogBytes, 2 * limits.maxFrameBytes);
  return limits;
}

export const DEFAULT_LIMITS: Readonly<Limits> = settleLimits();
