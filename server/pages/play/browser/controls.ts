// The box beside the board of a game in play: how it stands, and what the player can do.

import type { GameView } from '../../../../client/game/api.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { otherSeat } from '../../../../shared/session/tags.js';
import { plainMove } from '../../board/moves.js';
import { button, element, setText, withAttributes } from '../../browser/dom.js';
import { sentence, viewTitle } from '../../wording.js';
import { anchor, buttonRow } from './widgets.js';

/** More moves than this, that have no place on the board, go into a menu. */
const MAX_MOVE_BUTTONS = 4;

interface Actions {
  move(move: string): void;
  acceptDraw(): void;
  resign(): void;
  rematch(): void;
  goToEnd(): void;
  cancelPremove(): void;
}

interface PlayStatus {
  view: GameView;
  /** The game's id can change. */
  gamePage: string;
  /** What the page is waiting for, such as `Sending your move…`. */
  waiting: string | undefined;
  problem: string | undefined;
  isAtEnd: boolean;
  hasPremove: boolean;
  isRematchWanted: boolean;
}

export class Controls {
  readonly element: HTMLElement;
  private readonly title: HTMLElement = withAttributes(element('h2', ''), { tabindex: '-1' });
  private readonly remark: HTMLElement = element('p', '');
  /** On a line of its own, so that it hides no question. */
  private readonly problem: HTMLElement = element('p', 'fault');
  private readonly buttons: Record<'offer' | 'accept' | 'rematch' | 'cancel', HTMLButtonElement>;
  private readonly check: HTMLAnchorElement = anchor('Check this game', '', 'button');
  private readonly list: HTMLSelectElement = element('select', '');
  /** Beside the other buttons, since a row that came with each turn would move a phone's board. */
  private readonly few: HTMLElement = element('span', 'few-moves');
  private readonly rows: Record<'playing' | 'behind' | 'resigning' | 'listed' | 'over', HTMLElement>;
  private standing?: PlayStatus;
  private isOffering: boolean = false;
  private isResigning: boolean = false;
  private hasResigned: boolean = false;

  constructor(
    private readonly seat: Seat,
    private readonly actions: Actions,
  ) {
    this.buttons = {
      offer: button('Offer a draw', '', () => this.setOffering(!this.isOffering)),
      accept: button('Accept the draw', 'primary', actions.acceptDraw),
      rematch: button('Rematch', 'primary', actions.rematch),
      cancel: button('Cancel', '', actions.cancelPremove),
    };
    const { offer, accept, rematch, cancel } = this.buttons;
    const ask = (isResigning: boolean, next: HTMLElement): void => {
      this.isResigning = isResigning;
      this.draw();
      next.focus();
    };
    const resign: HTMLElement = button('Resign', '', () => ask(true, playOn));
    const playOn: HTMLElement = button('Play on', '', () => ask(false, resign));
    const giveUp = button('Yes, resign', 'danger', () => {
      this.hasResigned = true;
      ask(false, this.title);
      actions.resign();
    });
    this.list.setAttribute('aria-label', 'Legal moves');
    this.rows = {
      listed: buttonRow(
        this.list,
        button('Play', 'primary', () => actions.move(this.list.value)),
      ),
      // "Play on" comes up where "Resign" was, so a double click gives nothing away.
      playing: buttonRow(resign, offer, accept, cancel, this.few),
      behind: buttonRow(button('Back to the game', 'primary', actions.goToEnd)),
      resigning: buttonRow(playOn, giveUp),
      over: buttonRow(rematch, anchor('New game', '#', 'button'), this.check),
    };
    const status = withAttributes(element('div', '', this.title, this.remark, this.problem), {
      id: 'standing',
      role: 'status',
    });
    this.element = element('div', 'verdict play-controls', status, ...Object.values(this.rows));
    // Until there is a view to show.
    for (const row of Object.values(this.rows)) row.hidden = true;
  }

