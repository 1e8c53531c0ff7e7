// Makes the picture of a piece. Its colours are in style/board.css.

import { withAttributes } from '../../browser/dom.js';
import type { BoardPiece } from '../diagram.js';
import { DISC, DRAWINGS, FOOT, MARKS, RING, WEDGE } from './drawings.js';

function shape(tag: string, attributes: Record<string, string>, ...children: (Node | string)[]): SVGElement {
  const made = withAttributes(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes);
  made.append(...children);
  return made;
}

function path(className: string, d: string): SVGElement {
  return shape('path', { class: className, d });
}

function figureOf({ name, letter }: BoardPiece): SVGElement[] {
  const drawing = Object.hasOwn(DRAWINGS, name) ? DRAWINGS[name] : undefined;
  if (!drawing && /^[+-].$/.test(name)) return [shape('text', { class: 'signed', x: '50', y: '66' }, name)];
  if (!drawing) return [shape('text', { x: '50', y: '72' }, letter)];
  return [...drawing.shapes.map((d) => path('body', d)), path('lines', drawing.lines ?? '')];
}

/** By the letters of Sashité's styles: Western, Japanese, and a disc for Chinese and all others. */
function partsOf(piece: BoardPiece): [className: string, parts: SVGElement[]] {
  const { style, name } = piece;
  const figure = (transform: string): SVGElement => shape('g', { transform }, ...figureOf(piece));
  if (style === 'grid') return ['pencil', [path('', MARKS[name] ?? '')]];
  if (style === 'W' && Object.hasOwn(DRAWINGS, name))
    return ['carved', [...figureOf(piece), path('body', FOOT)]];
  if (style === 'J') {
    const promoted = name === 'tokin' ? ' promoted' : '';
    return [`token wedge${promoted}`, [path('face', WEDGE), figure('translate(14 20) scale(.72)')]];
  }
  return ['token round', [path('face', DISC), path('ring', RING), figure('translate(14 17.5) scale(.72)')]];
}

/** It is hidden from screen readers, so its container needs a label. */
export function pieceImage(piece: BoardPiece): SVGElement {
  const [className, parts] = partsOf(piece);
  const attributes = {
    class: `piece ${className} ${piece.seat}`,
    viewBox: '0 0 100 100',
    'aria-hidden': 'true',
  };
  return shape('svg', attributes, ...parts);
}

export function icon(d: string): SVGElement {
  return shape('svg', { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, path('', d));
}
