// What a player can do in a game.

import { Failure } from '../../shared/failure.js';
import type { Seat } from '../../shared/module/abi.js';
import type { EventTemplate, NostrEvent } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';
import { draftConclusion, draftPly, turnAfter } from '../../shared/session/drafts.js';
import type { GameSession } from '../../shared/session/session.js';
import { otherSeat } from '../../shared/session/tags.js';
import type { Game, GameView, Rules, WaitOptions } from './api.js';
import { type Context, demandTimedHere, playerOf } from './context.js';
import type { LiveGame } from './live-game.js';

const RETRY_MS = 1_000;
/** A claim that a move has overtaken is made anew, for the game as it then stands. */
const MAX_CLAIMS = 3;

/** The game is not, or no longer, where the action needs it. */
class OutOfTurn extends Failure {
  constructor(message: string) {
    super('usage', message);
  }
}

/** An opponent can replace a move with one that is stamped earlier, so the count of moves is not enough. */
function isSameTurn(a: GameView, b: GameView): boolean {
  return (
    a.status === b.status &&
    a.moves.length === b.moves.length &&
    a.position === b.position &&
    a.isMyTurn === b.isMyTurn
  );
}

export class PlayedGame implements Game {
  /** One action at a time, so that a double click makes one move. */
  private acting: Promise<unknown> = Promise.resolve();
  private isPlayed: boolean = false;

  constructor(
    private readonly context: Context,
    private readonly live: LiveGame,
  ) {}

  get id(): string {
    return this.live.session.id;
  }

  get event(): NostrEvent {
    return this.live.event;
  }

  get session(): GameSession {
    return this.live.session;
  }

  get rules(): Rules {
    return this.live.rules;
  }

  get seat(): Seat | null {
    return this.live.seat;
  }

  get view(): GameView {
    return this.live.view;
  }

  watch(onView: (view: GameView) => unknown): () => void {
    let told: GameView | undefined;
    const tell = (): void => {
      if (told === this.view) return;
      told = this.view;
      this.context.inBackground(() => onView(this.view));
    };
    tell();
    return this.live.listen(tell);
  }

  secondsLeft(seat: Seat): number | null {
    const { allowances, turn } = this.view;
    if (!allowances) return null;
    const elapsed =
      turn === seat ? Math.max(0, this.context.connection.now() - this.live.assessment.anchor) : 0;
    return Math.max(0, allowances[seat] - elapsed);
  }

  move(move: string, { offerDraw }: { offerDraw?: boolean } = {}): Promise<GameView> {
    const seen = this.view;
    const { length } = seen.moves;
    return this.act(async (seat) => {
      const { view, event } = this;
      const { anchor } = this.live.assessment;
      const draft = (createdAt: number): EventTemplate => {
        if (this.view.status !== 'playing') throw new OutOfTurn('the game is over');
        if (this.live.ended) throw this.live.ended;
        if (!view.isMyTurn || !this.standsAt(seen) || event !== this.event)
          throw new OutOfTurn('it is not your turn');
        if (!view.legalMoves.includes(move)) {
          throw new Failure('usage', `"${printable(String(move), 80)}" is not one of the legal moves`);
        }
        return draftPly(this.event, { seat, step: turnAfter(length).step, move, draw: offerDraw, createdAt });
      };
      const sending = { notBefore: anchor, notAfter: view.deadline ?? undefined, urgency: 'move' } as const;
      return this.live.absorb(
        await this.context.connection.publish(draft, playerOf(this.context).signer, sending),
      );
    });
  }

  conclude(): Promise<GameView> {
    return this.act((seat) => this.publishVerdict(seat, false));
  }

  resign(): Promise<GameView> {
    return this.act((seat) => this.publishVerdict(seat, true));
  }

