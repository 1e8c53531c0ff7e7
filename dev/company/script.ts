// What a test can tell the opponent to do.

import * as v from 'valibot';
import { isRecord } from '../../shared/nostr/event.js';
import { integerIn } from '../../shared/schemas.js';
import { checkMembers, choiceOf, demandUsage } from '../strict-members.js';

/** How the opponent plays, in every game. What is left out has its default. */
export interface OpponentScript {
  /** Picks its legal moves: the same seed answers the same game alike. 0 by default. */
  seed?: number;
  /** Its own first moves, in order. Each is sent as it is, and after an illegal one it waits. */
  moves?: readonly string[];
  /** What it does once `moves` are played. `play` by default. */
  afterwards?: 'play' | 'silence' | 'illegal-move' | 'false-conclusion' | 'resign';
  /** How long it takes over each turn, by the relay's clock. */
  delaySeconds?: number;
  /** `accept` by default. With `offer`, it accepts, and also offers a draw with each move. */
  draws?: 'accept' | 'decline' | 'offer';
}

const MAX_MOVES = 1000;
const MAX_MOVE_LENGTH = 1024;

const count = v.optional(integerIn(0, undefined, 'is a whole number from 0'));
const moves = v.config(
  v.pipe(v.array(v.pipe(v.string(), v.maxLength(MAX_MOVE_LENGTH))), v.maxLength(MAX_MOVES)),
  {
    message: `is a list of at most ${MAX_MOVES} texts, each a ply's content of at most ${MAX_MOVE_LENGTH} characters`,
  },
);

const MEMBERS: v.ObjectEntries = {
  seed: count,
  moves: v.optional(moves),
  afterwards: v.optional(choiceOf('play', 'silence', 'illegal-move', 'false-conclusion', 'resign')),
  delaySeconds: count,
  draws: v.optional(choiceOf('accept', 'decline', 'offer')),
};

export function parseScript(value: unknown): OpponentScript {
  demandUsage(
    isRecord(value),
    `an opponent's script is an object with any of ${Object.keys(MEMBERS).join(', ')}`,
  );
  checkMembers(value, MEMBERS, "an opponent's script");
  return structuredClone(value);
}
