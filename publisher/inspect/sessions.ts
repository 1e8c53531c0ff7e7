// Offers a played game to the operations on sessions, and checks them against the game and against each other.

import { isDeepStrictEqual } from 'node:util';
import { sha256Hex } from '../../shared/hex.js';
import type {
  Conclusion,
  NaturalState,
  Ongoing,
  Period,
  PlayerClock,
  Ply,
  Seat,
  SessionRecord,
  Verdict,
} from '../../shared/module/abi.js';
import type { Host } from '../../shared/module/host.js';
import { SEATS } from '../../shared/session/tags.js';
import { demandOfModule, type Findings, show } from './findings.js';
import type { TrialGame } from './games.js';

const START = 1_800_000_000;
/** Longer than all the time on a clock. */
export const TOO_LONG = 1_000_000;
/** No move takes longer than the increment, so no flag falls. Two periods, so that the change is checked. */
const TIME_CONTROL: Period[] = [
  [300, 5, 3],
  [600, 5, null],
];
const FIRST_CLOCK: PlayerClock = { period: 0, plies_in_period: 0, remaining: 300 };
/** A game is also judged half way, but no later than this ply. */
const MAX_MIDDLE = 24;

export const SESSION = sha256Hex('session');
export const PLAYERS = { first: sha256Hex('first'), second: sha256Hex('second') };

const seatAt = (plies: number): Seat => (plies % 2 === 0 ? 'first' : 'second');

/** When so many plies have been made. They take 2 and 3 seconds in turn. */
export const timeAfter = (plies: number): number => START + Math.floor(plies * 2.5);

export function recordOf({ positions, moves }: TrialGame, plies: number = moves.length): SessionRecord {
  const plyOf = (content: string, index: number): Ply => ({
    id: sha256Hex(`ply ${index}`),
    signer: PLAYERS[seatAt(index)],
    session: SESSION,
    step: Math.floor(index / 2) + 1,
    draw: false,
    content,
    created_at: timeAfter(index + 1),
  });
  const position = positions[0] as string;
  return {
    session: {
      id: SESSION,
      ...PLAYERS,
      timestamper: null,
      position,
      start: START,
      time_control: TIME_CONTROL,
    },
    plies: moves.slice(0, plies).map(plyOf),
    attestations: [],
  };
}

export const middleOf = (plies: number): number => Math.min(Math.floor(plies / 2), MAX_MIDDLE);

function demandSame(found: unknown, expected: unknown, what: string, source: string): void {
  demandOfModule(
    isDeepStrictEqual(found, expected),
    () => `${what} gives ${show(found)}, but ${source} ${show(expected)}`,
  );
}

/** A session may end before its positions do, by repetition for one, but never later. */
async function stateAfter(
  host: Host,
  game: TrialGame,
  record: SessionRecord,
  plies: number,
): Promise<NaturalState> {
  const state = await host.naturalState({ ...record, cutoff: timeAfter(plies) });
  const { chain, end } = state;
  const expected = record.plies.slice(0, 'ongoing' in end ? plies : Math.min(chain.length, plies));
  demandSame(
    chain.length,
    expected.length,
    'as the length of its chain, natural_state',
    'the legal plies so far are',
  );
  for (const [index, { id, created_at: at }] of expected.entries()) {
    demandSame(chain[index], { at, id }, `as ply ${index + 1}, natural_state`, 'that was');
  }
  const status = chain.length === game.moves.length ? game.status : 'ongoing';
  if ('ongoing' in end) {
    demandOfModule(status === 'ongoing', () => `natural_state goes on, but apply said ${status}`);
    const { position, half_move, anchor } = end.ongoing;
    const reached = { position: game.positions[plies], half_move: plies + 1, anchor: timeAfter(plies) };
    demandSame({ position, half_move, anchor }, reached, 'natural_state', 'the moves lead to');
  } else {
    const ending = end.terminal.verdict.status;
    demandOfModule(
      ending !== 'timeout',
      () => 'natural_state ends in a timeout, but every move took less than the increment',
    );
    if (status !== 'ongoing') demandSame(ending, status, 'natural_state', 'apply said');
  }
  return state;
}

