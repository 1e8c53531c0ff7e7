// Asks a game's module for the position and the clocks after each move.

import { Failure } from '../../../shared/failure.js';
import type { PlayerClock } from '../../../shared/module/abi.js';
import { ModuleError } from '../../../shared/module/errors.js';
import type { Host } from '../../../shared/module/host.js';
import { allowanceOf } from '../../../shared/session/allowance.js';
import type { PlayedMove } from '../../../shared/session/replay.js';
import type { GameSession } from '../../../shared/session/session.js';
import type { BySeat } from '../../../shared/session/tags.js';
import { type Diagram, type PieceSet, readDiagram } from './diagram.js';
import { type WrittenMove, writeMove } from './notation.js';

/** A game of Sanki has at most 600 moves, and positions of about 100 characters. */
const MAX_DRAWN_MOVES = 2000;
const MAX_POSITION_LENGTH = 4096;
/** A module may take just under its time for each of many questions. */
const MAX_DRAWING_MS = 30_000;

/** The game at its start, or after one of its moves. */
export interface Scene {
  position: string;
  diagram: Diagram | undefined;
  /** Undefined if the module does not answer `clock`, as are the allowances. */
  clocks?: BySeat<PlayerClock>;
  /** The seconds that each player can take over their next move, as in a view. */
  allowances?: BySeat<number>;
  /** The time from which the next player is charged. */
  anchor: number;
  move?: PlayedMove & WrittenMove;
  /** The move that came next, after its player's time had run out. It ended the game without being played. */
  late?: PlayedMove;
}

type Times = Pick<Scene, 'clocks' | 'allowances'>;

/** It has no clocks, since only the module can tell how a time control starts. */
export function firstFrame(
  { position, variants, start }: Pick<GameSession, 'position' | 'variants' | 'start'>,
  description: PieceSet['description'],
): Scene {
  return { position, diagram: readDiagram(position, { description, variants }), anchor: start };
}

/** The ABI lets a module do without `clock`. */
function withoutClocks(error: unknown): Times {
  if (error instanceof ModuleError) return {};
  throw error;
}

/** Keeps its frames, so that each new move of a live game costs only its own questions. */
export class Timeline {
  private frames: readonly Scene[] = [];

  constructor(
    private readonly session: GameSession,
    private readonly description: PieceSet['description'],
  ) {}

  /** The start, then a frame for each move. It ends early at a late move, a limit, or where the module gives no position. */
  async framesOf(host: Host, moves: readonly PlayedMove[]): Promise<readonly Scene[]> {
    const start = firstFrame(this.session, this.description);
    const stale = this.frames.findIndex(({ move }, index) => move && move.id !== moves[index - 1]?.id);
    const frames = this.frames.slice(0, stale < 0 ? undefined : stale);
    this.frames = frames;
    const beganAtMs = performance.now();
    try {
      if (frames.length === 0)
        frames.push({ ...start, ...(await this.firstTimes(host).catch(withoutClocks)) });
      for (const move of moves.slice(frames.length - 1, MAX_DRAWN_MOVES)) {
        if (performance.now() - beganAtMs > MAX_DRAWING_MS) break;
        const last = frames.at(-1) as Scene;
        const times = await this.timesAfter(host, last, move).catch(withoutClocks);
        if (!times) return [...frames.slice(0, -1), { ...last, late: move }];
        frames.push({ ...(await this.after(host, last, move)), ...times });
      }
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
    return frames.length > 0 ? frames : [start];
  }

  private async after(host: Host, last: Scene, move: PlayedMove): Promise<Scene> {
    const { position, status } = await host.apply({ position: last.position, move: move.move });
    if (position.length > MAX_POSITION_LENGTH) throw new Failure('unavailable', 'the position is too long');
    const diagram = readDiagram(position, { description: this.description, variants: this.session.variants });
    const legal = diagram?.kind === 'feen' ? (await host.legalMoves({ position: last.position })).moves : [];
    const written = writeMove(move.move, {
      before: last.diagram,
      after: diagram,
      legal,
      status,
      seat: move.seat,
    });
    return { position, diagram, anchor: Math.max(last.anchor, move.at), move: { ...move, ...written } };
  }

  private async firstTimes(host: Host): Promise<Times> {
    const { timeControl } = this.session;
    const clock = { period: 0, plies_in_period: 0, remaining: timeControl[0]?.[0] ?? 0 };
    const allowance = await allowanceOf(host, timeControl, clock);
    return { clocks: { first: clock, second: clock }, allowances: { first: allowance, second: allowance } };
  }

  /** Undefined if the move came too late. */
  private async timesAfter(host: Host, last: Scene, { seat, at }: PlayedMove): Promise<Times | undefined> {
    const { clocks, allowances, anchor } = last;
    if (!clocks || !allowances) return {};
    const { timeControl } = this.session;
    const elapsed = Math.max(Math.floor(at) - anchor, 0);
    const answer = await host.clock({ time_control: timeControl, clock: clocks[seat], elapsed });
    if (answer.kind === 'flagged') return undefined;
    return {
      clocks: { ...clocks, [seat]: answer.clock },
      allowances: { ...allowances, [seat]: await allowanceOf(host, timeControl, answer.clock) },
    };
  }
}
