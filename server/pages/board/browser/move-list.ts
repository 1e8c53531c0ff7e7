// The moves in two columns, one for each player.

import { element } from '../../browser/dom.js';
import type { Scene } from '../timeline.js';

export class MoveList {
  readonly element: HTMLElement = element('ol', 'move-list');
  private buttons: HTMLElement[] = [];

  /** `onChoose` gets the number of a frame. */
  constructor(private readonly onChoose: (index: number) => void) {
    this.element.setAttribute('aria-label', 'Moves');
  }

  fill(frames: readonly Scene[]): void {
    const rows = new Map<number, HTMLElement>();
    this.buttons = frames.flatMap(({ move }, index) => {
      if (!move) return [];
      const offer = move.draw ? [element('span', 'offer', '½?')] : [];
      const button = element('button', move.seat, element('span', '', move.short), ...offer);
      button.title = `${move.words}${move.draw ? ', offering a draw' : ''}`;
      button.setAttribute('aria-label', button.title);
      // The arrow keys and the slider reach every move, and hundreds of stops would trap the Tab key.
      button.tabIndex = -1;
      button.addEventListener('click', () => this.onChoose(index));
      const row = rows.get(move.step) ?? element('li', '', element('span', 'step', String(move.step)));
      rows.set(move.step, row);
      return [row.appendChild(button)];
    });
    this.element.replaceChildren(...rows.values());
  }

  mark(index: number): void {
    const [list, current] = [this.element, this.buttons[index - 1]];
    list.querySelector('[aria-current]')?.removeAttribute('aria-current');
    current?.setAttribute('aria-current', 'true');
    // `scrollIntoView` would move the page too, and on a phone take the board out of sight.
    list.scrollTop = current ? current.offsetTop - (list.clientHeight - current.offsetHeight) / 2 : 0;
  }
}
