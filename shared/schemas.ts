// Pieces that several `valibot` schemas use.

import * as v from 'valibot';
import { isHex64 } from './hex.js';
import { isIntegerUpTo } from './nostr/event.js';

export function integerIn(
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
  message?: string,
): v.GenericSchema<number> {
  return v.custom<number>((value) => isIntegerUpTo(value, max) && value >= min, message);
}

export const count: v.GenericSchema<number> = integerIn(0);
export const hex64: v.GenericSchema<string> = v.custom<string>(isHex64, 'is 64 lowercase hex characters');
