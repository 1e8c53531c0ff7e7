// Checks a filter as it comes from the wire, and matches events against it.

import { isHex64 } from '../hex.js';
import { isIntegerUpTo, isRecord, isText, MAX_KIND, type NostrEvent } from './event.js';
import { invalid, Refusal } from './refusal.js';
import { containsAll } from './words.js';

/** A filter as it is written on the wire. */
export interface WireFilter {
  ids?: string[];
  authors?: string[];
  kinds?: number[];
  since?: number;
  until?: number;
  limit?: number;
  search?: string;
  [tag: `#${string}`]: string[] | undefined;
}

/** A checked filter. Fields AND, values OR, and an empty set matches nothing. */
export interface Filter {
  ids?: ReadonlySet<string>;
  authors?: ReadonlySet<string>;
  kinds?: ReadonlySet<number>;
  /** By tag name, without the `#`. */
  tags: ReadonlyMap<string, ReadonlySet<string>>;
  since?: number;
  until?: number;
  limit?: number;
  /** Lowercase words that must all occur (NIP-50). */
  search?: readonly string[];
}

/** More than a message has room for ids or keys. A longer list is not looked up value by value, but checked on each event. */
export const MAX_INDEXED_VALUES = 8192;
export const MAX_SEARCH_WORDS = 16;
export const MAX_SEARCH_LENGTH = 256;

export function isIndexedTag(name: string): boolean {
  return name.length === 1 ? /[a-zA-Z]/.test(name) : name === 'game' || name === 'abi';
}

function setOf<T>(value: unknown, isMember: (item: unknown) => item is T): Set<T> | undefined {
  return Array.isArray(value) && value.every(isMember) ? new Set(value) : undefined;
}

function isKind(value: unknown): value is number {
  return isIntegerUpTo(value, MAX_KIND);
}

function notHex(field: string): Refusal {
  return invalid(`${field} must list values of 64 lowercase hex characters`, 'malformed-hex');
}

function parseSearch(value: unknown): string[] | Refusal {
  if (typeof value !== 'string' || value.length > MAX_SEARCH_LENGTH) {
    return invalid(`search must be a string of at most ${MAX_SEARCH_LENGTH} characters`);
  }
  // NIP-50: `key:value` extensions that a relay does not know are ignored. A URL is no extension.
  const words = value
    .toLowerCase()
    .split(/\s+/)
    .filter((word) => word !== '' && !/^[a-z]+:[^/]/.test(word));
  return words.length > MAX_SEARCH_WORDS ? invalid(`search takes at most ${MAX_SEARCH_WORDS} words`) : words;
}

/** An unknown field is refused, since ignoring it would answer another question than the one asked. */
export function parseFilter(value: unknown): Filter | Refusal {
  if (!isRecord(value)) return invalid('a filter must be a JSON object', 'malformed-filter');
  const tags = new Map<string, ReadonlySet<string>>();
  const filter: Filter = { tags };
  for (const [field, given] of Object.entries(value)) {
    if (given === undefined || given === null) continue;
    if (field === 'ids' || field === 'authors') {
      filter[field] = setOf(given, isHex64);
      if (!filter[field]) return notHex(field);
    } else if (field === 'kinds') {
      filter.kinds = setOf(given, isKind);
      if (!filter.kinds) return invalid(`kinds must list whole numbers from 0 to ${MAX_KIND}`);
    } else if (field === 'since' || field === 'until' || field === 'limit') {
      if (!isIntegerUpTo(given, Number.MAX_VALUE))
        return invalid(`${field} must be a whole number, 0 or more`);
      filter[field] = Math.min(given, Number.MAX_SAFE_INTEGER);
    } else if (field === 'search') {
      const words = parseSearch(given);
      if (words instanceof Refusal) return words;
      if (words.length > 0) filter.search = words;
    } else if (field.startsWith('#') && isIndexedTag(field.slice(1))) {
      const isKeyOrId = field === '#e' || field === '#p';
      const values = setOf(given, isKeyOrId ? isHex64 : isText);
      if (!values) {
        return isKeyOrId ? notHex(field) : invalid(`${field} must list strings`);
      }
      tags.set(field.slice(1), values);
    } else {
      const known = 'ids, authors, kinds, since, until, limit, search, one-letter #tags, #game and #abi';
      return new Refusal(
        'unsupported',
        `no filter field ${JSON.stringify(field.slice(0, 32))}; use ${known}`,
      );
    }
  }
  return filter;
}

/** As a client may send it: a kind that is too high matches nothing. NDK asks for one to test its socket. */
export function parseClientFilter(value: unknown): Filter | Refusal {
  if (!isRecord(value) || !Array.isArray(value.kinds)) return parseFilter(value);
  const kinds = value.kinds.filter((kind) => !(Number.isInteger(kind) && kind > MAX_KIND));
  return parseFilter({ ...value, kinds });
}

/** For filters that our own code writes, where a refusal is a bug. */
export function filterOf(wire: WireFilter): Filter {
  const filter = parseFilter(wire);
  if (filter instanceof Refusal) throw new Error(filter.reason);
  return filter;
}

function hasTagIn(event: NostrEvent, name: string, values: ReadonlySet<string>): boolean {
  return event.tags.some((tag) => tag[0] === name && tag[1] !== undefined && values.has(tag[1]));
}

const SEARCHED_TAGS: ReadonlySet<string | undefined> = new Set([
  'game',
  'abi',
  'title',
  'name',
  'subject',
  't',
]);

/** The lowercase text in which `search` looks: the content and the tags that name things. */
function searchableText(event: NostrEvent): string {
  const names = event.tags.filter((tag) => SEARCHED_TAGS.has(tag[0])).map((tag) => tag[1] ?? '');
  return [event.content, ...names].join('\n').toLowerCase();
}

/** The one meaning of a filter, for stored and live events alike. `limit` plays no part. */
export function matchesFilter(filter: Filter, event: NostrEvent): boolean {
  if (filter.kinds && !filter.kinds.has(event.kind)) return false;
  if (filter.authors && !filter.authors.has(event.pubkey)) return false;
  if (filter.ids && !filter.ids.has(event.id)) return false;
  if (filter.since !== undefined && event.created_at < filter.since) return false;
  if (filter.until !== undefined && event.created_at > filter.until) return false;
  for (const [name, values] of filter.tags) {
    if (!hasTagIn(event, name, values)) return false;
  }
  return !filter.search || containsAll(searchableText(event), filter.search);
}
