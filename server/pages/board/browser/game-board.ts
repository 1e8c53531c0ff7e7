// A board between its players, with the list of moves and the means to step through them.

import type { GameView } from '../../../../client/game/api.js';
import type { Seat, Verdict } from '../../../../shared/module/abi.js';
import { type BySeat, otherSeat, SEATS } from '../../../../shared/session/tags.js';
import { element, setText } from '../../browser/dom.js';
import type { Scene } from '../timeline.js';
import { MoveList } from './move-list.js';
import { icon } from './pieces.js';
import { PlayerBar, type PlayerLabel } from './player-bar.js';
import { SquaresView } from './squares.js';

const TICK_MS = 250;
const LOW_SECONDS = 20;

export type BoardView = Pick<GameView, 'status' | 'verdict' | 'turn' | 'deadline' | 'allowances'>;

export interface BoardState {
  /** At least the start. */
  frames: readonly Scene[];
  /** How the game stands at the last frame. Without it, that frame is shown like any other. */
  view?: BoardView;
  /** The relay's time in Unix seconds. Without it, no clock runs. */
  now?: () => number;
}

export interface BoardOptions {
  players: BySeat<PlayerLabel>;
  /** Above the moves, and on a phone above the board. */
  lead: HTMLElement;
  bottom?: Seat;
  /** Called after each drawing. `isChosen` if the reader went there. */
  onShown?(index: number, isChosen: boolean): void;
}

export function captionOf({ step, seat, words, draw }: NonNullable<Scene['move']>): string {
  return `${step}${seat === 'first' ? '.' : '…'} ${words}${draw ? ', offering a draw' : ''}`;
}

function flaggedIn(verdict: Verdict | null | undefined): Seat | undefined {
  return SEATS.find((seat) => verdict?.status === 'timeout' && verdict.result[seat] < 50);
}

export class GameBoard {
  readonly element: HTMLElement;
  readonly view: SquaresView = new SquaresView();
  readonly bars: BySeat<PlayerBar>;
  /** Holds the board, and whatever is to lie over it. */
  readonly stage: HTMLElement = element('div', 'stage', this.view.element);
  private readonly table: HTMLElement = element('div', 'board-table');
  private readonly list: MoveList = new MoveList((index) => this.go(index));
  private readonly slider: HTMLInputElement = element('input', '');
  private readonly caption: HTMLElement = element('p', 'caption');
  private readonly closing: AbortController = new AbortController();
  private state: BoardState = { frames: [] };
  private index: number = 0;
  private bottom: Seat;

  constructor(private readonly options: BoardOptions) {
    const { players, lead, bottom = 'first' } = options;
    this.bottom = bottom;
    this.bars = {
      first: new PlayerBar('first', players.first),
      second: new PlayerBar('second', players.second),
    };
    lead.classList.add('board-lead');
    const panel = element('div', 'board-panel', this.list.element, this.caption, this.controls());
    this.element = element('div', 'game-board', lead, this.table, panel);
    this.seatPlayers();
  }

  /** Whether the last position is the one in sight. */
  get isAtEnd(): boolean {
    return this.index >= this.state.frames.length - 1;
  }

  /** A reader who is at the last move follows the game, and one who has stepped back stays there. */
  show(state: BoardState, slides: boolean = true): void {
    const { frames } = this.state;
    const last = state.frames.length - 1;
    const index = this.isAtEnd ? last : Math.min(this.index, last);
    if (state.frames.at(-1) !== frames.at(-1)) this.list.fill(state.frames);
    this.state = state;
    this.slider.max = String(last);
    this.draw(index, false, slides);
  }

  go(index: number): void {
    this.draw(Math.max(0, Math.min(index, this.state.frames.length - 1)), true, true);
  }

  close(): void {
    this.closing.abort();
  }