  /** Whether the move that is now being made offers a draw. */
  takeOffer(): boolean {
    const { isOffering } = this;
    this.setOffering(false);
    return isOffering;
  }

  /** For the moves that cannot be made on the board. */
  listMoves(moves: readonly string[]): void {
    const { value } = this.list;
    const few = moves.length > MAX_MOVE_BUTTONS ? [] : moves;
    this.rows.listed.hidden = moves.length <= MAX_MOVE_BUTTONS;
    // The same buttons stay, and so keep the keyboard's focus.
    if (few.join('\n') !== this.few.dataset.moves) {
      this.few.dataset.moves = few.join('\n');
      this.few.replaceChildren(
        ...few.map((move) => button(plainMove(move), 'primary', () => this.actions.move(move))),
      );
    }
    this.list.replaceChildren(
      ...moves.map((move) => new Option(plainMove(move), move, false, move === value)),
    );
  }

  show(standing: PlayStatus): void {
    this.standing = standing;
    this.draw();
  }

  private setOffering(isOffering: boolean): void {
    this.isOffering = isOffering;
    this.draw();
  }

  private remarkOn({ view, waiting, isAtEnd, hasPremove, isRematchWanted }: PlayStatus): string {
    const { status, drawOfferedBy, conclusions, warnings, verdict } = view;
    const isLiedTo = conclusions.some(
      ({ agrees, overtaken, seat }) => !agrees && !overtaken && seat !== this.seat,
    );
    const isOffered = drawOfferedBy === otherSeat(this.seat);
    if (this.isResigning && status === 'playing') {
      return isOffered
        ? 'A draw is on offer, so by the rules resigning takes that draw.'
        : 'Give up this game?';
    }
    if (waiting) return waiting;
    if (status === 'concluded') {
      if (isRematchWanted) return 'Your opponent asks for a rematch.';
      if (this.hasResigned && verdict?.status === 'agreement')
        return 'Concluded. A draw was on offer, and your resigning took it.';
      return isLiedTo ? 'Concluded. Your opponent has also made a false claim.' : 'Concluded, and on record.';
    }
    if (!isAtEnd) return 'This is an earlier position.';
    if (hasPremove) return 'Your premove is played if it is legal.';
    if (this.isOffering) return 'Your next move will offer a draw.';
    if (drawOfferedBy) return isOffered ? 'You are offered a draw.' : 'You have offered a draw.';
    return isLiedTo
      ? 'Your opponent has claimed a false result. It does not count.'
      : [`You play ${this.seat}.`, ...warnings.map(sentence)].join(' ');
  }

  private draw(): void {
    if (!this.standing) return;
    const { view, waiting, problem, isAtEnd, hasPremove } = this.standing;
    const { seat, rows, buttons, isResigning } = this;
    const focused = this.element.querySelector<HTMLButtonElement>(':focus');
    const isPlaying = view.status === 'playing';
    const score = view.verdict?.result[seat] ?? 0;
    setText(this.title, view.status === 'over' && view.drawOfferedBy ? 'Time is up' : viewTitle(view, seat));
    setText(this.remark, this.remarkOn(this.standing));
    setText(this.problem, problem ?? '');
    this.element.dataset.tone = problem ? 'warn' : score > 50 ? 'good' : 'none';
    rows.playing.hidden = !isPlaying || isResigning || !isAtEnd;
    rows.behind.hidden = !isPlaying || isResigning || isAtEnd;
    rows.resigning.hidden = !isPlaying || !isResigning;
    rows.over.hidden = isPlaying;
    buttons.accept.hidden = view.drawOfferedBy !== otherSeat(seat);
    buttons.offer.hidden = !buttons.accept.hidden;
    buttons.offer.setAttribute('aria-pressed', String(this.isOffering));
    this.check.href = this.standing.gamePage;
    buttons.cancel.hidden = !hasPremove;
    buttons.rematch.disabled = view.status !== 'concluded' || waiting !== undefined;
    if (focused?.disabled || focused?.closest('[hidden]')) this.title.focus({ preventScroll: true });
  }
}
