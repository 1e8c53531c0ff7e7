// The catalogue's search. It knows a Rule System as its page shows it, which the relay's own search does not.

import { npubEncode } from 'nostr-tools/nip19';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { MAX_SEARCH_LENGTH, MAX_SEARCH_WORDS } from '../../../shared/nostr/filter.js';
import { namesOf } from '../reading.js';
import { PageRefusal, type Visit } from '../visit.js';
import { labelAndNotes } from '../wording.js';
import { storedRuleSystem } from './rule-system-cards.js';

/** Fewer digits would match most ids by chance. */
const START_OF_ID = /^(?:[0-9a-f]{4,64}|npub1\w+)$/;

/** Without case and accents. */
function folded(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .toLowerCase();
}

function wordsIn(search: string): string[] {
  // Pages show a long id as its start, an ellipsis and its end.
  const words = folded(search.replace(/(?<=\w)…\w*/g, ''))
    .split(/\s+/)
    .filter(Boolean);
  if (search.length <= MAX_SEARCH_LENGTH && words.length <= MAX_SEARCH_WORDS) return words;
  const limits = `at most ${MAX_SEARCH_LENGTH} characters and at most ${MAX_SEARCH_WORDS} words`;
  throw new PageRefusal(
    400,
    'Search too long',
    `A search takes ${limits}, unless it names something that is kept here.`,
  );
}

function unmatchedWords(event: NostrEvent, words: readonly string[]): string[] {
  const ruleSystem = storedRuleSystem(event);
  const { game, abi, digest } = ruleSystem;
  const text = folded([...labelAndNotes(ruleSystem), game].join('\n'));
  const startsAnId = (word: string): boolean =>
    (word.startsWith('n') ? [npubEncode(event.pubkey)] : [event.id, digest, event.pubkey]).some((id) =>
      id.startsWith(word),
    );
  // Nearly every ABI's name holds the word "sanki", so only the whole name counts.
  return words.filter(
    (word) =>
      !(
        text.includes(word) ||
        word === `game:${game}` ||
        word === abi.toLowerCase() ||
        (START_OF_ID.test(word) && startsAnId(word))
      ),
  );
}

/** Says whether a Rule System has all the words. */
export function searchFor(visit: Visit, search: string = ''): (event: NostrEvent) => Promise<boolean> {
  const words = wordsIn(search);
  const names = new Map<string, string>();
  return async (event) => {
    const left = words.length === 0 ? [] : unmatchedWords(event, words);
    if (left.length === 0) return true;
    const { pubkey } = event;
    if (!names.has(pubkey)) names.set(pubkey, folded((await namesOf(visit, [pubkey])).get(pubkey) ?? ''));
    return left.every((word) => names.get(pubkey)?.includes(word));
  };
}
