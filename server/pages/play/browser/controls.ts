// The box beside the board of a game in play: how it stands, and what the player can do.

import type { GameView } from '../../../../client/game/api.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { otherSeat } from '../../../../shared/session/tags.js';
import { plainMove } from '../../board/moves.js';
import { button, element, setText, withAttributes } from '../../browser/dom.js';
import { sentence, viewTitle } from '../../wording.js';

export interface Actions {
  move(move: string): void;
  acceptDraw(): void;
  resign(): void;
  rematch(): void;
}

export interface PlayStatus {
  view: GameView;
  /** What the page is waiting for, such as `Sending your move…`. */
  waiting: string | undefined;
  problem: string | undefined;
}

function link(label: string, href: string): HTMLElement {
  return Object.assign(element('a', 'button', label), { href });
}

export class Controls {
  readonly element: HTMLElement;
  private readonly title: HTMLElement = element('h2', '');
  private readonly remark: HTMLElement = element('p', '');
  private readonly offer: HTMLButtonElement;
  private readonly accept: HTMLButtonElement;
  private readonly rematch: HTMLButtonElement;
  private readonly list: HTMLSelectElement = element('select', '');
  private readonly rows: Record<'playing' | 'resigning' | 'listed' | 'over', HTMLElement>;
  private standing?: PlayStatus;
  private isOffering: boolean = false;
  private isResigning: boolean = false;

  constructor(
    private readonly seat: Seat,
    gamePage: string,
    actions: Actions,
  ) {
    this.offer = button('Offer a draw', '', () => this.setOffering(!this.isOffering));
    this.accept = button('Accept the draw', 'primary', actions.acceptDraw);
    this.rematch = button('Rematch', 'primary', actions.rematch);
    const ask = (isResigning: boolean, next: HTMLElement): void => {
      this.isResigning = isResigning;
      this.draw();
      next.focus();
    };
    const resign: HTMLElement = button('Resign', '', () => ask(true, playOn));
    const playOn: HTMLElement = button('Play on', '', () => ask(false, resign));
    const row = (...children: HTMLElement[]): HTMLElement => element('div', 'row', ...children);
    this.list.setAttribute('aria-label', 'Legal moves');
    this.rows = {
      listed: row(
        this.list,
        button('Play', 'primary', () => actions.move(this.list.value)),
      ),
      // "Play on" comes up where "Resign" was, so a double click gives nothing away.
      playing: row(resign, this.offer, this.accept),
      resigning: row(playOn, button('Yes, resign', 'danger', actions.resign)),
      over: row(this.rematch, link('New game', '#'), link('Check this game', gamePage)),
    };
    const status = withAttributes(element('div', '', this.title, this.remark), {
      id: 'standing',
      role: 'status',
    });
    this.element = element('div', 'verdict play-controls', status, ...Object.values(this.rows));
    this.listMoves([]);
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
    this.rows.listed.hidden = moves.length === 0;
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

  private remarkOn({ status, drawOfferedBy, conclusions, warnings }: GameView): string {
    const isLiedTo = conclusions.some(
      ({ agrees, overtaken, seat }) => !agrees && !overtaken && seat !== this.seat,
    );
    if (status === 'concluded') {
      return isLiedTo ? 'Concluded. Your opponent has also made a false claim.' : 'Concluded, and on record.';
    }
    if (this.isResigning) return 'Give up this game?';
    if (this.isOffering) return 'Your next move will offer a draw.';
    if (drawOfferedBy)
      return drawOfferedBy === this.seat ? 'You have offered a draw.' : 'You are offered a draw.';
    return isLiedTo
      ? 'Your opponent has claimed a false result. It does not count.'
      : [`You play ${this.seat}.`, ...warnings.map(sentence)].join(' ');
  }

  private draw(): void {
    if (!this.standing) return;
    const { view, waiting, problem } = this.standing;
    const { seat, rows } = this;
    const isPlaying = view.status === 'playing';
    const score = view.verdict?.result[seat] ?? 0;
    setText(this.title, view.status === 'over' && view.drawOfferedBy ? 'Time is up' : viewTitle(view, seat));
    setText(this.remark, problem ?? waiting ?? this.remarkOn(view));
    this.element.dataset.tone = problem ? 'warn' : score > 50 ? 'good' : 'none';
    rows.playing.hidden = !isPlaying || this.isResigning;
    rows.resigning.hidden = !isPlaying || !this.isResigning;
    rows.over.hidden = isPlaying;
    this.accept.hidden = view.drawOfferedBy !== otherSeat(seat);
    this.offer.hidden = !this.accept.hidden;
    this.offer.setAttribute('aria-pressed', String(this.isOffering));
    this.rematch.disabled = view.status !== 'concluded' || waiting !== undefined;
  }
}
