// The rules of Connect Four: a mark falls to the lowest free cell of its column, and four in a line win.
import { Seat, Verdict } from 'rulekeep/kernel';

export const GAME = 'connectfour';
export const VARIANT = 'classic';
export const INITIAL_POSITION = '......./......./......./......./......./.......';
export const MAX_STEP = 21;

/** A move is the name of a column. */
const COLUMNS: string[] = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
const ROWS = 6;
/** How far apart two rows are in the text. The slash between them keeps a line from wrapping round. */
const ROW = 8;
/** From one cell of a line to the next: across, down, and the two diagonals. */
const STRIDES: i32[] = [1, ROW, ROW - 1, ROW + 1];
const CROSS = 0x78;
const NOUGHT = 0x6f;
const EMPTY = 0x2e;

export class Position {
  constructor(private text: string) {}

  /** Null unless the text is a board on which no mark floats, and the players have taken turns. */
  static parse(text: string): Position | null {
    if (text.replaceAll('x', '.').replaceAll('o', '.') !== INITIAL_POSITION) return null;
    const position = new Position(text);
    for (let cell = 0; cell < text.length; cell++) {
      if (position.at(cell) !== EMPTY && position.at(cell + ROW) === EMPTY) return null;
    }
    const lead = position.count(CROSS) - position.count(NOUGHT);
    if (lead < 0 || lead > 1) return null;
    return position.hasLine(lead === 0 ? CROSS : NOUGHT) ? null : position;
  }

  toString(): string {
    return this.text;
  }

  toMove(): Seat {
    return this.count(CROSS) === this.count(NOUGHT) ? Seat.First : Seat.Second;
  }

  outcome(): Verdict | null {
    if (this.hasLine(CROSS) || this.hasLine(NOUGHT)) return Verdict.loss('line', this.toMove());
    return this.count(EMPTY) === 0 ? Verdict.draw('fullboard') : null;
  }

  after(move: string): Position | null {
    const column = COLUMNS.indexOf(move);
    if (column < 0 || this.outcome()) return null;
    for (let cell = (ROWS - 1) * ROW + column; cell >= 0; cell -= ROW) {
      if (this.at(cell) !== EMPTY) continue;
      const mark = this.toMove() === Seat.First ? 'x' : 'o';
      return new Position(this.text.slice(0, cell) + mark + this.text.slice(cell + 1));
    }
    return null;
  }

  legalMoves(): string[] {
    const moves = new Array<string>();
    for (let column = 0; column < COLUMNS.length; column++) {
      if (this.after(COLUMNS[column])) moves.push(COLUMNS[column]);
    }
    return moves;
  }

  /** Beyond the board, it is -1. */
  private at(cell: i32): i32 {
    return this.text.charCodeAt(cell);
  }

  private count(mark: i32): i32 {
    let count = 0;
    for (let cell = 0; cell < this.text.length; cell++) if (this.at(cell) === mark) count++;
    return count;
  }

  private hasLine(mark: i32): bool {
    for (let cell = 0; cell < this.text.length; cell++) {
      for (let index = 0; index < STRIDES.length; index++) {
        let length = 0;
        while (this.at(cell + length * STRIDES[index]) === mark) length++;
        if (length >= 4) return true;
      }
    }
    return false;
  }
}
