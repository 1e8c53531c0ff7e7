// A match is a chain of events in which the two sides alternate, each naming the last one's id in an `e` tag:
//   player {game, nonce, seed?} ← house {commitment} ← player {word} ← house {rolls}
//   ← player {move} ← house {rolls} ← … ← player {move} ← house {rolls, seed}
// An id is a hash, so the chain itself proves that the word came after the commitment.
import type { Connection, Draft, Filter, NostrEvent, Signer } from 'rulekeep/client';
import type { Roll } from 'rulekeep/play';
import { type Content, contentOf, draft, STEP } from '../support/events.js';
import type { Match } from './match.js';
import { keepTrying, type OnTrouble } from './retry.js';
import type { Move } from './rules.js';

export const GAME = 'arena/1';
export const WORD_RULE = 'a word is 1 to 64 characters long';

export function isWord(value: unknown): value is string {
  return typeof value === 'string' && value.length > 0 && value.length <= 64 && value.isWellFormed();
}

export function draftAnswer(previous: NostrEvent, content: Content): Draft {
  const tags = [
    ['e', previous.id],
    ['p', previous.pubkey],
  ];
  return draft(STEP, tags, content);
}

/** A second answer is a cheat, so each try first looks for one that is stored, and gives that. */
export async function answerOnce(
  relay: Connection,
  signer: Signer,
  previous: NostrEvent,
  content: Content,
  onTrouble: OnTrouble,
): Promise<NostrEvent> {
  const own = { ...answersTo(previous, await signer.getPublicKey()), limit: 1 };
  return keepTrying(
    async () => (await relay.query(own))[0] ?? relay.publish(draftAnswer(previous, content), signer),
    onTrouble,
  );
}

/** Only the other side's signature counts, so a stranger can add nothing to a match. */
export function answersTo(previous: NostrEvent, author: string): Filter {
  return { kinds: [STEP], authors: [author], '#e': [previous.id], '#p': [previous.pubkey] };
}

/** Adds the house's answer as it stands: `checkMatch` judges the rolls and the seed. */
export function withTurn(match: Match, move: Move | undefined, event: NostrEvent): Match {
  const { rolls, seed } = contentOf(event);
  const turn = { move, rolls: Array.isArray(rolls) ? (rolls as Roll[]) : [] };
  return { ...match, turns: [...match.turns, turn], seed: seed as string | undefined };
}
