// Moves that are chosen in the opponent's turn. No rule is known here, so any may be chosen, and only a legal one is sent.

import type { Seat } from '../../../../shared/module/abi.js';
import { type Choice, choicesAt } from '../../board/choices.js';
import { type Diagram, squareName } from '../../board/diagram.js';
import type { Squares } from '../../board/moves.js';
import { usualFirst } from './promotion.js';

/** A piece may also go where one of its own side stands, to take back. */
export function premovesOn(diagram: Diagram | undefined, seat: Seat): Squares[] {
  if (!diagram) return [];
  const { files, ranks, kind, pieces, hands } = diagram;
  const squares = Array.from({ length: files * ranks }, (_, index) =>
    squareName(index % files, Math.floor(index / files)),
  );
  if (kind === 'grid') return squares.filter((to) => !pieces.has(to)).map((to) => ({ to }));
  const origins: Omit<Squares, 'to'>[] = [
    ...[...pieces].filter(([, piece]) => piece.seat === seat).map(([from]) => ({ from })),
    ...hands[seat].filter(({ piece }) => piece.seat === seat).map(({ piece }) => ({ piece: piece.name })),
  ];
  return origins.flatMap((origin) =>
    squares.filter((to) => to !== origin.from).map((to) => ({ ...origin, to })),
  );
}

/** The legal move that a premove has turned out to be. A promotion takes the usual piece, and no other doubt is settled. */
export function premoveAmong(choices: readonly Choice[], { from, to, piece }: Squares): string | undefined {
  const matches = choicesAt(
    choices.filter((choice) => choice.from === from && (from !== undefined || choice.piece === piece)),
    to,
  );
  const [usual] = usualFirst(matches);
  return matches.length === 1 || matches.some((match) => match.piece) ? usual?.move : undefined;
}
