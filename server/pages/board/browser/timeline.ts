// Asks a game's module for the position and the clocks after each move.

import { Failure } from '../../../../shared/failure.js';
import type { PlayerClock } from '../../../../shared/module/abi.js';
import { ModuleError } from '../../../../shared/module/errors.js';
import type { Host } from '../../../../shared/module/host.js';
import type { PlayedMove } from '../../../../shared/session/replay.js';
import type { GameSession } from '../../../../shared/session/session.js';
import type { BySeat } from '../../../../shared/session/tags.js';
import { type Diagram, type PieceSet, readDiagram } from './diagram.js';
import { type WrittenMove, writeMove } from './notation.js';

/** A game of Sanki has at most 600 moves, and positions of about 100 characters. */
const MAX_DRAWN_MOVES = 2000;
const MAX_POSITION_LENGTH = 4096;

/** The game at its start, or after one of its moves. */
export interface Scene {
  position: string;
  diagram: Diagram | undefined;
  /** Undefined if the module does not answer `clock`. */
  clocks: BySeat<PlayerClock> | undefined;
  /** The time from which the next player is charged. */
  anchor: number;
  move?: PlayedMove & WrittenMove;
}

export function firstFrame(
  session: Pick<GameSession, 'position' | 'variants' | 'timeControl' | 'start'>,
  description: PieceSet['description'],
): Scene {
  const { position, variants, timeControl, start } = session;
  const clock = { period: 0, plies_in_period: 0, remaining: timeControl[0]?.[0] ?? 0 };
  const diagram = readDiagram(position, { description, variants });
  return { position, diagram, clocks: { first: clock, second: clock }, anchor: start };
}

/** Keeps its frames, so that each new move of a live game costs only its own questions. */
export class Timeline {
  private frames: readonly Scene[];

  constructor(
    private readonly session: GameSession,
    private readonly description: PieceSet['description'],
  ) {
    this.frames = [firstFrame(session, description)];
  }

  /** The start, then a frame for each move. It ends early at a limit, or where the module gives no position. */
  async framesOf(host: Host, moves: readonly PlayedMove[]): Promise<readonly Scene[]> {
    const stale = this.frames.findIndex(({ move }, index) => move && move.id !== moves[index - 1]?.id);
    const frames = this.frames.slice(0, stale < 0 ? undefined : stale);
    try {
      for (const move of moves.slice(frames.length - 1, MAX_DRAWN_MOVES)) {
        frames.push(await this.after(host, frames.at(-1) as Scene, move));
      }
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
    this.frames = frames;
    return frames;
  }

  private async after(host: Host, last: Scene, move: PlayedMove): Promise<Scene> {
    const { position, status } = await host.apply({ position: last.position, move: move.move });
    if (position.length > MAX_POSITION_LENGTH) throw new Failure('unavailable', 'the position is too long');
    const diagram = readDiagram(position, { description: this.description, variants: this.session.variants });
    const legal = diagram?.kind === 'feen' ? (await host.legalMoves({ position: last.position })).moves : [];
    const written = writeMove(move.move, { before: last.diagram, after: diagram, legal, status });
    const clocks = await this.clocksAfter(host, last, move);
    return {
      position,
      diagram,
      clocks,
      anchor: Math.max(last.anchor, move.at),
      move: { ...move, ...written },
    };
  }

  private async clocksAfter(
    host: Host,
    { clocks, anchor }: Scene,
    move: PlayedMove,
  ): Promise<Scene['clocks']> {
    if (!clocks) return undefined;
    const [clock, elapsed] = [clocks[move.seat], Math.max(move.at - anchor, 0)];
    try {
      const answer = await host.clock({ time_control: this.session.timeControl, clock, elapsed });
      return { ...clocks, [move.seat]: 'clock' in answer ? answer.clock : { ...clock, remaining: 0 } };
    } catch (error) {
      if (error instanceof ModuleError) return undefined;
      throw error;
    }
  }
}
