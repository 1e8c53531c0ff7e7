// Writes and reads a puzzle (kind 3440), and a validator's answer to it (kind 3441).

import { type EventTemplate, type NostrEvent, tagsNamed } from '../nostr/event.js';
import { Kind } from '../nostr/kinds.js';
import {
  decimal,
  demand,
  demandCommittedWork,
  isIdentifier,
  onlyMarked,
  onlyValue,
} from '../session/tags.js';

/** A move as a ply holds it. One that is a JSON list there, as in Sanki, is that list here. */
export type PuzzleMove = string | readonly (string | number | null)[];

/** A move, and for each legal defence to it the certificate that goes on from there. */
export type Certificate = readonly [
  move: PuzzleMove,
  defences: readonly (readonly [defence: PuzzleMove, next: Certificate])[],
];

export interface Puzzle {
  /** The id of a Rule System. */
  rules: string;
  position: string;
  certificate: Certificate;
  /** `draw` if any line of the certificate ends in one. */
  objective: 'mate' | 'draw';
  /** The solver's moves in the longest line. */
  moves: number;
  /** The public key of whoever is to check it, such as a club. */
  validator?: string;
}

export type PuzzleStatus =
  | 'valid'
  | 'illegal_position'
  | 'illegal_move'
  | 'defense_missing'
  | 'unreadable_certificate'
  | 'objective_mismatch'
  | 'depth_mismatch'
  | 'unsupported';

/** What the tags of a Composition say. Its content is for a validator to judge. */
export interface Composition extends Pick<Puzzle, 'rules' | 'objective' | 'moves'> {
  game: string;
  content: string;
}

const NAMESPACE = 'sashite.puzzle';

function labelsOf(game: string, { objective, moves }: Pick<Puzzle, 'objective' | 'moves'>): string[] {
  return [game, `${game}:${objective}`, `${game}:${objective}:${moves}`];
}

/** For the composer to stamp, mine and sign. */
export function draftComposition(game: string, puzzle: Puzzle): Omit<EventTemplate, 'created_at'> {
  const { rules, position, certificate, objective, moves, validator } = puzzle;
  demand(
    (objective === 'mate' || objective === 'draw') && Number.isSafeInteger(moves) && moves > 0,
    'a puzzle’s objective is mate or draw, and its moves are a whole number from 1',
  );
  const tags = [
    ['game', game],
    ['e', rules, '', 'rules'],
    ['objective', objective],
    ['moves', String(moves)],
    ['L', NAMESPACE],
    ...labelsOf(game, puzzle).map((label) => ['l', label, NAMESPACE]),
    ...(validator ? [['p', validator, '', 'validator']] : []),
  ];
  return { kind: Kind.composition, tags, content: JSON.stringify({ position, certificate }) };
}

/** Throws `NonConforming`. */
export function readComposition(event: NostrEvent): Composition {
  demand(event.kind === Kind.composition, `it is kind ${event.kind}`);
  demandCommittedWork(event);
  const [game, objective] = [onlyValue(event, 'game'), onlyValue(event, 'objective')];
  const moves = decimal(onlyValue(event, 'moves'), 'number of moves', Number.MAX_SAFE_INTEGER);
  demand(isIdentifier(game), 'its game is not a name');
  demand(objective === 'mate' || objective === 'draw', 'its objective is neither mate nor draw');
  const labels = tagsNamed(event, 'l').flatMap(([, label, space]) => (space === NAMESPACE ? [label] : []));
  demand(
    tagsNamed(event, 'L').some(([, space]) => space === NAMESPACE) &&
      labels.length === 3 &&
      labelsOf(game, { objective, moves }).every((label) => labels.includes(label)),
    'its labels do not repeat its game, objective and moves',
  );
  return { game, rules: onlyMarked(event, 'e', 'rules'), objective, moves, content: event.content };
}

export function draftValidation(
  { id, pubkey }: NostrEvent,
  status: PuzzleStatus,
): Omit<EventTemplate, 'created_at'> {
  const tags = [
    ['e', id, '', 'composition'],
    ['p', pubkey, '', 'composer'],
  ];
  return { kind: Kind.validation, tags, content: status };
}