  private controls(): HTMLElement {
    const actions: [label: string, key: string, d: string, act: () => void][] = [
      ['Turn the board', 'f', 'M8 20V5M4 9l4-4 4 4M16 4v15M12 15l4 4 4-4', () => this.turn()],
      ['Start', 'Home', 'M7 6v12M17 6l-6 6 6 6', () => this.go(0)],
      ['Previous move', 'ArrowLeft', 'M15 6l-6 6 6 6', () => this.go(this.index - 1)],
      ['Next move', 'ArrowRight', 'M9 6l6 6-6 6', () => this.go(this.index + 1)],
      ['Last move', 'End', 'M17 6v12M7 6l6 6-6 6', () => this.go(Number.POSITIVE_INFINITY)],
    ];
    const buttons = actions.map(([label, key, d, act]) => {
      const button = element('button', '', icon(d));
      button.title = `${label} (${key.replace('Arrow', '')})`;
      button.setAttribute('aria-label', label);
      button.setAttribute('aria-keyshortcuts', key);
      button.addEventListener('click', act);
      return button;
    });
    const onKey = (event: KeyboardEvent): void => {
      const isTaken = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey;
      const act = actions.find(([, key]) => key === event.key)?.[3];
      if (!act || isTaken || (event.target as Element).matches('input, select, textarea')) return;
      event.preventDefault();
      act();
    };
    const { signal } = this.closing;
    document.addEventListener('keydown', onKey, { signal });
    const ticker = setInterval(() => this.state.now && this.drawClocks(), TICK_MS);
    signal.addEventListener('abort', () => clearInterval(ticker));
    this.slider.type = 'range';
    this.slider.setAttribute('aria-label', 'Move');
    this.slider.addEventListener('input', () => this.go(this.slider.valueAsNumber));
    this.caption.setAttribute('aria-live', 'polite');
    return element('div', 'stepper', this.slider, ...buttons);
  }

  private seatPlayers(): void {
    const { bars, bottom } = this;
    this.table.replaceChildren(bars[otherSeat(bottom)].element, this.stage, bars[bottom].element);
  }

  private turn(): void {
    this.bottom = otherSeat(this.bottom);
    this.seatPlayers();
    this.draw(this.index, false, false);
  }

  private draw(index: number, isChosen: boolean, slides: boolean): void {
    const frame = this.state.frames[index];
    if (!frame) return;
    const { move, diagram } = frame;
    const isNext = index === this.index + 1;
    this.index = index;
    this.view.draw(frame, this.bottom);
    if (slides && isNext && move?.squares) this.view.slide(move.squares);
    for (const seat of SEATS) {
      this.bars[seat].showHand(diagram?.hands[seat] ?? []);
      this.bars[seat].showScore(this.isAtEnd ? this.state.view?.verdict?.result[seat] : undefined);
    }
    const words = move ? captionOf(move) : 'Starting position';
    setText(this.caption, words);
    this.slider.value = String(index);
    this.slider.setAttribute('aria-valuetext', words);
    this.list.mark(index);
    this.drawClocks();
    this.options.onShown?.(index, isChosen);
  }

  private drawClocks(): void {
    const { frames, now } = this.state;
    const frame = frames[this.index] as Scene;
    const view = this.isAtEnd ? this.state.view : undefined;
    // A flag that has fallen on an offer of a draw gives no verdict yet.
    const isUndecided = view?.status === 'over' && !view.verdict && frame.move?.draw;
    const flagged = isUndecided && frame.move ? otherSeat(frame.move.seat) : flaggedIn(view?.verdict);
    for (const seat of SEATS) {
      const allowance = (view?.allowances ?? frame.allowances)?.[seat];
      const left = now && view?.turn === seat && view.deadline !== null ? view.deadline - now() : undefined;
      const seconds = seat === flagged ? 0 : allowance && Math.min(allowance, left ?? allowance);
      // With ten seconds for each move, a full clock is not low.
      const lowAt = Math.min(LOW_SECONDS, (frames[0]?.allowances?.[seat] ?? Infinity) / 3);
      this.bars[seat].showClock(seconds, left !== undefined, seconds !== undefined && seconds < lowAt);
    }
  }
}
