// Asks which of several moves with the same squares is meant: mostly, which piece a promotion is to give.

import { printable } from '../../../../shared/printable.js';
import { pieceImage } from '../../board/browser/pieces.js';
import type { Choice } from '../../board/choices.js';
import type { BoardPiece } from '../../board/diagram.js';
import { plainMove } from '../../board/moves.js';
import { element } from '../../browser/dom.js';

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

export function usualFirst(choices: readonly Choice[]): Choice[] {
  return choices.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** Lies over `stage`. Gives the move, or nothing after Escape, a click beside the pieces, or `signal`. */
export function askPromotion(
  stage: HTMLElement,
  mover: BoardPiece | undefined,
  choices: readonly Choice[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const focused = document.activeElement as HTMLElement | null;
  const promoted = choices.some(({ piece }) => piece) ? mover : undefined;
  return new Promise((resolve) => {
    const finish = (move?: string): void => {
      if (!sheet.isConnected) return;
      sheet.remove();
      focused?.focus({ preventScroll: true });
      resolve(move);
    };
    const buttons = usualFirst(choices).map(({ move, piece }) => {
      const name = promoted ? printable(piece ?? promoted.name, 24) : plainMove(move);
      const image = promoted && pieceImage({ ...promoted, name, letter: name.charAt(0).toUpperCase() });
      const button = element('button', '', ...(image ? [element('span', '', image)] : []), name);
      button.value = move;
      return button;
    });
    const sheet = element('div', 'promotion', element('div', '', ...buttons));
    sheet.setAttribute('role', 'dialog');
    sheet.setAttribute('aria-label', promoted ? 'Promote to' : 'Which move?');
    sheet.addEventListener('click', ({ target }) => finish((target as Element).closest('button')?.value));
    sheet.addEventListener('keydown', (event) => {
      if (event.key === 'Escape') finish();
      if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
      event.preventDefault();
      buttons[
        buttons.indexOf(event.target as HTMLButtonElement) + (event.key === 'ArrowLeft' ? -1 : 1)
      ]?.focus();
    });
    signal.addEventListener('abort', () => finish());
    stage.append(sheet);
    buttons[0]?.focus({ preventScroll: true });
  });
}