  async play(choose: (view: GameView) => string | Promise<string>): Promise<GameView> {
    this.ownSeat();
    if (this.isPlayed) throw new Failure('usage', 'this game is being played already');
    this.isPlayed = true;
    try {
      for (;;) {
        const view = await this.live.until(({ status, isMyTurn }) => isMyTurn || status !== 'playing');
        if (view.status === 'playing') await this.takeTurn(view, choose);
        else if (view.status === 'over') await this.insist(view, () => this.conclude());
        else if (await this.staysConcluded()) return this.view;
      }
    } finally {
      this.isPlayed = false;
    }
  }

  rematch(options: WaitOptions = {}): Promise<Game> {
    return this.context.rematch(this, options);
  }

  close(): void {
    this.live.close();
  }

  /** An opponent could undo a move or a claim that was stamped ahead, and win on time against a player who has left. */
  private staysConcluded(): Promise<boolean> {
    return this.live
      .until(({ status }) => status !== 'concluded')
      .then(
        () => false,
        () => true,
      );
  }

  private async takeTurn(
    view: GameView,
    choose: (view: GameView) => string | Promise<string>,
  ): Promise<void> {
    // The game may end while the player thinks.
    const move = await Promise.race([choose(view), this.live.until(() => !this.standsAt(view))]);
    await this.insist(view, () => this.move(move as string));
  }

  private standsAt(view: GameView): boolean {
    return isSameTurn(this.view, view);
  }

  /** Repeats an action until the game has moved on, unless it fails for good. */
  private async insist(view: GameView, action: () => Promise<unknown>): Promise<void> {
    while (this.standsAt(view)) {
      await action().catch((error: unknown) => {
        const isPassing =
          error instanceof OutOfTurn || (error instanceof Failure && error.kind === 'unavailable');
        if (!isPassing) throw error;
      });
      if (!this.standsAt(view)) return;
      if (this.live.ended) throw this.live.ended;
      await this.context.connection.link.waitFor(RETRY_MS);
    }
  }

  private ownSeat(): Seat {
    playerOf(this.context);
    if (!this.seat) throw new Failure('usage', 'you are not a player of this game');
    demandTimedHere(this.context, this.session, this.live.founded.timingKey);
    return this.seat;
  }

  private act(action: (seat: Seat) => Promise<GameView>): Promise<GameView> {
    const done = this.acting.then(() => {
      if (this.live.ended && this.view.status !== 'concluded') throw this.live.ended;
      return action(this.ownSeat());
    });
    this.acting = done.catch(() => {});
    return done;
  }

  /** A false Conclusion stays on record for ever, so the relay's clock and events are read again first. */
  private async publishVerdict(seat: Seat, mayResign: boolean): Promise<GameView> {
    const { context, live } = this;
    const isConcluded = (): boolean => this.view.status === 'concluded';
    const draft = async (createdAt: number): Promise<EventTemplate> => {
      if (isConcluded()) throw new OutOfTurn('the game is concluded');
      if (live.ended) throw live.ended;
      const verdict = await live.maker.verdictAt(seat, createdAt);
      if (verdict?.status === 'timeout' && this.view.turn === otherSeat(seat)) {
        throw new OutOfTurn('the opponent may still move in time; wait until the game is over');
      }
      if (!verdict || (verdict.status === 'resignation' && !mayResign)) {
        throw new OutOfTurn('the game is not over and no draw is offered, so concluding would be resigning');
      }
      return draftConclusion(this.event, { verdict, createdAt });
    };
    for (let claims = 0; !isConcluded(); claims++) {
      if (claims === MAX_CLAIMS) throw new Failure('unavailable', 'each claim was overtaken by a move');
      // Until then, the opponent could put a move without the offer in its place.
      if (this.view.drawOfferedBy === otherSeat(seat)) await live.whenLastMoveStands();
      if (!isConcluded()) await live.reread();
      const sending = { notBefore: live.assessment.anchor, urgency: 'game' } as const;
      const claim = await context.connection
        .publish(draft, playerOf(context).signer, sending)
        .catch((error: unknown) => {
          if (!isConcluded()) throw error;
        });
      if (!claim) break;
      await live.absorb(claim);
      await live.until(() => !live.assessment.holdsClaim);
    }
    return this.view;
  }
}
