// How a relay says that its operator withholds a game, so that a reader can tell that from a loss.

import { isHex64 } from '../hex.js';

const WITHHOLDS = 'the operator withholds the game ';
/** In NIP-11. The relay tells of any further game when it is asked for that game. */
export const MAX_ANNOUNCED_WITHHELD = 1000;

export function withheldReason(session: string): string {
  return WITHHOLDS + session;
}

/** The session that a refusal names as withheld, or an error that quotes one. */
export function withheldGameIn(refusal: string): string | undefined {
  const session = refusal.split(WITHHOLDS)[1]?.slice(0, 64);
  return isHex64(session) ? session : undefined;
}

/** The sessions that a NIP-11 document lists as withheld. */
export function announcedWithheld(document: Record<string, unknown> | undefined): string[] {
  const listed = document?.withheld_games;
  return Array.isArray(listed) ? [...new Set(listed.slice(0, MAX_ANNOUNCED_WITHHELD).filter(isHex64))] : [];
}
