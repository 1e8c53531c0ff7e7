// One game in play. All that it knows of the game, and all that it sends, goes through `rulekeep/client`.

import type { Game, GameView } from '../../../../client/game/api.js';
import { Failure } from '../../../../shared/failure.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import type { PlayedMove } from '../../../../shared/session/replay.js';
import type { BySeat } from '../../../../shared/session/tags.js';
import { GameBoard } from '../../board/browser/game-board.js';
import type { PlayerLabel } from '../../board/browser/player-bar.js';
import { takeAwayButtons } from '../../board/browser/take-away.js';
import { type Choice, ChoiceFinder } from '../../board/choices.js';
import type { Squares } from '../../board/moves.js';
import { type Scene, Timeline } from '../../board/timeline.js';
import { element } from '../../browser/dom.js';
import type { PlayerNames } from '../../names.js';
import { durationText, sentence, shortKey } from '../../wording.js';
import { standSeconds } from '../proposal.js';
import { isInSight, isUnasked } from './asking.js';
import { Controls } from './controls.js';
import { MoveInput } from './move-input.js';
import { premoveAmong, premovesOn } from './premoves.js';
import { askPromotion } from './promotion.js';
import type { Stay } from './waiting-rooms.js';
import { anchor } from './widgets.js';

const RETRY_MS = 2000;
/** About a minute in all, under a short clock. */
const REMATCH_RENEWALS = 2;
/** A move is stamped a little ahead, so a clock that is behind by less is in order. */
const SET_BACK_SECONDS = 5;

const WAITS = {
  move: 'Sending your move…',
  draw: 'Accepting the draw…',
  resign: 'Resigning…',
  conclude: 'Concluding…',
  rematch: 'Asking for a rematch…',
} as const;
type Deed = keyof typeof WAITS;

class PlayTable {
  readonly board: GameBoard;
  private readonly controls: Controls;
  private readonly input: MoveInput;
  private readonly timeline: Timeline;
  private readonly finder: ChoiceFinder;
  /** Where the legal moves are made, in the last position in which it was the player's turn. */
  private found?: { position: string; choices: Choice[] };
  /** Below the board, which more buttons above would push off a phone. */
  private readonly saving: HTMLElement = element('div', 'row saving');
  private frames: readonly Scene[] = [];
  /** Drawing takes the module, and the words must not run ahead of the board. */
  private drawn?: GameView;
  private drawing: Promise<void> = Promise.resolve();
  /** The player's move, drawn before the relay has it. */
  private sent?: { move: PlayedMove; after: number; isDragged: boolean };
  /** It stays in the page until the game has `after` moves, so the opponent cannot see it. */
  private premove?: { squares: Squares; after: number };
  /** Ends the question of a promotion. */
  private choosing?: AbortController;
  /** The client does one after the other. */
  private readonly deeds: Set<Deed> = new Set();
  private problem?: string;

  constructor(
    private readonly stay: Stay,
    private readonly game: Game,
    private readonly seat: Seat,
    players: BySeat<PlayerLabel>,
    private readonly names: PlayerNames,
  ) {
    const { visitor, inbox, signal } = stay;
    this.timeline = new Timeline(game.session, game.rules.description);
    const set = { description: game.rules.description, variants: game.session.variants };
    this.finder = new ChoiceFinder(game.rules.host, set, game.session.position);
    this.controls = new Controls(seat, {
      move: (move) => this.move(move, false),
      acceptDraw: () => this.act('draw', () => game.conclude()),
      resign: () => this.act('resign', () => game.resign()),
      rematch: () => this.act('rematch', () => this.rematch()),
      goToEnd: () => this.board.go(Number.POSITIVE_INFINITY),
      cancelPremove: () => this.setPremove(undefined),
    });
    this.board = new GameBoard({
      players,
      lead: this.controls.element,
      bottom: seat,
      onShown: () => this.offerMoves(),
    });
    this.board.element.append(this.saving);
    this.input = new MoveInput(this.board, seat, {
      onChosen: (choices, isDragged) => this.choose(choices, isDragged),
      onPremove: (squares) => this.setPremove(squares),
    });
    inbox.atTable = game;
    const retrying = setInterval(() => this.goOn(), RETRY_MS);
    let seen = game.view;
    const stops = [
      game.watch((view) => {
        if (view.position !== seen.position || view.status !== seen.status) {
          this.problem = undefined;
          this.choosing?.abort();
        }
        seen = view;
        this.goOn();
        this.redraw();
      }),
      visitor.client.connection.watchOnline((isOnline) => isOnline && this.lookForGame()),
      () => clearInterval(retrying),
      () => this.board.close(),
      () => Object.assign(inbox, { atTable: undefined }),
    ];
    for (const stop of stops) signal.addEventListener('abort', stop);
    // The board shows a move that only this page has so far.
    addEventListener('beforeunload', (event) => this.sent && event.preventDefault(), { signal });
    inbox.watch(() => this.showStatus(), signal);
  }

