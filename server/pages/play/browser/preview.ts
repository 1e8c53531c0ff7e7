// A card beside the position that a game would start from.

import type { Rules } from '../../../../client/game/api.js';
import { SquaresView } from '../../board/browser/squares.js';
import { firstFrame } from '../../board/timeline.js';
import { element } from '../../browser/dom.js';
import type { Proposal } from '../proposal.js';

export class Preview {
  readonly element: HTMLElement;
  private readonly view: SquaresView = new SquaresView();

  constructor(card: HTMLElement) {
    card.classList.add('card', 'board-lead');
    this.element = element('div', 'game-board lobby', card, element('div', 'board-table', this.view.element));
  }

  draw({ description }: Rules, { variants, seat }: Proposal): void {
    const position =
      description.positions[`${variants.first}/${variants.second}`] ?? 'These two do not meet.';
    this.view.draw(firstFrame({ position, variants, start: 0 }, description), seat);
  }
}
