// Chooses the ranges of the index that answer a filter, for both stores.

import type { Filter } from '../../shared/nostr/filter.js';
import { MAX_INDEXED_VALUES } from '../../shared/nostr/filter.js';
import type { EventHead } from './event-log.js';
import { Prefix } from './index-keys.js';

export interface IndexPlan {
  /** The index ranges whose union holds every match. */
  prefixes: string[];
  /** Whether the range, with the kind and time in its keys, decides a match without the event being read. */
  isExact: boolean;
}

/** Beyond this, seeking every author and kind costs more than passing over the other kinds. */
const MAX_AUTHOR_KIND_RANGES = 1024;
// These tags have few values, each shared by many events.
const BROAD_TAGS: ReadonlySet<string> = new Set(['game', 'abi', 'd', 'k', 'K', 'l', 'L', 'm', 't']);

function narrowestTag(filter: Filter): [string, ReadonlySet<string>] | undefined {
  const cost = ([name, values]: [string, ReadonlySet<string>]): number =>
    values.size * (BROAD_TAGS.has(name) ? 1000 : name === 'p' ? 10 : 1);
  return [...filter.tags]
    .filter(([, { size }]) => size <= MAX_INDEXED_VALUES)
    .sort((a, b) => cost(a) - cost(b))[0];
}

/** A filter that names ids needs no range. */
export function planScan(filter: Filter): IndexPlan {
  if (filter.ids)
    return { prefixes: [], isExact: !filter.authors && filter.tags.size === 0 && !filter.search };
  const tag = narrowestTag(filter);
  const conditions = filter.tags.size + (filter.authors ? 1 : 0);
  const isExact = conditions <= 1 && !filter.search && (tag !== undefined || filter.tags.size === 0);
  const kinds = filter.kinds && filter.kinds.size <= MAX_INDEXED_VALUES ? [...filter.kinds] : undefined;
  if (tag && !(filter.authors && BROAD_TAGS.has(tag[0]))) {
    return { prefixes: [...tag[1]].map((value) => Prefix.tag(tag[0], value)), isExact };
  }
  if (filter.authors) {
    const authors = [...filter.authors];
    const byKind = kinds && (kinds.length <= 1 || authors.length * kinds.length <= MAX_AUTHOR_KIND_RANGES);
    if (!byKind) return { prefixes: authors.map(Prefix.author), isExact };
    const prefixes: string[] = [];
    for (const author of authors) for (const kind of kinds) prefixes.push(Prefix.authorKind(author, kind));
    return { prefixes, isExact };
  }
  return { prefixes: kinds ? kinds.map(Prefix.kind) : [Prefix.time], isExact };
}

/** The part of a filter that a head decides. */
export function headMatches(filter: Filter, head: Pick<EventHead, 'kind' | 'created_at'>): boolean {
  if (filter.kinds && !filter.kinds.has(head.kind)) return false;
  return head.created_at >= (filter.since ?? 0) && head.created_at <= (filter.until ?? head.created_at);
}