  private get gamePage(): string {
    return `${this.stay.visitor.data.base}/games/${this.game.id}`;
  }

  /** To conclude such a game would make a loss of it. */
  private get isMissed(): boolean {
    const { status, verdict } = this.game.view;
    return status === 'over' && isUnasked(this.game) && verdict?.result[this.seat] !== 100;
  }

  /** A store that has gone back cuts the connection, and may take the game or its end with it. */
  private async lookForGame(): Promise<void> {
    const { id, view } = this.game;
    const ids = [id, ...view.conclusions.filter(({ canonical }) => canonical).map((claim) => claim.id)];
    const found = await this.stay.visitor.client.connection.query({ ids }).catch(() => ids);
    if (found.length < ids.length && !this.stay.signal.aborted) this.stay.showAgain();
  }

  /** Does what needs no word from the player. */
  private goOn(): void {
    const { game, premove, found } = this;
    const { status, isMyTurn, moves, position } = game.view;
    if (status !== 'playing') this.premove = undefined;
    if (this.deeds.size > 0) return;
    if (status === 'over' && !this.isMissed) void this.act('conclude', () => game.conclude());
    if (!premove || !isMyTurn || found?.position !== position) return;
    const move = premove.after === moves.length ? premoveAmong(found.choices, premove.squares) : undefined;
    this.premove = undefined;
    if (move !== undefined) this.move(move, false);
  }

  /** What goes wrong is said, and the player can try again. */
  private async act(deed: Deed, action: () => Promise<unknown>): Promise<void> {
    if (this.deeds.has(deed)) return;
    this.deeds.add(deed);
    this.problem = undefined;
    this.redraw();
    await action().catch((error: unknown) => {
      this.problem = this.stay.visitor.explain(error);
    });
    this.deeds.delete(deed);
    if (deed === 'move') {
      this.sent = undefined;
      this.goOn();
    }
    this.redraw();
  }

  private async rematch(renewals: number = REMATCH_RENEWALS): Promise<void> {
    const { signal } = this.stay;
    try {
      const next = await this.game.rematch({ signal, lapseSeconds: standSeconds(this.game.session) });
      if (!signal.aborted) this.stay.enter(next);
    } catch (error) {
      const mayRenew = error instanceof Failure && error.kind === 'unavailable' && isInSight();
      if (!mayRenew || renewals === 0 || signal.aborted) throw error;
      await this.rematch(renewals - 1);
    }
  }

  private async choose(choices: readonly Choice[], isDragged: boolean): Promise<void> {
    const [first] = choices as [Choice];
    const mover = this.frames.at(-1)?.diagram?.pieces.get(first.from ?? '');
    this.choosing?.abort();
    this.choosing = new AbortController();
    const { signal } = this.choosing;
    const move =
      choices.length > 1 ? await askPromotion(this.board.stage, mover, choices, signal) : first.move;
    if (move !== undefined) this.move(move, isDragged);
  }

  private setPremove(squares: Squares | undefined): void {
    if (!squares && !this.premove) return;
    this.premove = squares && { squares, after: this.frames.length };
    // The opponent's move may have come, and not be drawn yet.
    this.goOn();
    this.redraw();
  }

  private move(move: string, isDragged: boolean): void {
    const { isMyTurn, legalMoves, moves } = this.game.view;
    if (this.deeds.size > 0 || !isMyTurn || !legalMoves.includes(move)) return;
    const [after, draw] = [moves.length, this.controls.takeOffer()];
    const at = this.stay.visitor.client.connection.now();
    this.sent = { move: { id: `unsent ${move}`, ...turnAfter(after), move, draw, at }, after, isDragged };
    this.input.offer([]);
    void this.act('move', () => this.game.move(move, { offerDraw: draw }));
  }

