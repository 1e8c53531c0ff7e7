// Rolls that follow from the house's committed seed and the player's word.

import { bytesToHex } from '@noble/hashes/utils.js';
import { hashFields, requireBytes32, requireText, requireWhole } from './fields.js';

export const MAX_SIDES = 2 ** 32;

export interface Roll {
  readonly stream: string;
  readonly index: number;
  readonly sides: number;
  /** From 1 to `sides`. */
  readonly value: number;
}

export interface Dice {
  /** The value depends on the seed, the word and these three alone, never on earlier calls. */
  roll(stream: string, index: number, sides: number): number;
  /** Rolls at the index after the highest that the stream has used, from 0. */
  next(stream: string, sides: number): number;
  /** Every roll so far, in the order of the calls. */
  readonly log: readonly Roll[];
}

/** What the house publishes before it hears the player's word. The seed must be random: see `randomSecret`. */
export function commitSeed(seed: string): string {
  return bytesToHex(hashFields(['rulekeep/seed/1', requireBytes32('the seed', seed)]));
}

function rollValue(seed: Uint8Array, word: string, stream: string, index: number, sides: number): number {
  // Draws from here up would favour the low faces. They are under half of all draws for any die.
  const limit = MAX_SIDES - (MAX_SIDES % sides);
  for (let attempt = 0; ; attempt++) {
    const digest = hashFields(['rulekeep/roll/1', word, stream, index, sides, attempt], seed);
    const draw = new DataView(digest.buffer, digest.byteOffset).getUint32(0);
    if (draw < limit) return (draw % sides) + 1;
  }
}

export function createDice(seed: string, word: string): Dice {
  const key = requireBytes32('the seed', seed);
  requireText('the word', word);
  const log: Roll[] = [];
  const nextIndexes = new Map<string, number>();
  const nextIndex = (stream: string): number => nextIndexes.get(stream) ?? 0;

  function roll(stream: string, index: number, sides: number): number {
    requireText('a stream', stream);
    requireWhole('an index', index, 0);
    requireWhole('the number of sides', sides, 1, MAX_SIDES);
    const value = rollValue(key, word, stream, index, sides);
    log.push({ stream, index, sides, value });
    nextIndexes.set(stream, Math.max(nextIndex(stream), index + 1));
    return value;
  }

  return { roll, next: (stream, sides) => roll(stream, nextIndex(stream), sides), log };
}
