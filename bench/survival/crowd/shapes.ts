// The large things that a stranger can choose, each as costly as the limits allow.
import type { EventTemplate } from '../../../shared/nostr/event.js';
import { sha256 } from '../../../test/support/events.js';
import { times } from '../trial.js';

type Body = Partial<Pick<EventTemplate, 'tags' | 'content'>>;

const LETTERS: string[] = [...'abcfghijklmnoqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ'];
const word = (n: number): string => n.toString(36);
const keys = (count: number): string[] => times(count, (n) => sha256(word(n)));
const KEYS: string[] = keys(7500);
const WIDE_HOST: string = times(20_000, (n) => String.fromCharCode(0x4e00 + n)).join('');

export const BODIES: Readonly<Record<string, Body>> = {
  small: { content: 'aaaaa' },
  'one letter': { content: 'a'.repeat(520_000) },
  'letters that are slow to lower': { content: '\u0130'.repeat(260_000) },
  escapes: { content: '\n'.repeat(260_000) },
  'nested JSON': { content: `${'{"a":'.repeat(60_000)}0${'}'.repeat(60_000)}` },
  'distinct tags': { tags: times(5000, (n) => ['t', word(n)]) },
  'long tags': { tags: times(5000, (n) => ['t', word(n).padEnd(90, '\u0061')]) },
  'tags of every name': {
    tags: times(5000, (n) => [
      n < 4950 ? 't' : (LETTERS[n % LETTERS.length] as string),
      n < 4950 ? 'no' : '0',
    ]),
  },
  'key tags': { tags: KEYS.slice(0, 5000).map((key) => ['p', key]) },
  'id tags': { tags: KEYS.slice(0, 5000).map((id) => ['e', id]) },
  'one tag of many items': { tags: [times(40_000, () => '')] },
  'relay tags': { tags: [...times(6, () => ['relay', `ws://${WIDE_HOST}`]), ['relay', 'ALL_RELAYS']] },
};

/** A note, a profile, a deletion, a repost, a request to vanish, a gift wrap and an ephemeral event. */
export const KINDS: readonly number[] = [1, 0, 5, 6, 62, 1059, 20_001];

const searchOf = (n: number): string => times(16, (index) => `aaaa${word(index)}${word(n)}`).join(' ');

/** The filters of one request. */
export const FILTERS: Readonly<Record<string, object[]>> = {
  everything: [{}],
  '32 searches of 16 words': times(32, (n) => ({ search: searchOf(n) })),
  'tags of every name': times(32, (n) => ({
    ...Object.fromEntries(LETTERS.map((name) => [`#${name}`, ['0']])),
    '#e': [KEYS[n]],
  })),
  '8,000 values': [{ '#t': times(8000, word) }],
  '32 times 1,250 values': times(32, (n) => ({ '#t': times(1250, (value) => word(n * 100 + value)) })),
  '40,000 values': [{ '#t': times(40_000, word) }],
  '8,000 kinds': [{ kinds: times(8000, (n) => n + 5).filter((kind) => kind !== 1059) }],
  '7,500 ids': [{ ids: KEYS }],
  '7,500 authors': [{ authors: KEYS }],
  '7,500 keys and a search': [{ '#p': KEYS, search: 'nowhere' }],
  'authors times kinds': times(32, () => ({ authors: KEYS.slice(0, 32), kinds: times(32, (n) => n + 5) })),
};

/** Messages that are no request at all. */
export const JUNK: Readonly<Record<string, string>> = {
  'deep nesting': `["REQ","a",${'{"a":'.repeat(85_000)}0${'}'.repeat(85_000)}]`,
  'many shapes': `["REQ","a",${times(45_000, (n) => `{"${word(n)}x":0}`)}]`,
  'many nested lists': `["EVENT",[${times(3300, () => `${'['.repeat(12)}${']'.repeat(12)}`)}]]`,
  'many filters': `["COUNT","a",${times(40_000, () => '{}')}]`,
  'many ranges': JSON.stringify(['NEG-OPEN', 'a', {}, `61${'02000200'.repeat(60_000)}`]),
};