  private offerMoves(): void {
    const { status, isMyTurn, legalMoves, moves } = this.game.view;
    const { frames, seat, input } = this;
    const isLive = this.board.isAtEnd && status === 'playing';
    if (!this.board.isAtEnd) this.choosing?.abort();
    const mayMove = isLive && isMyTurn && frames.length === moves.length + 1 && this.deeds.size === 0;
    if (isLive && turnAfter(frames.length - 1).seat !== seat) {
      input.offerPremoves(premovesOn(frames.at(-1)?.diagram, seat), this.premove?.squares);
      this.controls.listMoves([]);
    } else this.controls.listMoves(input.offer(mayMove ? legalMoves : [], this.found?.choices));
    this.showStatus();
  }

  private trouble(): string | undefined {
    const { view, session } = this.game;
    if (view.trouble)
      return sentence(view.trouble) + (view.connection === 'stopped' ? ' Reload the page.' : '');
    if (this.isMissed && view.verdict) return 'You made no move in this game, so it is not rated.';
    // No event may be stamped before the last move.
    const behind = (view.moves.at(-1)?.at ?? session.createdAt) - this.stay.visitor.client.connection.now();
    if (view.status === 'concluded' || behind <= SET_BACK_SECONDS) return undefined;
    return `The server’s clock is ${durationText(behind)} behind this game. Nothing can be sent until it has caught up.`;
  }

  private showStatus(): void {
    const view = this.drawn;
    if (!view) return;
    const deed = [...this.deeds].at(-1);
    this.controls.show({
      view,
      gamePage: this.gamePage,
      waiting: deed && WAITS[deed],
      problem: this.trouble() ?? this.problem,
      isAtEnd: this.board.isAtEnd,
      hasPremove: this.premove !== undefined,
      isRematchWanted: this.stay.inbox.wantsRematch(this.game),
    });
  }

  private redraw(): void {
    this.drawing = this.drawing.then(() => this.draw()).catch(reportError);
  }

  private async draw(): Promise<void> {
    if (this.stay.signal.aborted) return;
    const { game, sent } = this;
    const { view } = game;
    const unsent = sent?.after === view.moves.length && view.isMyTurn ? sent : undefined;
    const frames = await this.timeline.framesOf(
      game.rules.host,
      unsent ? [...view.moves, unsent.move] : view.moves,
    );
    const { position, legalMoves } = view;
    if (view.isMyTurn && legalMoves.length > 0 && this.found?.position !== position) {
      this.found = { position, choices: await this.finder.find(position, this.seat, legalMoves) };
      if (this.premove) this.goOn();
    }
    // Only now, since a click while the moves were tried was made on the earlier board.
    this.frames = frames;
    this.drawn = view;
    const now = (): number => this.stay.visitor.client.connection.now();
    this.board.show({ frames: this.frames, view: unsent ? undefined : view, now }, !unsent?.isDragged);
    this.saving.replaceChildren(...(view.status === 'concluded' ? this.files(view) : []));
  }

  private files({ moves, verdict }: GameView): HTMLElement[] {
    const { game, names, frames } = this;
    const file = anchor('Save with proof', `${this.gamePage}/game.html`, 'button');
    file.download = 'game.html';
    return [file, ...takeAwayButtons({ session: game.session, names, moves, frames, verdict })];
  }
}

export async function tableScreen(stay: Stay, id: string): Promise<HTMLElement | undefined> {
  const { visitor, inbox, signal } = stay;
  const game = await visitor.client.openGame(id);
  const { seat, session } = game;
  if (!seat) {
    game.close();
    return void location.replace(`${visitor.data.base}/games/${id}`);
  }
  const names: Record<string, string> = {};
  const labelOf = async (one: Seat): Promise<PlayerLabel> => {
    const pubkey = session.players[one];
    const rating = visitor.ratingOf(pubkey, session.rules);
    names[pubkey] = await visitor.nameOf(pubkey);
    const name = names[pubkey] || (one === seat ? 'You' : 'Opponent');
    return {
      name,
      rating: await rating,
      about: [session.variants[one], shortKey(pubkey)],
      page: visitor.pageOf(pubkey),
    };
  };
  const [first, second] = await Promise.all([labelOf('first'), labelOf('second')]);
  if (signal.aborted) return undefined;
  const table = new PlayTable(stay, game, seat, { first, second }, names);
  inbox.add(game);
  return table.board.element;
}
