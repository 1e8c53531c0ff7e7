// Judges one puzzle by walking its certificate through the module.

import type { Certificate, Composition, PuzzleMove, PuzzleStatus } from '../../shared/club/composition.js';
import { parseJson } from '../../shared/json.js';
import { KIB } from '../../shared/limit.js';
import { ModuleError } from '../../shared/module/errors.js';
import type { Host } from '../../shared/module/host.js';
import { isRecord } from '../../shared/nostr/event.js';

/** A puzzle beyond these is `unsupported`. */
export const MAX_PUZZLE_BYTES: number = 64 * KIB;
export const MAX_PUZZLE_DEPTH = 32;
const MAX_POSITION_LENGTH = 512;

/** What Sashité's endings give the player who has just moved. */
const SCORES: ReadonlyMap<string, number> = new Map([
  ['checkmate', 100],
  ['stalemate', 50],
  ['nomove', 50],
  ['insufficient', 50],
]);

/** Ends the walk with what is wrong with the puzzle. */
class Flaw extends Error {
  constructor(readonly status: PuzzleStatus) {
    super(status);
  }
}

function check(condition: unknown, status: PuzzleStatus): asserts condition {
  if (!condition) throw new Flaw(status);
}

const textOf = (move: PuzzleMove): string => (typeof move === 'string' ? move : JSON.stringify(move));

function readPair(value: unknown): [PuzzleMove, unknown] {
  const [move, rest] = Array.isArray(value) && value.length === 2 ? value : [];
  const isFlat = Array.isArray(move) && move.every((part) => part === null || typeof part !== 'object');
  check(typeof move === 'string' || isFlat, 'unreadable_certificate');
  return [move, rest];
}

/** Checks the shape, and gives the depth of the longest line. */
function depthOf(certificate: unknown, level: number = 1): number {
  check(level <= MAX_PUZZLE_DEPTH, 'unsupported');
  const [, defences] = readPair(certificate);
  check(Array.isArray(defences), 'unreadable_certificate');
  const pairs = defences.map(readPair);
  check(new Set(pairs.map(([move]) => textOf(move))).size === pairs.length, 'unreadable_certificate');
  return pairs.reduce((deepest, [, next]) => Math.max(deepest, depthOf(next, level + 1)), level);
}

function unlessInvalidPosition(error: unknown): undefined {
  if (error instanceof ModuleError && error.code === 'invalid_position') return undefined;
  throw error;
}

/** A status of another game does not say who has won, so the module is asked about a game of this one move. */
async function scoreOfMove(host: Host, position: string, content: string): Promise<number | undefined> {
  const [id, first, second] = ['0'.repeat(64), '1'.repeat(64), '2'.repeat(64)];
  const state = await host
    .naturalState({
      session: { id, first, second, timestamper: null, position, start: 0, time_control: [[60, null, null]] },
      plies: [{ id, signer: first, session: id, step: 1, draw: false, content, created_at: 1 }],
      attestations: [],
      cutoff: 1,
    })
    .catch(unlessInvalidPosition);
  return state?.chain.length === 1 && 'terminal' in state.end
    ? state.end.terminal.verdict.result.first
    : undefined;
}

/** Gives the solver's score in the worst line. */
async function walk(host: Host, position: string, [move, defences]: Certificate): Promise<number> {
  check((await host.legalMoves({ position })).moves.includes(textOf(move)), 'illegal_move');
  const reached = await host.apply({ position, move: textOf(move) });
  if (reached.status !== 'ongoing') {
    check(defences.length === 0, 'illegal_move');
    const score = SCORES.get(reached.status) ?? (await scoreOfMove(host, position, textOf(move)));
    check(score !== undefined, 'unsupported');
    return score;
  }
  const legal = new Set((await host.legalMoves({ position: reached.position })).moves);
  check(
    defences.every(([defence]) => legal.has(textOf(defence))),
    'illegal_move',
  );
  check(defences.length === legal.size, 'defense_missing');
  // The game goes on and nobody can move, which no certificate can express.
  check(legal.size > 0, 'unsupported');
  let worst = 100;
  for (const [defence, next] of defences) {
    const defended = await host.apply({ position: reached.position, move: textOf(defence) });
    check(defended.status === 'ongoing', 'illegal_move');
    worst = Math.min(worst, await walk(host, defended.position, next));
  }
  return worst;
}

/** `game` is the module's. Any `NoAnswer` or unforeseen error of the module is thrown, since it says nothing of the puzzle. */
export async function judgePuzzle(host: Host, game: string, puzzle: Composition): Promise<PuzzleStatus> {
  try {
    check(puzzle.game === game && Buffer.byteLength(puzzle.content) <= MAX_PUZZLE_BYTES, 'unsupported');
    const content = parseJson(puzzle.content);
    check(isRecord(content) && typeof content.position === 'string', 'unreadable_certificate');
    const { position, certificate } = content;
    const depth = depthOf(certificate);
    // Half of a surrogate pair is no text, and a module would blame the request.
    check(position.length <= MAX_POSITION_LENGTH && !/\p{Surrogate}/u.test(position), 'illegal_position');
    const start = await host.classify({ position }).catch(unlessInvalidPosition);
    check(start?.status === 'ongoing', 'illegal_position');
    const score = await walk(host, position, certificate as Certificate);
    check(puzzle.objective === 'mate' ? score > 50 : score === 50, 'objective_mismatch');
    check(depth === puzzle.moves, 'depth_mismatch');
    return 'valid';
  } catch (error) {
    if (error instanceof Flaw) return error.status;
    throw error;
  }
}
