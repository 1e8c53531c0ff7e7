// Finds the few listeners that an event may concern, without visiting the others. They come by address, at a cost
// that does not grow with how many an address has.

import type { NostrEvent } from '../../shared/nostr/event.js';
import { type Filter, MAX_INDEXED_VALUES } from '../../shared/nostr/filter.js';
import { indexedTags } from '../store/write-view.js';

const EVERYTHING = '*';

/** Every event that the filter matches has one of these values, which stands in the index after this start. */
function valuesOf(filter: Filter): [start: string, values: ReadonlySet<string | number>] {
  if (filter.ids) return ['', filter.ids];
  const [tag] = [...filter.tags].sort((a, b) => a[1].size - b[1].size);
  if (tag) return [`#${tag[0]}:`, tag[1]];
  return ['', filter.authors ?? filter.kinds ?? new Set([EVERYTHING])];
}

function keysOfFilters(filters: readonly Filter[]): string[] {
  const lists = filters.map(valuesOf);
  if (lists.reduce((sum, [, { size }]) => sum + size, 0) > MAX_INDEXED_VALUES) return [EVERYTHING];
  const keys: string[] = [];
  for (const [start, values] of lists) for (const value of values) keys.push(start + value);
  return keys;
}

function keysOfEvent(event: NostrEvent): string[] {
  const tags = indexedTags(event).map(([name, value]) => `#${name}:${value}`);
  return [EVERYTHING, event.id, event.pubkey, String(event.kind), ...tags];
}

interface Indexed {
  readonly filters: readonly Filter[];
  readonly address: string;
}

/** Listeners of one address, in groups that may overlap. They still have to match the event against their filters. */
export type Candidates<T> = Iterable<T>[];

export class ListenerIndex<T extends Indexed> {
  /** Most keys have one listener, which stands there alone: a feed would otherwise make a map for each author. */
  private readonly byKey: Map<string, T | Map<string, Set<T>>> = new Map();

  get isEmpty(): boolean {
    return this.byKey.size === 0;
  }

  add(listener: T): void {
    for (const key of keysOfFilters(listener.filters)) {
      const found = this.byKey.get(key) ?? listener;
      if (found === listener) {
        this.byKey.set(key, listener);
        continue;
      }
      const groups = found instanceof Map ? found : new Map([[found.address, new Set([found])]]);
      groups.set(listener.address, (groups.get(listener.address) ?? new Set<T>()).add(listener));
      this.byKey.set(key, groups);
    }
  }

  delete(listener: T): void {
    for (const key of keysOfFilters(listener.filters)) {
      const found = this.byKey.get(key);
      if (found instanceof Map) {
        const group = found.get(listener.address);
        if (group?.delete(listener) && group.size === 0) found.delete(listener.address);
      }
      if (found instanceof Map ? found.size === 0 : found === listener) this.byKey.delete(key);
    }
  }

  candidatesFor(event: NostrEvent): Map<string, Candidates<T>> {
    const byAddress = new Map<string, Candidates<T>>();
    const add = (group: Iterable<T>, address: string): void => {
      if (!byAddress.get(address)?.push(group)) byAddress.set(address, [group]);
    };
    for (const key of new Set(keysOfEvent(event))) {
      const found = this.byKey.get(key);
      if (found instanceof Map) found.forEach(add);
      else if (found) add([found], found.address);
    }
    return byAddress;
  }
}
