// The buttons that save a game as PGN or as plain text. The page writes both, since the server runs no module.

import { button } from '../../browser/dom.js';
import { pgnOf, plainTextOf, type Scoresheet } from '../scoresheet.js';

/** Safari reads the address only once the reader has agreed to the download. */
const KEPT_MS = 60_000;

function save(name: string, text: string, type: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

export function takeAwayButtons(sheet: Scoresheet): HTMLElement[] {
  const name = `${sheet.session.game}-${sheet.session.id.slice(0, 12)}`;
  const pgn = pgnOf(sheet);
  return [
    ...(pgn ? [button('Save as PGN', '', () => save(`${name}.pgn`, pgn, 'application/x-chess-pgn'))] : []),
    button('Save as text', '', () => save(`${name}.txt`, plainTextOf(sheet), 'text/plain')),
  ];
}
