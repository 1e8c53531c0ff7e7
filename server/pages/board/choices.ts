// Finds where on the board each legal move is made, by asking the module what the move does.

import { Failure } from '../../../shared/failure.js';
import type { Seat } from '../../../shared/module/abi.js';
import type { Host } from '../../../shared/module/host.js';
import { type Diagram, type PieceSet, readDiagram } from './diagram.js';
import { type Squares, squaresBetween, squaresOf } from './moves.js';

/** For one position. */
const MAX_TRYING_MS = 10_000;
/** Two for each row and column. More moves than this have no lanes, and are not tried for them. */
const MAX_LANES = 104;
/** The longest side of a board. */
const MAX_LANE_LENGTH = 26;

export interface Choice extends Squares {
  move: string;
  /** Further squares that stand for the move, such as the rest of its column. */
  lane?: readonly string[];
}

/** What a click on `to` means. A move that ends there comes before one whose lane passes. */
export function choicesAt<T extends Pick<Choice, 'to' | 'lane'>>(choices: readonly T[], to: string): T[] {
  const exact = choices.filter((choice) => choice.to === to);
  return exact.length > 0 ? exact : choices.filter(({ lane }) => lane?.includes(to));
}

function byName(moves: readonly string[]): Choice[] {
  return moves.flatMap((move) => {
    const squares = squaresOf(move);
    return squares ? [{ ...squares, move }] : [];
  });
}

export class ChoiceFinder {
  private readonly lanes = new Map<string, string[]>();

  constructor(
    private readonly host: Pick<Host, 'apply'>,
    private readonly set: PieceSet,
    private readonly initialPosition: string,
  ) {}

  /** Leaves out the moves that have no one place, such as a pass. */
  async find(position: string, seat: Seat, moves: readonly string[]): Promise<Choice[]> {
    const before = readDiagram(position, this.set);
    if (!before) return [];
    const endsAtMs = performance.now() + MAX_TRYING_MS;
    const choices: Choice[] = [];
    for (const move of moves) {
      // Half an answer could hide that two moves share a square.
      if (performance.now() > endsAtMs)
        return choices.every(({ move, to }) => move === to) ? byName(moves) : [];
      const named = squaresOf(move);
      // A bare `a1` is tried too, since a game may count its rows from the top.
      const after = !named || named.to === move ? (await this.after(position, move))?.diagram : undefined;
      const squares = after ? squaresBetween(before, after, seat, move) : named;
      if (!squares) continue;
      const mayFall = after && !squares.from && moves.length <= MAX_LANES;
      const lane = mayFall ? await this.laneOf(move, endsAtMs) : [];
      choices.push({ ...squares, move, ...(lane.includes(squares.to) && { lane }) });
    }
    return choices;
  }

  private async after(
    position: string,
    move: string,
  ): Promise<{ position: string; diagram?: Diagram } | undefined> {
    try {
      const next = await this.host.apply({ position, move });
      return { position: next.position, diagram: readDiagram(next.position, this.set) };
    } catch (error) {
      if (error instanceof Failure) return undefined;
      throw error;
    }
  }

  /**
   * The squares that the move fills when both players make it again and again. That shows gravity without a guess.
   * It starts from the first position, so that a lane does not end early where the move would win.
   */
  private async laneOf(move: string, endsAtMs: number): Promise<string[]> {
    const known = this.lanes.get(move);
    if (known) return known;
    const lane: string[] = [];
    let position = this.initialPosition;
    let before = readDiagram(position, this.set);
    while (before && lane.length < MAX_LANE_LENGTH) {
      if (performance.now() > endsAtMs) return [];
      const next = await this.after(position, move);
      const seat = lane.length % 2 === 0 ? 'first' : 'second';
      const to = next?.diagram && squaresBetween(before, next.diagram, seat, move)?.to;
      if (!next || !to || before.pieces.has(to)) break;
      lane.push(to);
      [position, before] = [next.position, next.diagram];
    }
    this.lanes.set(move, lane);
    return lane;
  }
}
