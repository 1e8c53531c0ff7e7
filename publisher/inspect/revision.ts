// What a revision of a module changes: in what it says of itself, and in how it judges the games that were played.

import { isDeepStrictEqual } from 'node:util';
import { MAX_KERNEL_TIME } from '../../shared/module/abi.js';
import { ModuleError } from '../../shared/module/errors.js';
import type { Host } from '../../shared/module/host.js';
import { isRecord } from '../../shared/nostr/event.js';
import { SEATS } from '../../shared/session/tags.js';
import type { TrialGame } from './games.js';
import { middleOf, recordOf, TOO_LONG, timeAfter } from './sessions.js';

/** A side is left out where that module has no such member. */
export interface Change {
  path: string;
  old?: unknown;
  new?: unknown;
}

export interface Disagreement {
  pairing: string;
  /** From the initial position to where the two part. */
  moves: string[];
  op: string;
  /** Those parts of the two responses that differ. */
  changes: Change[];
}

/** Deeper members are compared as one value. */
const MAX_DEPTH = 16;

export function changesBetween(old: unknown, next: unknown, path: readonly string[] = []): Change[] {
  if (!isRecord(old) || !isRecord(next) || path.length >= MAX_DEPTH) {
    return isDeepStrictEqual(old, next) ? [] : [{ path: path.join('.'), old, new: next }];
  }
  const [before, after] = [new Map(Object.entries(old)), new Map(Object.entries(next))];
  const names = [...new Set([...before.keys(), ...after.keys()])].sort();
  return names.flatMap((name) => changesBetween(before.get(name), after.get(name), [...path, name]));
}

type Question = (host: Host) => Promise<object>;

/** An error is an answer, but its wording is no rule. */
async function answerOf(host: Host, question: Question): Promise<object> {
  try {
    return await question(host);
  } catch (error) {
    if (error instanceof ModuleError) return { error: error.code };
    throw error;
  }
}

export interface Versions {
  old: Host;
  new: Host;
}

async function compare(
  hosts: Versions,
  game: TrialGame,
  plies: number,
  op: string,
  question: Question,
): Promise<Disagreement | undefined> {
  const [old, next] = await Promise.all([answerOf(hosts.old, question), answerOf(hosts.new, question)]);
  if (isDeepStrictEqual(old, next)) return undefined;
  if ('moves' in old && 'moves' in next) {
    const [before, after] = [old.moves, next.moves] as [string[], string[]];
    const lacking = (moves: string[], others: Set<string>): string[] =>
      moves.filter((move) => !others.has(move));
    [old.moves, next.moves] = [lacking(before, new Set(after)), lacking(after, new Set(before))];
  }
  return { pairing: game.pairing, moves: game.moves.slice(0, plies), op, changes: changesBetween(old, next) };
}

async function lengthUnder(host: Host, game: TrialGame): Promise<number> {
  const state = await answerOf(host, () => host.naturalState({ ...recordOf(game), cutoff: MAX_KERNEL_TIME }));
  return 'chain' in state ? (state.chain as unknown[]).length : 0;
}

/** The first place in a game where the two answer differently. Throws `NoAnswer`. */
export async function disagreementIn(game: TrialGame, hosts: Versions): Promise<Disagreement | undefined> {
  const common = Math.min(await lengthUnder(hosts.old, game), await lengthUnder(hosts.new, game));
  for (const [plies, move] of game.moves.slice(0, common + 1).entries()) {
    const position = game.positions[plies] as string;
    const found =
      (await compare(hosts, game, plies, 'legal_moves', (host) => host.legalMoves({ position }))) ??
      (await compare(hosts, game, plies + 1, 'apply', (host) => host.apply({ position, move })));
    if (found) return found;
  }
  const middle = middleOf(common);
  for (const plies of [middle, common, Math.min(common + 1, game.moves.length)]) {
    const request = { ...recordOf(game, plies), cutoff: timeAfter(plies) };
    const whole: Question = (host) => host.naturalState(request);
    // Where only one has ended the game, that says more than all the members that then differ.
    const ending: Question = async (host) => {
      const { end } = await host.naturalState(request);
      return { status: 'terminal' in end ? end.terminal.verdict.status : 'ongoing' };
    };
    const found =
      (await compare(hosts, game, plies, 'natural_state', ending)) ??
      (await compare(hosts, game, plies, 'natural_state', whole));
    if (found) return found;
  }
  // A game that a player ends: at once, after the time has run out, and after an offer of a draw.
  for (const [wait, draw] of [
    [1, false],
    [TOO_LONG, false],
    [1, true],
  ] as const) {
    const record = recordOf(game, middle);
    const request = {
      ...record,
      plies: record.plies.map((ply) => ({ ...ply, draw })),
      cutoff: timeAfter(middle) + wait,
    };
    for (const invoker of SEATS) {
      const op = `verdict_at, by ${invoker}, ${wait} s later${draw ? ', with a draw on offer' : ''}`;
      const found = await compare(hosts, game, middle, op, (host) => host.verdictAt({ ...request, invoker }));
      if (found) return found;
    }
  }
  return undefined;
}
