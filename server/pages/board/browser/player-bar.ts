// The strip on each side of the board: who plays, what they hold, and their clock.

import type { Seat } from '../../../../shared/module/abi.js';
import { element } from '../../browser/dom.js';
import { clockText, ratingText, SEAT_NAMES } from '../../wording.js';
import type { InHand } from '../diagram.js';
import { pieceImage } from './pieces.js';

export interface PlayerLabel {
  name: string;
  rating?: number;
  /** Shown after the seat, such as the variant and the key. */
  about: readonly string[];
  /** The address of the player's page. A saved file has none. */
  page?: string;
}

export function nameElement({ name, page }: PlayerLabel): HTMLElement {
  return element('bdi', '', page ? Object.assign(element('a', 'person', name), { href: page }) : name);
}

export function ratingMark(rating: number | undefined): (Node | string)[] {
  if (rating === undefined) return [];
  return [' ', Object.assign(element('span', 'badge rating', ratingText(rating)), { title: 'Rating' })];
}

export class PlayerBar {
  readonly element: HTMLElement;
  readonly hand: HTMLElement = element('div', 'hand');
  private readonly clock: HTMLElement = element('div', 'player-clock');
  private readonly score: HTMLElement = element('span', 'score');
  private drawnHand: string = '';

  constructor(
    private readonly seat: Seat,
    label: PlayerLabel,
  ) {
    const who = element(
      'div',
      'who',
      element('strong', '', nameElement(label), ...ratingMark(label.rating), this.score),
      element('span', '', [SEAT_NAMES[seat], ...label.about].join(' · ')),
    );
    this.element = element('div', `player ${seat}`, element('span', 'side'), who, this.hand, this.clock);
    this.clock.setAttribute('role', 'timer');
    this.clock.setAttribute('aria-label', `${SEAT_NAMES[seat]} player’s clock`);
  }

  showHand(hand: readonly InHand[]): void {
    const drawn = JSON.stringify(hand);
    if (drawn === this.drawnHand) return;
    this.drawnHand = drawn;
    const items = hand.map(({ piece, count }) => {
      // Only a piece of the player's own side can come back into play.
      const isOwn = piece.seat === this.seat;
      const item = element('span', isOwn ? 'held' : 'held captured', pieceImage(piece));
      if (count > 1) item.append(element('b', '', String(count)));
      if (isOwn) item.dataset.piece = piece.name;
      item.title = `${count} ${piece.name} ${isOwn ? 'in hand' : 'captured'}`;
      item.setAttribute('role', 'img');
      item.setAttribute('aria-label', item.title);
      return item;
    });
    this.hand.replaceChildren(...items);
  }

  showClock(seconds: number | undefined, isRunning: boolean, isLow: boolean): void {
    this.clock.textContent = seconds === undefined ? '–:––' : clockText(Math.max(Math.ceil(seconds), 0));
    this.clock.classList.toggle('ticking', isRunning);
    this.clock.classList.toggle('low', isLow);
  }

  showScore(score: number | undefined): void {
    this.score.hidden = score === undefined;
    this.score.textContent = score === undefined ? '' : score === 50 ? 'Drew' : score > 50 ? 'Won' : 'Lost';
    this.score.classList.toggle('won', (score ?? 0) > 50);
  }
}
