// Reads games and their modules straight from a backend's stores, where no injected fault reaches.

import { LRUCache } from 'lru-cache';
import { openHost } from '../client/rules/run/host.js';
import { readerOf } from '../games/stored-games.js';
import { Failure } from '../shared/failure.js';
import type { Host } from '../shared/module/host.js';
import { parseRuleSystem } from '../shared/module/rule-system.js';
import { MAX_MODULE_BYTES } from '../shared/module/wasm-profile.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { readAtMost } from '../shared/read-at-most.js';
import { gatherSession, type SessionEvents } from '../shared/session/events.js';
import type { Stores } from '../storage/stores.js';

/** Each is a process. */
const MAX_HOSTS = 4;

export async function storedModule(
  { blobs }: Stores,
  digest: string | undefined,
): Promise<Uint8Array | undefined> {
  const isHeld = digest !== undefined && (await blobs.stat(digest)) !== undefined;
  return isHeld ? readAtMost(blobs.read(digest), MAX_MODULE_BYTES) : undefined;
}

export class StoredGames {
  private readonly hosts: LRUCache<string, Host> = new LRUCache({
    max: MAX_HOSTS,
    dispose: (host) => void host.close(),
  });
  private isClosed: boolean = false;

  constructor(private readonly stores: Stores) {}

  /** Signatures were checked on the way in. */
  game(id: string): Promise<SessionEvents> {
    return gatherSession(id, readerOf(this.stores).source, () => true);
  }

  /** The running module of a Rule System. It may be closed once other modules have been asked for. */
  async host(rules: string): Promise<Host> {
    const known = this.hosts.get(rules);
    if (known) return known;
    const host = await openHost(await this.moduleOf(rules));
    if (this.isClosed) await host.close();
    else this.hosts.set(rules, host);
    return host;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.hosts.values()].map((host) => host.close()));
  }

  private async moduleOf(rules: string): Promise<Uint8Array> {
    const event = await readerOf(this.stores).find(rules);
    const ruleSystem = event && parseRuleSystem(event);
    const digest = ruleSystem instanceof Refusal ? undefined : ruleSystem?.digest;
    const bytes = await storedModule(this.stores, digest);
    if (bytes) return bytes;
    const what = `${digest ? 'the module of ' : ''}the Rule System ${rules.slice(0, 8)}`;
    throw new Failure('unavailable', `${what} is not here; publish it, or start with --module FILE`);
  }
}
