// Which Direct Challenges Sashité's bot (0.3.0, with its default settings) passes over without a word.

import type { Period } from '../../shared/module/abi.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Founding } from '../../shared/session/founding.js';
import { marked } from '../../shared/session/tags.js';

const MIN_SECONDS_TO_ACCEPT = 10;
const MIN_SECONDS_A_MOVE = 5;
/** It spreads a bank over at most this many moves. */
const MOVES_A_GAME = 40;
const DAY_SECONDS = 86_400;

function secondsAMove([duration, increment, plies]: Period): number {
  return Math.floor(duration / Math.min(plies ?? MOVES_A_GAME, MOVES_A_GAME)) + (increment ?? 0);
}

/** Only the first period names the pace of a game. */
function unplayedPace([duration, increment]: Period): string | false {
  if (Math.max(duration, increment ?? 0) >= DAY_SECONDS) return 'by default it plays no correspondence games';
  return duration === 0 && 'by default it plays no byōyomi';
}

export function botsObjections(event: NostrEvent, founding: Founding, now: number): string[] {
  const { players, variants, timeControl, deadline } = founding;
  const [challengers, bots] = players.map((key) => variants.get(key));
  const share = Math.min(...timeControl.map(secondsAMove));
  return [
    marked(event, 'e', 'rematch_of').length > 0 && 'it takes no rematch',
    bots !== undefined &&
      bots !== challengers &&
      'its variant may be fixed only with yours fixed to the same',
    deadline < now + MIN_SECONDS_TO_ACCEPT && `it needs ${MIN_SECONDS_TO_ACCEPT} s left to accept`,
    timeControl[0] !== undefined && unplayedPace(timeControl[0]),
    share < MIN_SECONDS_A_MOVE &&
      `by default it needs ${MIN_SECONDS_A_MOVE} s a move, and this gives ${share}`,
  ].filter((objection) => objection !== false);
}
