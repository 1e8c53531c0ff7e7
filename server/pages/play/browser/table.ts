// One game in play. All that it knows of the game, and all that it sends, goes through `rulekeep/client`.

import type { Client, Game } from '../../../../client/game/api.js';
import { messageOf } from '../../../../shared/failure.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import type { PlayedMove } from '../../../../shared/session/replay.js';
import { GameBoard } from '../../board/browser/game-board.js';
import type { PlayerLabel } from '../../board/browser/player-bar.js';
import { type Scene, Timeline } from '../../board/timeline.js';
import { sentence } from '../../wording.js';
import { Controls } from './controls.js';
import { type Choice, MoveInput } from './move-input.js';
import { askPromotion } from './promotion.js';

const RETRY_MS = 2000;

export interface Exits {
  onRematch(next: Game): void;
  /** The relay no longer has the game. */
  onLost(): void;
}

export class PlayTable {
  readonly board: GameBoard;
  private readonly controls: Controls;
  private readonly input: MoveInput;
  private readonly timeline: Timeline;
  private readonly closing: AbortController = new AbortController();
  private frames: readonly Scene[] = [];
  private drawing: Promise<void> = Promise.resolve();
  /** The player's move, drawn before the relay has it. */
  private sent?: { move: PlayedMove; after: number; isDragged: boolean };
  private waiting?: string;
  private problem?: string;

  constructor(
    private readonly client: Client,
    private readonly game: Game,
    seat: Seat,
    private readonly exits: Exits,
  ) {
    const { signal } = this.closing;
    this.timeline = new Timeline(game.session, game.rules.description);
    this.controls = new Controls(seat, `/games/${game.id}`, {
      move: (move) => this.move(move, false),
      acceptDraw: () => this.act('Accepting the draw…', () => game.conclude()),
      resign: () => this.act('Resigning…', () => game.resign()),
      rematch: () =>
        this.act('Asking for a rematch…', async () => exits.onRematch(await game.rematch({ signal }))),
    });
    const player = (one: Seat): PlayerLabel => ({
      name: one === seat ? 'You' : 'Opponent',
      about: [game.session.variants[one]],
    });
    this.board = new GameBoard({
      players: { first: player('first'), second: player('second') },
      lead: this.controls.element,
      bottom: seat,
      onShown: () => this.offerMoves(),
    });
    this.input = new MoveInput(this.board, seat, (choices, isDragged) => this.choose(choices, isDragged));
    const retrying = setInterval(() => this.concludeIfOver(), RETRY_MS);
    const stops = [
      game.watch(() => {
        this.problem = undefined;
        this.redraw();
        this.concludeIfOver();
      }),
      client.connection.watchOnline((isOnline) => {
        if (isOnline) void this.lookForGame();
      }),
      () => clearInterval(retrying),
      () => this.board.close(),
    ];
    for (const stop of stops) signal.addEventListener('abort', stop);
  }

  close(): void {
    this.closing.abort();
  }

  /** A reset or a revert cuts the connection, and may take the game with it. */
  private async lookForGame(): Promise<void> {
    const found = await this.client.connection.query({ ids: [this.game.id] }).catch(() => undefined);
    if (found?.length === 0 && !this.closing.signal.aborted) this.exits.onLost();
  }

  private concludeIfOver(): void {
    if (this.game.view.status === 'over') void this.act('Concluding…', () => this.game.conclude());
  }

  /** One action at a time. What goes wrong is said, and the player can try again. */
  private async act(waiting: string, action: () => Promise<unknown>): Promise<void> {
    if (this.waiting) return;
    [this.waiting, this.problem] = [waiting, undefined];
    this.redraw();
    await action().catch((error: unknown) => {
      this.problem = sentence(messageOf(error));
    });
    [this.waiting, this.sent] = [undefined, undefined];
    this.redraw();
  }

  private async choose(choices: readonly Choice[], isDragged: boolean): Promise<void> {
    const [first] = choices as [Choice];
    const mover = this.frames.at(-1)?.diagram?.pieces.get(first.from ?? '');
    const move =
      choices.length > 1 && mover ? await askPromotion(this.board.stage, mover, choices) : first.move;
    if (move !== undefined) this.move(move, isDragged);
  }

  private move(move: string, isDragged: boolean): void {
    if (this.waiting || !this.game.view.legalMoves.includes(move)) return;
    const [after, draw] = [this.game.view.moves.length, this.controls.takeOffer()];
    const at = this.client.connection.now();
    this.sent = { move: { id: `unsent ${move}`, ...turnAfter(after), move, draw, at }, after, isDragged };
    this.input.offer([]);
    void this.act('Sending your move…', () => this.game.move(move, { offerDraw: draw }));
  }

  private offerMoves(): void {
    const { isMyTurn, legalMoves, moves } = this.game.view;
    const isDrawn = this.board.isAtEnd && this.frames.length === moves.length + 1;
    this.controls.listMoves(this.input.offer(isMyTurn && isDrawn && !this.waiting ? legalMoves : []));
  }

  private redraw(): void {
    this.drawing = this.drawing.then(() => this.draw()).catch(reportError);
  }

  private async draw(): Promise<void> {
    if (this.closing.signal.aborted) return;
    const { game, sent, waiting, problem } = this;
    const { view } = game;
    const { connection } = this.client;
    const unsent = sent?.after === view.moves.length && view.isMyTurn ? sent : undefined;
    this.frames = await this.timeline.framesOf(
      game.rules.host,
      unsent ? [...view.moves, unsent.move] : view.moves,
    );
    const now = (): number => connection.now();
    this.board.show({ frames: this.frames, view: unsent ? undefined : view, now }, !unsent?.isDragged);
    this.controls.show({ view, waiting, problem: view.trouble ? sentence(view.trouble) : problem });
  }
}
