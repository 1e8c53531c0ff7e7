// What `rulekeep/play` throws when it is called wrongly.

import { printable } from '../shared/printable.js';

export type PlayErrorCode =
  | 'invalid-argument'
  | 'unknown-seat'
  | 'unknown-choice'
  | 'already-sealed'
  | 'not-all-sealed'
  | 'wrong-secret';

/** A call that the protocol does not allow. A wrong reveal or a wrong roll is a result, not an error. */
export class PlayError extends Error {
  override readonly name: string = 'PlayError';

  constructor(
    readonly code: PlayErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Shows in a message a name that an opponent may have chosen. */
export function quoted(name: unknown): string {
  return typeof name === 'string' ? `"${printable(name, 80)}"` : `a value of type ${typeof name}`;
}
