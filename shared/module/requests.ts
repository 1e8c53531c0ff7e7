// Writes a request's JSON. As one string, the largest would leave three times its size behind as garbage, which
// the engine is slow to collect. Small pieces are collected at once.

import { concatBytes } from '@noble/hashes/utils.js';

const ITEMS_IN_A_PIECE = 32;

const inside = (value: object): string => JSON.stringify(value).slice(1, -1);

function* piecesOf(request: object): Generator<string> {
  let separator = '';
  yield '{';
  for (const [name, value] of Object.entries(request)) {
    if (Array.isArray(value)) {
      yield `${separator}${JSON.stringify(name)}:[`;
      for (let start = 0; start < value.length; start += ITEMS_IN_A_PIECE) {
        yield (start > 0 ? ',' : '') + inside(value.slice(start, start + ITEMS_IN_A_PIECE));
      }
      yield ']';
    } else {
      const member = inside({ [name]: value });
      if (member === '') continue;
      yield separator + member;
    }
    separator = ',';
  }
  yield '}';
}

/** The UTF-8 of `JSON.stringify(request)`. */
export function encodeRequest(request: object): Uint8Array {
  const encoder = new TextEncoder();
  return concatBytes(...Array.from(piecesOf(request), (piece) => encoder.encode(piece)));
}
