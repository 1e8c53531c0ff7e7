import type { NostrEvent } from '../shared/event.js';
import type { Filter } from '../shared/filter.js';
import { indexedTags } from './store/write-rules.js';

const EVERYTHING = '*';

/** Every event that the filter matches has one of these keys. */
function keysOfFilter(filter: Filter): string[] {
  if (filter.ids) return [...filter.ids];
  const [tag] = [...filter.tags].sort((a, b) => a[1].size - b[1].size);
  if (tag) return [...tag[1]].map((value) => `#${tag[0]}:${value}`);
  if (filter.authors) return [...filter.authors];
  return filter.kinds ? [...filter.kinds].map(String) : [EVERYTHING];
}

function keysOfEvent(event: NostrEvent): string[] {
  const tags = indexedTags(event).map(([name, value]) => `#${name}:${value}`);
  return [EVERYTHING, event.id, event.pubkey, String(event.kind), ...tags];
}

/** Finds the few listeners that an event may concern, without visiting the others. */
export class ListenerIndex<T extends { readonly filters: readonly Filter[] }> {
  private readonly byKey: Map<string, Set<T>> = new Map();

  get isEmpty(): boolean {
    return this.byKey.size === 0;
  }

  add(listener: T): void {
    for (const key of listener.filters.flatMap(keysOfFilter)) {
      this.byKey.set(key, (this.byKey.get(key) ?? new Set<T>()).add(listener));
    }
  }

  delete(listener: T): void {
    for (const key of listener.filters.flatMap(keysOfFilter)) {
      const listeners = this.byKey.get(key);
      if (listeners?.delete(listener) && listeners.size === 0) this.byKey.delete(key);
    }
  }

  /** Each at most once. They still have to match the event against their filters. */
  candidatesFor(event: NostrEvent): Iterable<T> {
    const groups = keysOfEvent(event).flatMap((key) => this.byKey.get(key) ?? []);
    return groups.length > 1
      ? new Set([...new Set(groups)].flatMap((group) => [...group]))
      : (groups[0] ?? []);
  }
}
