// Checks a game's rolls against the seed that the house has revealed.

import { isHex64 } from '../shared/hex.js';
import { isRecord } from '../shared/nostr/event.js';
import { commitSeed, createDice, type Dice, MAX_SIDES, type Roll } from './dice.js';
import { isFieldText, isWhole, MAX_TEXT_BYTES } from './fields.js';
import { quoted } from './play-error.js';

/** All that is public once the house has revealed its seed. */
export interface Transcript {
  commitment: string;
  seed: string;
  word: string;
  log: readonly Roll[];
}

export type Verdict =
  | { ok: true; rolls: number }
  | { ok: false; fault: 'wrong-seed' | 'malformed'; message: string }
  | {
      ok: false;
      fault: 'malformed-roll' | 'wrong-value' | 'wrong-roll' | 'missing-roll' | 'extra-roll';
      /** Where in the log, from 0. Messages count from 1. */
      position: number;
      message: string;
    };

type RollFault = Extract<Verdict, { position: number }>;

function isRoll(value: unknown): value is Roll {
  if (!isRecord(value)) return false;
  const { stream, index, sides } = value;
  return isFieldText(stream) && isWhole(index, 0) && isWhole(sides, 1, MAX_SIDES) && isWhole(value.value, 0);
}

function nameOf({ stream, index, sides }: Roll): string {
  return `d${sides} ${quoted(stream)} #${index}`;
}

function faultAt(position: number, fault: RollFault['fault'], detail: string): RollFault {
  return { ok: false, fault, position, message: `roll ${position + 1} ${detail}` };
}

function compare(position: number, logged: Roll, due: Roll | undefined): RollFault | undefined {
  if (!due) return faultAt(position, 'extra-roll', `(${nameOf(logged)}) is one that the game never makes`);
  if (logged.stream !== due.stream || logged.index !== due.index || logged.sides !== due.sides) {
    return faultAt(position, 'wrong-roll', `is ${nameOf(logged)}, but the game calls for ${nameOf(due)}`);
  }
  if (logged.value === due.value) return undefined;
  const detail = `(${nameOf(logged)}) is logged as ${logged.value}, but the dice give ${due.value}`;
  return faultAt(position, 'wrong-value', detail);
}

/**
 * Recomputes the commitment and each roll, and names the first that differs. The transcript may come straight
 * from the network.
 *
 * `replay` plays the game again, synchronously, with the dice that it is given; what it throws is passed on.
 * Without it only the values are checked, and a house could still leave rolls out, add some, reorder them or
 * pick the indexes that suit it.
 */
export function verify(transcript: Transcript, replay?: (dice: Dice) => void): Verdict {
  if (!isRecord(transcript) || !Array.isArray(transcript.log) || !isFieldText(transcript.word)) {
    const message = `a transcript needs a list of rolls and a word of 1 to ${MAX_TEXT_BYTES} bytes`;
    return { ok: false, fault: 'malformed', message };
  }
  const { commitment, seed, word, log } = transcript;
  if (!isHex64(commitment) || !isHex64(seed)) {
    const message = 'the commitment and the seed must each be 64 lowercase hex characters';
    return { ok: false, fault: 'malformed', message };
  }
  if (commitSeed(seed) !== commitment) {
    return { ok: false, fault: 'wrong-seed', message: 'the revealed seed does not match the commitment' };
  }
  const dice = createDice(seed, word);
  replay?.(dice);
  for (const [position, logged] of log.entries()) {
    if (!isRoll(logged)) return faultAt(position, 'malformed-roll', 'needs a stream, index, sides and value');
    if (!replay) dice.roll(logged.stream, logged.index, logged.sides);
    const fault = compare(position, logged, dice.log[position]);
    if (fault) return fault;
  }
  const missing = dice.log[log.length];
  if (missing) return faultAt(log.length, 'missing-roll', `(${nameOf(missing)}) is missing from the log`);
  return { ok: true, rolls: log.length };
}
