// The board itself: draws one frame, as squares or else as text.

import type { Seat } from '../../../../shared/module/abi.js';
import { printable } from '../../../../shared/printable.js';
import { element } from '../../browser/dom.js';
import { type Diagram, squareName } from '../diagram.js';
import type { Squares } from '../moves.js';
import type { Scene } from '../timeline.js';
import { pieceImage } from './pieces.js';

const SLIDE_MS = 160;

export class SquaresView {
  readonly element: HTMLElement = element('div', 'board');
  /** By name, row by row as they are seen. They outlive a move, so that one can keep the keyboard's focus. */
  readonly squares: Map<string, HTMLElement> = new Map();
  private layout: string = '';

  draw({ diagram, position, move }: Scene, bottom: Seat): void {
    const layout = diagram ? `${diagram.kind} ${diagram.files} ${diagram.ranks} ${bottom}` : 'text';
    if (layout !== this.layout) this.layOut(diagram, bottom);
    this.layout = layout;
    if (!diagram) {
      const lines = position.split('\n').map((line) => printable(line, position.length));
      this.element.replaceChildren(element('pre', '', lines.join('\n')));
    }
    for (const [name, square] of this.squares) {
      const piece = diagram?.pieces.get(name);
      const label = piece ? `${name}, ${piece.seat} player’s ${piece.name}` : name;
      square.classList.toggle('last', name === move?.squares?.from || name === move?.squares?.to);
      square.classList.toggle('checked', piece?.isInCheck === true);
      if (square.title === label && square.dataset.style === (piece?.style ?? '')) continue;
      square.dataset.style = piece?.style ?? '';
      square.title = label;
      square.setAttribute('aria-label', label);
      square.replaceChildren(...(piece ? [pieceImage(piece)] : []));
    }
  }

  /** Shows the piece that now stands on `to` on its way there. */
  slide({ from = '', to }: Squares): void {
    const [start, end] = [this.squares.get(from), this.squares.get(to)];
    if (!start || !end || matchMedia('(prefers-reduced-motion: reduce)').matches) return;
    const translate = `${start.offsetLeft - end.offsetLeft}px ${start.offsetTop - end.offsetTop}px`;
    const steps = { translate: [translate, '0 0'], zIndex: [3, 3] };
    end.firstElementChild?.animate(steps, { duration: SLIDE_MS, easing: 'ease-out' });
  }

  private layOut(diagram: Diagram | undefined, bottom: Seat): void {
    const board = this.element;
    this.squares.clear();
    board.className = `board ${diagram?.kind ?? 'text'}-board ${bottom}-below`;
    board.setAttribute('role', diagram ? 'grid' : 'group');
    board.setAttribute('aria-label', 'Board');
    board.replaceChildren();
    if (!diagram) return;
    const { files, ranks, kind } = diagram;
    board.style.setProperty('--files', String(files));
    board.style.setProperty('--ranks', String(ranks));
    const isTurned = bottom === 'second' && kind === 'feen';
    for (let line = 0; line < ranks; line++) {
      const row = board.appendChild(element('div', ''));
      row.setAttribute('role', 'row');
      for (let column = 0; column < files; column++) {
        const [file, rank] = isTurned ? [files - 1 - column, line] : [column, ranks - 1 - line];
        const name = squareName(file, rank);
        const square = row.appendChild(element('div', (file + rank) % 2 === 0 ? 'square dark' : 'square'));
        square.setAttribute('role', 'gridcell');
        square.dataset.square = name;
        if (column === 0) square.dataset.rank = name.slice(1);
        if (line === ranks - 1) square.dataset.file = name.charAt(0);
        this.squares.set(name, square);
      }
    }
  }
}
