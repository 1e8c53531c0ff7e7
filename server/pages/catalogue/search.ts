// The catalogue's search. It knows a Rule System as its page shows it, which the relay's own search does not.

import { npubEncode } from 'nostr-tools/nip19';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { MAX_SEARCH_LENGTH, MAX_SEARCH_WORDS } from '../../../shared/nostr/filter.js';
import { namesOf } from '../reading.js';
import { PageRefusal, type Visit } from '../visit.js';
import { labelAndNotes } from '../wording.js';
import { storedRuleSystem } from './rule-system-cards.js';
import { eventIdIn, publicKeyIn } from './selection.js';

/** Fewer digits would match most ids by chance. */
const START_OF_ID = /^(?:[0-9a-f]{4,64}|npub1\w+)$/;

/** One word of a search, cut at its punctuation. */
export type Word = readonly string[];

/** The runs between punctuation, without case and accents. People type an apostrophe in many ways. */
function partsOf(text: string): Word {
  return text
    .replace(/[ʼ´`]/g, "'")
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .toLowerCase()
    .split(/\p{P}+/u)
    .filter(Boolean);
}

function folded(text: string): string {
  return partsOf(text).join('');
}

export function wordsIn(search: string): Word[] {
  // Pages show a long id as its start, an ellipsis and its end.
  const typed = search.replace(/(?<=\w)(?:…|\.{3})\w*/g, '').split(/\s+/, MAX_SEARCH_WORDS + 1);
  // A whole id counts as its hex, however long the address or the hints that it came with.
  const words = typed.map((word) => eventIdIn(word) ?? publicKeyIn(word) ?? word);
  if (words.join(' ').length <= MAX_SEARCH_LENGTH && words.length <= MAX_SEARCH_WORDS)
    return words.map(partsOf).filter((word) => word.length > 0);
  const limits = `at most ${MAX_SEARCH_LENGTH} characters and at most ${MAX_SEARCH_WORDS} words`;
  throw new PageRefusal(400, 'Search too long', `A search takes ${limits}.`);
}

export function mayStartId(word: Word): boolean {
  return START_OF_ID.test(word.join(''));
}

/** The words that are not in the text, and start neither the key nor one of the ids. */
export function unmatchedWords(
  words: readonly Word[],
  text: string,
  pubkey: string,
  ...ids: string[]
): Word[] {
  const plain = folded(text);
  return words.filter((word) => {
    const joined = word.join('');
    // So `tic-tac-toe` finds itself, `tictactoe` and `tic tac toe`.
    if (plain.includes(joined) || plain.includes(word.join(' '))) return false;
    if (!mayStartId(word)) return true;
    return !(joined.startsWith('n') ? [npubEncode(pubkey)] : [pubkey, ...ids]).some((id) =>
      id.startsWith(joined),
    );
  });
}

/** Says whether a Rule System has all the words. */
export function searchFor(visit: Visit, search: string = ''): (event: NostrEvent) => Promise<boolean> {
  const words = wordsIn(search);
  const names = new Map<string, string>();
  return async (event) => {
    if (words.length === 0) return true;
    const { id, pubkey } = event;
    const ruleSystem = storedRuleSystem(event);
    const { game, abi, digest } = ruleSystem;
    // Nearly every ABI's name holds the word "sanki", so only the whole name counts.
    const wholes = [`game:${game}`, abi].map(folded);
    const text = [...labelAndNotes(ruleSystem), game].join('\n');
    const left = unmatchedWords(words, text, pubkey, id, digest).filter(
      (word) => !wholes.includes(word.join('')),
    );
    if (left.length === 0) return true;
    if (!names.has(pubkey)) names.set(pubkey, (await namesOf(visit, [pubkey])).get(pubkey) ?? '');
    return unmatchedWords(left, names.get(pubkey) ?? '', pubkey).length === 0;
  };
}
