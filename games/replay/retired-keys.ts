// The retirements that a reader has seen: for this run, and in its `--cache` for later ones.

import { readCachedRetirement, writeCachedRetirement } from '../../client/rules/cache.js';
import type { NostrEvent } from '../../shared/nostr/event.js';

export class RetiredKeys {
  private readonly known: Map<string, Promise<boolean>> = new Map();

  constructor(
    private readonly cache: string | undefined,
    private readonly named: readonly string[] = [],
  ) {}

  /** Those of `keys` that are retired. `seen` are authentic retirements, of which only theirs are remembered. */
  async among(keys: readonly string[], seen: readonly NostrEvent[]): Promise<string[]> {
    const retired: string[] = [];
    for (const key of keys) {
      const retirement = seen.find(({ pubkey }) => pubkey === key);
      if (!(await this.has(key))) {
        if (!retirement) continue;
        this.known.set(key, Promise.resolve(true));
        if (this.cache !== undefined)
          await writeCachedRetirement(this.cache, retirement, this.named.includes(key));
      }
      retired.push(key);
    }
    return retired;
  }

  private has(key: string): Promise<boolean> | boolean {
    const { cache, known } = this;
    if (cache !== undefined && !known.has(key)) known.set(key, readCachedRetirement(cache, key));
    return known.get(key) ?? false;
  }
}
