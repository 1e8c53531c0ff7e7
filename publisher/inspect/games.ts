// Plays seeded games through the operations on positions, and checks those against each other.

import { hash } from 'node:crypto';
import { distance } from 'fastest-levenshtein';
import type { Applied } from '../../shared/module/abi.js';
import { ModuleError } from '../../shared/module/errors.js';
import type { Host } from '../../shared/module/host.js';
import { printable } from '../../shared/printable.js';
import { MOVE } from '../../shared/session/session.js';
import { demandOfModule, type Findings, show } from './findings.js';

export const MAX_PLIES = 2000;
/** The most moves that are tried in one position. */
const MAX_TRIED = 128;
/** In one position of so many, every listed move is tried. */
const FULL_TRIAL_EVERY = 32;
/** A circling game opens at random, seeks a round of four plies, and walks it until a position has come so often. */
const CIRCLING = { maxOpening: 12, maxRounds: 6, occurrences: 12 };
const ROUND = 4;
/** The cost of a comparison is the square of this. */
const COMPARED_LENGTH = 1024;

export interface TrialGame {
  pairing: string;
  /** For people. */
  name: string;
  moves: string[];
  /** The initial one, and the one after each move. */
  positions: string[];
  /** What `apply` said after the last move. */
  status: string;
}

export interface GamePlan {
  pairing: string;
  position: string;
  /** From 1. Chance alone seldom repeats a position, so in every second game the players try to. */
  number: number;
  seed: string;
  maxPlies: number;
}

type Tried = Applied & { move: string };

class Table {
  readonly game: TrialGame;
  private readonly seenMoves = new Set<string>();
  private readonly opening: number;
  private draws = 0;

  constructor(
    private readonly host: Host,
    private readonly findings: Findings,
    private readonly plan: GamePlan,
  ) {
    const { pairing, position, number } = plan;
    const name = `game ${number} of ${printable(pairing, 80)}`;
    this.game = { pairing, name, moves: [], positions: [position], status: 'ongoing' };
    this.opening = number % 2 === 0 ? this.below(CIRCLING.maxOpening) : Number.POSITIVE_INFINITY;
  }

  async play(): Promise<void> {
    const { game, findings } = this;
    for (;;) {
      const position = game.positions.at(-1) as string;
      const where = `${game.name}, after ${game.moves.length} plies`;
      await findings.run('status', () => this.checkStatus(position), where);
      if (game.status !== 'ongoing' || game.moves.length >= this.plan.maxPlies) return;
      const occurrences = game.positions.filter((other) => other === position).length;
      if (this.isCircling() && occurrences >= CIRCLING.occurrences) return;
      const next = await findings.run('moves', () => this.move(position), where);
      if (!next) return;
      game.moves.push(next.move);
      game.positions.push(next.position);
      game.status = next.status;
    }
  }

  private below(bound: number): number {
    const { seed, pairing, number } = this.plan;
    return (
      hash('sha256', JSON.stringify([seed, pairing, number, this.draws++]), 'buffer').readUInt32LE() % bound
    );
  }

  private pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  private isCircling(): boolean {
    return this.game.moves.length >= this.opening;
  }

  private async checkStatus(position: string): Promise<void> {
    const { status } = await this.host.classify({ position });
    const source = this.game.moves.length === 0 ? 'an initial position must be' : 'apply said';
    demandOfModule(
      status === this.game.status,
      () => `classify says ${status}, but ${source} ${this.game.status}`,
    );
  }

  private async move(position: string): Promise<Tried> {
    const { moves } = await this.host.legalMoves({ position });
    demandOfModule(moves.length > 0, () => 'the game is ongoing, but legal_moves lists no move');
    for (const [index, move] of moves.entries()) {
      demandOfModule(MOVE.test(move), () => `no ply can hold the move ${show(move)}`);
      const isInOrder = index === 0 || Buffer.from(moves[index - 1] as string).compare(Buffer.from(move)) < 0;
      demandOfModule(isInOrder, () => `legal_moves lists ${show(move)} twice or out of order`);
    }
    await this.checkUnlisted(position, moves);
    const circling = this.isCircling() ? await this.circle(position, moves) : undefined;
    if (circling) return circling;
    if (this.game.moves.length % FULL_TRIAL_EVERY === 0) await this.tryAll(position, moves);
    return this.apply(position, this.pick(moves));
  }

  /** A move that was legal earlier in the game is well formed, so it tests the rules and not the parser. */
  private async checkUnlisted(position: string, moves: readonly string[]): Promise<void> {
    const listed = new Set(moves);
    const unlisted = [...this.seenMoves].filter((move) => !listed.has(move));
    for (const move of moves.slice(0, MAX_TRIED)) this.seenMoves.add(move);
    if (unlisted.length === 0) return;
    const move = this.pick(unlisted);
    try {
      await this.host.apply({ position, move });
    } catch (error) {
      if (error instanceof ModuleError && error.code === 'illegal') return;
      throw error;
    }
    demandOfModule(false, () => `apply takes ${show(move)}, which legal_moves does not list`);
  }

  private async apply(position: string, move: string): Promise<Tried> {
    try {
      return { ...(await this.host.apply({ position, move })), move };
    } catch (error) {
      demandOfModule(
        !(error instanceof ModuleError),
        () => `legal_moves lists ${show(move)}, but for apply ${(error as Error).message}`,
      );
      throw error;
    }
  }

  private async tryAll(position: string, moves: readonly string[]): Promise<Tried[]> {
    const from = this.below(Math.max(moves.length - MAX_TRIED, 0) + 1);
    const tried: Tried[] = [];
    for (const move of moves.slice(from, from + MAX_TRIED)) tried.push(await this.apply(position, move));
    return tried;
  }

  /** Each player makes a move that can be undone, and then the one that leads back nearest to the round's start. */
  private async circle(position: string, moves: readonly string[]): Promise<Tried | undefined> {
    const { positions, moves: played } = this.game;
    const again = played.at(-ROUND) ?? '';
    if (positions.at(-ROUND - 1) === position && moves.includes(again)) return this.apply(position, again);
    const sought = played.length - this.opening;
    if (sought >= CIRCLING.maxRounds * ROUND) return undefined;
    const reversible = (await this.tryAll(position, moves)).filter((next) => !next.irreversible);
    if (reversible.length === 0) return undefined;
    if (sought % ROUND < 2) return this.pick(reversible);
    const start = (positions.at(-1 - (sought % ROUND)) as string).slice(0, COMPARED_LENGTH);
    const distances = reversible.map((next) => distance(start, next.position.slice(0, COMPARED_LENGTH)));
    return reversible[distances.indexOf(Math.min(...distances))];
  }
}

/** Plays until the game ends, `maxPlies` are made or the check of the moves fails. */
export async function playGame(host: Host, findings: Findings, plan: GamePlan): Promise<TrialGame> {
  const table = new Table(host, findings, plan);
  await table.play();
  return table.game;
}