async function checkStates(
  host: Host,
  game: TrialGame,
  maxStep: number,
): Promise<[NaturalState, NaturalState]> {
  const record = recordOf(game);
  const last = await stateAfter(host, game, record, game.moves.length);
  const isStuck = 'ongoing' in last.end && game.moves.length >= 2 * maxStep;
  demandOfModule(
    !isStuck,
    () => `the game goes on after step ${maxStep}, and clients drop a ply above max_step`,
  );
  const middle = middleOf(last.chain.length);
  const state = await stateAfter(host, game, record, middle);
  const reversed = await host.naturalState({
    ...record,
    plies: record.plies.toReversed(),
    cutoff: timeAfter(middle),
  });
  demandSame(reversed, state, 'with the plies in another order, natural_state', 'before it gave');
  return [state, last];
}

async function checkClocks(host: Host, game: TrialGame, { half_move, clocks }: Ongoing): Promise<void> {
  const plies = half_move - 1;
  const charged = { first: FIRST_CLOCK, second: FIRST_CLOCK };
  for (let index = 0; index < plies; index++) {
    const elapsed = timeAfter(index + 1) - timeAfter(index);
    const answer = await host.clock({ time_control: TIME_CONTROL, clock: charged[seatAt(index)], elapsed });
    demandOfModule(answer.kind === 'continued', () => 'clock flags a move that took less than the increment');
    charged[seatAt(index)] = answer.clock;
  }
  demandSame(clocks, charged, 'natural_state', 'clock leads to');

  const { kind } = await host.clock({
    time_control: TIME_CONTROL,
    clock: charged[seatAt(plies)],
    elapsed: TOO_LONG,
  });
  demandOfModule(kind === 'flagged', () => 'clock does not flag a move that took more than all the time');
  const record = recordOf(game, plies + 1);
  const late = record.plies[plies];
  if (!late) return;
  late.created_at = timeAfter(plies) + TOO_LONG;
  const { chain, end } = await host.naturalState({ ...record, cutoff: late.created_at });
  demandOfModule(
    'terminal' in end || chain.length === plies,
    () => 'natural_state goes on after a move that clock flags',
  );
}

async function checkVerdicts(
  host: Host,
  game: TrialGame,
  { chain, end }: NaturalState,
  seat: Seat,
): Promise<void> {
  const record = recordOf(game, chain.length);
  const cutoff = timeAfter(chain.length) + 1;
  const answer = await host.verdictAt({ ...record, invoker: seat, cutoff });
  demandOfModule('verdict' in answer, () => `verdict_at gives ${show(answer)} to a player, after the start`);
  const { verdict } = answer;
  if ('terminal' in end) demandSame(verdict, end.terminal.verdict, 'verdict_at', 'natural_state ended in');

  const conclusionOf = (claim: Verdict, created_at: number): Conclusion => {
    const id = sha256Hex(`conclusion ${created_at} ${claim.result.first}`);
    return { id, signer: PLAYERS[seat], session: SESSION, ...claim, created_at };
  };
  const first = verdict.result.first === 100 ? 0 : 100;
  const claimed = { status: verdict.status, result: { first, second: 100 - first } };
  const [truth, lie] = [conclusionOf(verdict, cutoff), conclusionOf(claimed, cutoff)];
  const source = 'by verdict_at it must give';
  demandSame(await host.check({ ...record, conclusion: truth }), { conforming: verdict }, 'check', source);
  const wrong = { claimed, expected: verdict };
  demandSame(await host.check({ ...record, conclusion: lie }), { wrong }, 'check', source);
  const conclusions = [conclusionOf(verdict, cutoff + 1), conclusionOf(claimed, cutoff - 1), truth];
  const { canonical } = await host.selectConclusion({ ...record, conclusions });
  demandSame(
    canonical,
    { cutoff, id: truth.id, verdict },
    'select_conclusion',
    'the earliest true conclusion is',
  );
}

export async function checkSession(
  host: Host,
  findings: Findings,
  game: TrialGame,
  maxStep: number,
): Promise<void> {
  const states = await findings.run('sessions', () => checkStates(host, game, maxStep), game.name);
  if (!states) return;
  const [middle, last] = states;
  const { end } = middle;
  if ('ongoing' in end) await findings.run('clocks', () => checkClocks(host, game, end.ongoing), game.name);
  for (const seat of SEATS)
    await findings.run('verdicts', () => checkVerdicts(host, game, middle, seat), game.name);
  await findings.run('verdicts', () => checkVerdicts(host, game, last, seatAt(last.chain.length)), game.name);
}
