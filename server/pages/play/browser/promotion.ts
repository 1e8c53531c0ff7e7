// Asks which piece a promotion is to give.

import { printable } from '../../../../shared/printable.js';
import { pieceImage } from '../../board/browser/pieces.js';
import type { BoardPiece } from '../../board/diagram.js';
import { element } from '../../browser/dom.js';
import type { Choice } from './move-input.js';

/** What is most often wanted comes first, where Enter takes it. */
const USUAL_ORDER: readonly (string | undefined)[] = [
  'queen',
  'empress',
  'rook',
  'chariot',
  'bishop',
  'bear',
];

function rankOf({ piece }: Choice): number {
  return USUAL_ORDER.includes(piece) ? USUAL_ORDER.indexOf(piece) : USUAL_ORDER.length;
}

/** Lies over `stage`. Gives the move, or nothing if the player presses Escape or clicks beside the pieces. */
export function askPromotion(
  stage: HTMLElement,
  mover: BoardPiece,
  choices: readonly Choice[],
): Promise<string | undefined> {
  const focused = document.activeElement as HTMLElement | null;
  return new Promise((resolve) => {
    const finish = (move?: string): void => {
      sheet.remove();
      focused?.focus({ preventScroll: true });
      resolve(move);
    };
    const buttons = choices
      .toSorted((a, b) => rankOf(a) - rankOf(b))
      .map(({ move, piece }) => {
        const name = printable(piece ?? mover.name, 24);
        const image = pieceImage({ ...mover, name, letter: name.charAt(0).toUpperCase() });
        const button = element('button', '', element('span', '', image), name);
        button.value = move;
        return button;
      });
    const sheet = element('div', 'promotion', element('div', '', ...buttons));
    sheet.setAttribute('role', 'dialog');
    sheet.setAttribute('aria-label', 'Promote to');
    sheet.addEventListener('click', ({ target }) => finish((target as Element).closest('button')?.value));
    sheet.addEventListener('keydown', (event) => {
      if (event.key === 'Escape') finish();
      if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
      event.preventDefault();
      buttons[
        buttons.indexOf(event.target as HTMLButtonElement) + (event.key === 'ArrowLeft' ? -1 : 1)
      ]?.focus();
    });
    stage.append(sheet);
    buttons[0]?.focus({ preventScroll: true });
  });
}
