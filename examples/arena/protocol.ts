// A match is a chain of events in which the two sides alternate, each naming the last one's id in an `e` tag:
//   player {game, nonce, seed?} ← house {commitment} ← player {word} ← house {rolls}
//   ← player {move} ← house {rolls} ← … ← player {move} ← house {rolls, seed}
// An id is a hash, so the chain itself proves that the word came after the commitment.
import type { Filter } from 'nostr-tools/filter';
import type { Event } from 'nostr-tools/pure';
import type { Roll } from 'rulekeep/play';
import { type Content, contentOf, type Relay, STEP } from '../support/relay.js';
import type { Match } from './match.js';
import type { Move } from './rules.js';

export const GAME = 'arena/1';
export const WORD_RULE = 'a word is 1 to 64 characters long';

export function isWord(value: unknown): value is string {
  return typeof value === 'string' && value.length > 0 && value.length <= 64 && value.isWellFormed();
}

export function answer(
  relay: Relay,
  secretKey: Uint8Array,
  previous: Event,
  content: Content,
): Promise<Event> {
  const tags = [
    ['e', previous.id],
    ['p', previous.pubkey],
  ];
  return relay.publish(secretKey, STEP, tags, content);
}

/** Only the other side's signature counts, so a stranger can add nothing to a match. */
export function answersTo(previous: Event, author: string): Filter {
  return { kinds: [STEP], authors: [author], '#e': [previous.id], '#p': [previous.pubkey] };
}

/** Adds the house's answer as it stands: `checkMatch` judges the rolls and the seed. */
export function withTurn(match: Match, move: Move | undefined, event: Event): Match {
  const { rolls, seed } = contentOf(event);
  const turn = { move, rolls: Array.isArray(rolls) ? (rolls as Roll[]) : [] };
  return { ...match, turns: [...match.turns, turn], seed: seed as string | undefined };
}
