// A player who takes every challenge, and plays each game as the script says.

import { hash } from 'node:crypto';
import type { Client, Game, GameView } from '../../client/game/api.js';
import type { Signer } from '../../client/network/connection/api.js';
import { Failure } from '../../shared/failure.js';
import type { Seat } from '../../shared/module/abi.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { draftConclusion, draftOpenChallenge, draftPly, turnAfter } from '../../shared/session/drafts.js';
import { type OpenChallenge, readFounding } from '../../shared/session/founding.js';
import { tryReading } from '../../shared/session/sifter.js';
import { NonConforming } from '../../shared/session/tags.js';
import type { Cast } from './cast.js';
import type { OpponentScript } from './script.js';

export type Complain = (summary: string, cause: unknown) => void;

interface Table {
  game: Game;
  seat: Seat;
  isBusy: boolean;
  /** It acts once for each turn and script. */
  done?: { turn: string; script: OpponentScript };
  retryAtMs: number;
  /** A failure that repeats is logged once. */
  failedTurn?: string;
}

/** Each takes two of the connection's subscriptions. */
const MAX_GAMES = 100;
const RETRY_MS = 1000;

/** Depends on no id and no time, so that a test meets the same moves on each run. */
function seededMove({ position, moves, legalMoves }: GameView, seed: number): string {
  const draw = hash('sha256', `${seed} ${moves.length} ${position}`, 'buffer').readUInt32BE();
  return legalMoves[draw % legalMoves.length] ?? '';
}

/** An earlier move, where one will do, so that it has the form of a move. */
function illegalMove({ moves, legalMoves }: GameView): string {
  return moves.findLast(({ move }) => !legalMoves.includes(move))?.move ?? 'an illegal move';
}

export class Opponent {
  private readonly tables: Set<Table> = new Set();

  constructor(
    private readonly client: Client,
    private readonly signer: Signer,
    private readonly cast: Cast,
    private readonly complain: Complain,
  ) {
    // The clock may be set to any year.
    client.watchChallenges(({ event }) => this.accept(event), { since: 0 });
    client.watchGames((game) => this.sitDown(game), { since: 0 });
    if (!cast.matchmaker) return;
    const pairings = { kinds: [Kind.pairing], authors: [cast.matchmaker.pubkey], '#p': [this.pubkey] };
    client.connection.subscribe(pairings, { onEvent: (event) => this.expect(event) });
  }

  get pubkey(): string {
    return this.client.pubkey as string;
  }

  /** Enters the pool on the terms of an entry that waits there. */
  async enterBeside(
    { terms, timeControl, matchmaker, deadline }: OpenChallenge,
    timingRelay: string,
  ): Promise<NostrEvent> {
    const timingKey = await this.client.connection.timingKey();
    return this.client.connection.publish(
      (createdAt) =>
        draftOpenChallenge({
          ...terms,
          timingRelay,
          timingKey,
          timeControl,
          matchmaker,
          createdAt,
          acceptUntil: Math.max(deadline, createdAt + 1),
        }),
      this.signer,
    );
  }

  tick(): void {
    for (const table of this.tables) void this.attend(table);
  }

  private expect(pairing: NostrEvent): void {
    const founding = tryReading(pairing, readFounding);
    if (founding instanceof NonConforming || founding.deadline <= this.client.connection.now()) return;
    void this.accept(pairing);
  }

  private async accept(event: NostrEvent): Promise<void> {
    try {
      if (this.tables.size >= MAX_GAMES)
        throw new Failure('unavailable', `it plays ${MAX_GAMES} games already`);
      this.sitDown(await this.client.accept({ event }));
    } catch (error) {
      this.complain(`the opponent cannot accept ${event.id.slice(0, 8)}`, error);
    }
  }

  private sitDown(game: Game): void {
    if (!game.seat || [...this.tables].some((table) => table.game === game)) return;
    const table = { game, seat: game.seat, isBusy: false, retryAtMs: 0 };
    this.tables.add(table);
    game.watch(() => this.attend(table));
  }

  private async attend(table: Table): Promise<void> {
    const { game } = table;
    const { status, moves } = game.view;
    if (table.isBusy) return;
    if (status === 'concluded') {
      this.tables.delete(table);
      return game.close();
    }
    const [turn, script] = [`${game.id} ${status} ${moves.at(-1)?.id}`, this.cast.script];
    const isDone = table.done?.turn === turn && table.done.script === script;
    const action = isDone || performance.now() < table.retryAtMs ? undefined : this.actionFor(table, script);
    if (!action) return;
    table.isBusy = true;
    try {
      await action();
      table.done = { turn, script };
    } catch (error) {
      table.retryAtMs = performance.now() + RETRY_MS;
      const hasMovedOn = game.view.status !== status || game.view.moves.length !== moves.length;
      if (!hasMovedOn && table.failedTurn !== turn)
        this.complain(`the opponent cannot go on in ${game.id.slice(0, 8)}`, error);
      table.failedTurn = turn;
    }
    table.isBusy = false;
    // The answer may have come before the OK.
    await this.attend(table);
  }

  private actionFor({ game, seat }: Table, script: OpponentScript): (() => Promise<unknown>) | undefined {
    const { seed = 0, moves = [], afterwards = 'play', delaySeconds = 0, draws = 'accept' } = script;
    const { view, event, session } = game;
    const { connection } = this.client;
    const { step } = turnAfter(view.moves.length);
    const began = view.moves.reduce((time, { at }) => Math.max(time, at), session.start);
    const draw = draws === 'offer';
    const send = (move: string): Promise<unknown> =>
      view.legalMoves.includes(move)
        ? game.move(move, { offerDraw: draw })
        : connection.publish(
            (createdAt) => draftPly(event, { seat, step, move, draw, createdAt }),
            this.signer,
          );
    // Nobody wins by a resignation that they publish themselves.
    const lie = (): Promise<unknown> => {
      const first = seat === 'first' ? 100 : 0;
      const verdict = { status: 'resignation', result: { first, second: 100 - first } };
      return connection.publish((createdAt) => draftConclusion(event, { verdict, createdAt }), this.signer);
    };

    if (view.status === 'over') {
      if (afterwards === 'silence') return undefined;
      return afterwards === 'false-conclusion' ? lie : () => game.conclude();
    }
    // A move is stamped a second ahead, so this has its clock charged `delaySeconds`.
    if (!view.isMyTurn || (delaySeconds > 0 && connection.now() + 1 < began + delaySeconds)) return undefined;
    const given = moves[step - 1];
    if (given !== undefined) return () => send(given);
    if (afterwards === 'silence') return undefined;
    if (afterwards === 'illegal-move') return () => send(illegalMove(view));
    if (afterwards === 'false-conclusion') return lie;
    if (afterwards === 'resign') return () => game.resign();
    if (view.drawOfferedBy && draws !== 'decline') return () => game.conclude();
    return () => send(seededMove(view, seed));
  }
}
