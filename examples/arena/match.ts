// Plays a match again from its turns, and checks the house's rolls.

import { type Dice, type Roll, verify } from 'rulekeep/play';
import { type Arena, type Move, playTurn, startArena } from './rules.js';

interface Turn {
  /** Absent from the first turn, whose rolls draw the island. */
  move?: Move;
  rolls: Roll[];
}

export interface Match {
  commitment: string;
  word: string;
  turns: Turn[];
  /** Comes with the last turn. */
  seed?: string;
}

interface HouseFault {
  message: string;
  /** In the log of all rolls, from 0. */
  position?: number;
}

export type Check = { arena: Arena; fault?: undefined } | { arena?: undefined; fault: HouseFault };

class BrokenLog extends Error {
  constructor(
    readonly position: number,
    detail: string,
  ) {
    super(`roll ${position + 1} ${detail}`);
  }
}

export function logOf(match: Match): Roll[] {
  return match.turns.flatMap((turn) => turn.rolls);
}

function replay({ turns }: Match, dice: Dice): void {
  let arena = startArena(dice.next);
  for (const { move = 'wait' } of turns.slice(1))
    if (!arena.outcome) arena = playTurn(arena, move, dice.next);
}

/** Plays the match with the logged values. It needs no seed, so it shows only that the right dice were named. */
function followLog({ turns }: Match): Arena {
  const indexes = new Map<string, number>();
  let position = 0;
  let arena: Arena | undefined;
  for (const { move = 'wait', rolls } of turns) {
    if (arena?.outcome) break;
    const unused = [...rolls];
    const roll = (stream: string, sides: number): number => {
      const index = indexes.get(stream) ?? 0;
      const logged = unused.shift();
      const named = logged?.stream === stream && logged.index === index && logged.sides === sides;
      if (!named || !Number.isInteger(logged.value) || logged.value < 1 || logged.value > sides) {
        throw new BrokenLog(position, `should be d${sides} "${stream}" #${index}`);
      }
      indexes.set(stream, index + 1);
      position++;
      return logged.value;
    };
    arena = arena ? playTurn(arena, move, roll) : startArena(roll);
    if (unused.length > 0) throw new BrokenLog(position, `is one too many for turn ${arena.turn}`);
  }
  if (!arena) throw new Error('a match is checked from its first turn on');
  return arena;
}

/** Checks all that can be checked so far. A match whose arena has an outcome is verified in full. */
export function checkMatch(match: Match): Check {
  const { commitment, word, seed } = match;
  if (seed !== undefined) {
    const verdict = verify({ commitment, seed, word, log: logOf(match) }, (dice) => replay(match, dice));
    if (!verdict.ok) return { fault: verdict };
  }
  try {
    const arena = followLog(match);
    if (arena.outcome && seed === undefined)
      return { fault: { message: 'the last turn comes without the seed' } };
    if (!arena.outcome && seed !== undefined)
      return { fault: { message: 'the house ended the match early' } };
    return { arena };
  } catch (error) {
    if (error instanceof BrokenLog) return { fault: { message: error.message, position: error.position } };
    throw error;
  }
}
