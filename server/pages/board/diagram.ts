// Reads a module's position as something to draw. No rule of any game is applied here.

import type { Description, Seat } from '../../../shared/module/abi.js';
import { isRecord } from '../../../shared/nostr/event.js';
import { printable } from '../../../shared/printable.js';
import type { BySeat } from '../../../shared/session/tags.js';

export interface BoardPiece {
  /** In upper case. */
  letter: string;
  seat: Seat;
  /** As the module's `describe` has it, or else the letter with its sign, as in `+P`. */
  name: string;
  /** The letter of its variant's style, which decides how it is drawn. */
  style: string;
  isRoyal: boolean;
  /** FEEN marks a royal piece that is attacked as diminished. */
  isInCheck: boolean;
}

export interface InHand {
  piece: BoardPiece;
  count: number;
}

export interface Diagram {
  kind: 'feen' | 'grid';
  files: number;
  ranks: number;
  /** By the name of the square, such as `e4`. */
  pieces: ReadonlyMap<string, BoardPiece>;
  hands: BySeat<InHand[]>;
}

/** What names the pieces of one game. */
export interface PieceSet {
  description: Pick<Description, 'variants'>;
  variants: BySeat<string>;
}

/** A file's name is one letter. */
const MAX_SIDE = 26;
const MAX_NAME_LENGTH = 24;
const MAX_KINDS_IN_HAND = 32;
const PIECE = String.raw`[+-]?[A-Za-z]\^?'?`;
const COUNT = String.raw`[1-9]\d{0,3}`;
const RANK_PART = new RegExp(`(${COUNT})|(${PIECE})`, 'g');
const HAND_PART = new RegExp(`(${COUNT})?(${PIECE})`, 'g');

export function squareName(file: number, rank: number): string {
  return `${String.fromCharCode(97 + file)}${rank + 1}`;
}

function memberOf(value: unknown, name: string): unknown {
  return isRecord(value) && Object.hasOwn(value, name) ? value[name] : undefined;
}

function feenPiece(token: string, { description, variants }: PieceSet): BoardPiece {
  const written = token.replace(/[^a-z]/gi, '');
  const letter = written.toUpperCase();
  const seat = written === letter ? 'first' : 'second';
  const variant = memberOf(description.variants, variants[seat]);
  const [name, style] = [
    memberOf(memberOf(memberOf(variant, 'pieces'), letter), 'name'),
    memberOf(variant, 'style'),
  ];
  const isRoyal = token.includes('^');
  return {
    letter,
    seat,
    name:
      typeof name === 'string' && name !== ''
        ? printable(name, MAX_NAME_LENGTH)
        : token.replace(/[\^']/g, '').toUpperCase(),
    style: typeof style === 'string' ? style : '',
    isRoyal,
    isInCheck: isRoyal && token.startsWith('-'),
  };
}

/** The matches, if they make up the whole text. */
function partsOf(text: string, pattern: RegExp): RegExpExecArray[] | undefined {
  const parts = [...text.matchAll(pattern)];
  return parts.map(([part]) => part).join('') === text ? parts : undefined;
}

type Rank = (BoardPiece | undefined)[];

/** From the top rank down. Only a rectangle can be drawn. */
function layOut(
  rows: readonly (Rank | undefined)[],
): Pick<Diagram, 'files' | 'ranks' | 'pieces'> | undefined {
  const [files = 0, ranks] = [rows[0]?.length, rows.length];
  if (files === 0 || files > MAX_SIDE || ranks > MAX_SIDE) return undefined;
  const pieces = new Map<string, BoardPiece>();
  for (const [index, row] of rows.entries()) {
    if (row?.length !== files) return undefined;
    for (const [file, piece] of row.entries())
      if (piece) pieces.set(squareName(file, ranks - 1 - index), piece);
  }
  return { files, ranks, pieces };
}

function readFeen(position: string, set: PieceSet): Diagram | undefined {
  const [, placement, ...held] = /^(\S+) ([^\s/]*)\/([^\s/]*) [A-Za-z]\/[A-Za-z]$/.exec(position) ?? [];
  if (placement === undefined) return undefined;
  const readRank = (text: string): Rank | undefined =>
    partsOf(text, RANK_PART)?.flatMap(
      ([, empty, token]): Rank =>
        token ? [feenPiece(token, set)] : Array(Math.min(Number(empty), MAX_SIDE + 1)).fill(undefined),
    );
  const [first, second] = held.map((text) =>
    partsOf(text, HAND_PART)?.map(([, count = 1, token = '']) => ({
      piece: feenPiece(token, set),
      count: Number(count),
    })),
  );
  const board = layOut(placement.split('/').map(readRank));
  if (!board || !first || !second || first.length + second.length > 2 * MAX_KINDS_IN_HAND) return undefined;
  return { kind: 'feen', ...board, hands: { first, second } };
}

function gridPiece(mark: string): BoardPiece | undefined {
  if (mark === '.') return undefined;
  const [seat, name] = mark === 'x' ? (['first', 'cross'] as const) : (['second', 'nought'] as const);
  return { letter: mark.toUpperCase(), seat, name, style: 'grid', isRoyal: false, isInCheck: false };
}

/** Rows of `x`, `o` and `.`. What follows a space, such as whose turn it is, is not drawn. */
function readGrid(position: string): Diagram | undefined {
  const [, rows] = /^([xo.]+(?:\/[xo.]+)+)(?: |$)/.exec(position) ?? [];
  if (rows === undefined) return undefined;
  const board = layOut(rows.split('/').map((row) => [...row].map(gridPiece)));
  return board && { kind: 'grid', ...board, hands: { first: [], second: [] } };
}

/** Undefined for a position that can only be shown as text. */
export function readDiagram(position: string, set: PieceSet): Diagram | undefined {
  return readFeen(position, set) ?? readGrid(position);
}
