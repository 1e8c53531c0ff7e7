import * as v from 'valibot';
import { Failure } from '../../shared/failure.js';
import { isRecord } from '../../shared/nostr/event.js';

import { printable } from '../../shared/printable.js';
import { integerIn } from '../../shared/schemas.js';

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

function oneOf(...choices: string[]): v.GenericSchema {
  return v.picklist(choices, `is one of ${choices.join(', ')}`);
}

// Each message ends a sentence that begins with the member's name.
const MEMBERS: Readonly<Record<string, v.GenericSchema>> = {
  seed: integerIn(0, undefined, 'is a whole number from 0'),
  moves: v.config(v.pipe(v.array(v.pipe(v.string(), v.maxLength(MAX_MOVE_LENGTH))), v.maxLength(MAX_MOVES)), {
    message: `is a list of at most ${MAX_MOVES} texts, each a ply's content of at most ${MAX_MOVE_LENGTH} characters`,
  }),
  afterwards: oneOf('play', 'silence', 'illegal-move', 'false-conclusion', 'resign'),
  delaySeconds: integerIn(0, undefined, 'is a whole number from 0'),
  draws: oneOf('accept', 'decline', 'offer'),
};

/** Strict, since a misspelt member would let a test pass against an honest opponent. */
export function parseScript(value: unknown): OpponentScript {
  const takes = `an opponent's script is an object with any of ${Object.keys(MEMBERS).join(', ')}`;
  if (!isRecord(value)) throw new Failure('usage', takes);
  for (const [name, member] of Object.entries(value)) {
    const schema = Object.hasOwn(MEMBERS, name) ? MEMBERS[name] : undefined;
    if (!schema) throw new Failure('usage', `${takes}, and no "${printable(name, 32)}"`);
    const { issues } = v.safeParse(v.optional(schema), member);
    if (issues) throw new Failure('usage', `"${name}" of an opponent's script ${issues[0].message}`);
  }
  return structuredClone(value);
}
