import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Filter } from '../../shared/nostr/filter.js';
import { indexedTags } from '../store/write-rules.js';

const EVERYTHING = '*';

/** Every event that the filter matches has one of these keys. */
function keysOfFilter(filter: Filter): Iterable<string> {
  if (filter.ids) return filter.ids;
  const [tag] = [...filter.tags].sort((a, b) => a[1].size - b[1].size);
  if (tag) return [...tag[1]].map((value) => `#${tag[0]}:${value}`);
  if (filter.authors) return filter.authors;
  return filter.kinds ? [...filter.kinds].map(String) : [EVERYTHING];
}

function keysOfEvent(event: NostrEvent): string[] {
  const tags = indexedTags(event).map(([name, value]) => `#${name}:${value}`);
  return [EVERYTHING, event.id, event.pubkey, String(event.kind), ...tags];
}

/** Finds the few listeners that an event may concern, without visiting the others. */
export class ListenerIndex<T extends { readonly filters: readonly Filter[] }> {
  /** Most keys have one listener, which stands there alone: a feed would otherwise make a set for each author. */
  private readonly byKey: Map<string, T | Set<T>> = new Map();

  get isEmpty(): boolean {
    return this.byKey.size === 0;
  }

  add(listener: T): void {
    for (const filter of listener.filters) {
      for (const key of keysOfFilter(filter)) {
        const group = this.byKey.get(key);
        if (group instanceof Set) group.add(listener);
        else this.byKey.set(key, group ? new Set([group, listener]) : listener);
      }
    }
  }

  delete(listener: T): void {
    for (const filter of listener.filters) {
      for (const key of keysOfFilter(filter)) {
        const group = this.byKey.get(key);
        const isLast = group instanceof Set ? group.delete(listener) && group.size === 0 : group === listener;
        if (isLast) this.byKey.delete(key);
      }
    }
  }

  /** Each at most once. They still have to match the event against their filters. */
  candidatesFor(event: NostrEvent): Iterable<T> {
    const groups = new Set<T | Set<T>>();
    for (const key of keysOfEvent(event)) {
      const group = this.byKey.get(key);
      if (group) groups.add(group);
    }
    const [first] = groups;
    if (groups.size === 1 && first instanceof Set) return first;
    return new Set([...groups].flatMap((group) => (group instanceof Set ? [...group] : group)));
  }
}
