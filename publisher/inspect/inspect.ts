// Tests a build of a module: what it says it is, whether its answers agree, its vectors, and two engines.

import { hash } from 'node:crypto';
import { attempt } from '../../client/network/attempt.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { type Description, KERNEL_ABI } from '../../shared/module/abi.js';
import { checkGame } from '../../shared/module/checks.js';
import { type Host, hostOver } from '../../shared/module/host.js';
import { GAME } from '../../shared/module/rule-system.js';
import { DEFAULT_TIMEOUT_MS, openHostIn } from '../../shared/module/worker.js';
import { MAX_POSITION_BYTES } from '../../shared/session/session.js';
import { TwoEngines } from './engines.js';
import { demandOfModule, Findings, show, withinDepth, worstOf } from './findings.js';
import { MAX_PLIES, playGame, type TrialGame } from './games.js';
import { REPORT_FORMAT, type Report } from './report.js';
import { checkSession } from './sessions.js';
import type { VectorFile } from './vector-files.js';
import { runVectors } from './vectors.js';

export const DEFAULT_GAMES = 2;
export const DEFAULT_SEED = '1';
/** The second engine gets this many times the time for a call. */
const SECOND_ENGINE_PATIENCE = 10;

export interface InspectOptions {
  /** From each initial position. */
  games?: number;
  seed?: string;
  vectors?: readonly VectorFile[];
  /** The game that the module's Rule System names. */
  game?: string;
  timeoutMs?: number;
  /** Is given each game once it has been played and checked, and the share of all games that are done. */
  onGame?: (game: TrialGame, share: number) => unknown;
}

async function describe(host: Host, claimedGame: string | undefined): Promise<Description> {
  const description = withinDepth(await host.describe());
  const { abi, game, max_step, positions } = description;
  demandOfModule(abi === KERNEL_ABI, () => `abi is ${show(abi)}, not ${KERNEL_ABI}`);
  demandOfModule(
    GAME.test(game),
    () => `game is ${show(game)}, not 1 to 32 lowercase letters and digits that start with a letter`,
  );
  if (claimedGame !== undefined) checkGame(game, claimedGame);
  demandOfModule(max_step > 0, () => 'max_step is 0, so no ply would count');
  demandOfModule(Object.keys(positions).length > 0, () => 'positions is empty, so no game can start');
  for (const [pairing, position] of Object.entries(positions)) {
    demandOfModule(
      /^[^/]+\/[^/]+$/.test(pairing),
      () => `positions has the key ${show(pairing)}, which is not two variants with a slash between`,
    );
    const size = Buffer.byteLength(position);
    demandOfModule(
      size > 0 && size <= MAX_POSITION_BYTES,
      () =>
        `positions has ${size} bytes for ${show(pairing)}, and a Game Session holds 1 to ${MAX_POSITION_BYTES}`,
    );
  }
  return description;
}

async function openEngines(bytes: Uint8Array, findings: Findings, timeoutMs: number): Promise<TwoEngines> {
  const v8 = await openHostIn(processSandbox({ timeoutMs }), bytes);
  const patient = processSandbox({ timeoutMs: timeoutMs * SECOND_ENGINE_PATIENCE }, 'polywasm');
  return new TwoEngines(v8, await attempt(openHostIn(patient, bytes)), findings);
}

async function exercise(
  engines: TwoEngines,
  findings: Findings,
  report: Report,
  options: InspectOptions,
): Promise<void> {
  const { games = DEFAULT_GAMES, vectors = [] } = options;
  const host = hostOver(engines);
  const abi = await findings.run('profile', () => host.abi());
  if (abi === undefined) return;
  if (abi !== KERNEL_ABI) {
    return findings.note(
      'profile',
      'unknown',
      `its ABI is ${show(abi, 80)}, and only ${KERNEL_ABI} is known`,
    );
  }
  const description = await findings.run('describe', () => describe(host, options.game));
  if (!description) return;
  report.description = description;
  report.vectors = await runVectors(host, findings, vectors);

  const pairings = Object.entries(description.positions);
  const maxPlies = Math.min(2 * description.max_step, MAX_PLIES);
  for (const [pairing, position] of pairings) {
    for (let number = 1; number <= games && !findings.isStopped; number++) {
      const game = await playGame(host, findings, { pairing, position, number, seed: report.seed, maxPlies });
      await checkSession(host, findings, game, description.max_step);
      report.games++;
      report.plies += game.moves.length;
      await options.onGame?.(game, report.games / (games * pairings.length));
    }
  }
  await findings.run('repeat', () => engines.askAgain());
}

/** Every finding is a result, so this rejects only if `onGame` does. */
export async function inspect(bytes: Uint8Array, options: InspectOptions = {}): Promise<Report> {
  const { seed = DEFAULT_SEED, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const report: Report = {
    format: REPORT_FORMAT,
    status: 'unknown',
    digest: hash('sha256', bytes),
    size: bytes.length,
    engines: [`V8 ${process.versions.v8}`, 'polywasm'],
    seed,
    games: 0,
    plies: 0,
    checks: [],
    vectors: [],
  };
  const findings = new Findings();
  const engines = await findings.run('profile', () => openEngines(bytes, findings, timeoutMs));
  if (engines) await exercise(engines, findings, report, options).finally(() => engines.close());
  const checks = findings.list();
  return { ...report, status: worstOf(checks.map(({ outcome }) => outcome)), checks };
}
