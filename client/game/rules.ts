// Finds a Rule System and its module, verifies both, and keeps the module running.

import { Failure, messageOf } from '../../shared/failure.js';
import { sha256Hex } from '../../shared/hex.js';
import { KERNEL_ABI } from '../../shared/module/abi.js';
import { checkRuleSystem, identifyHost, requireIdentity } from '../../shared/module/checks.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import { openHostIn } from '../../shared/module/worker.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { hintsIn, MAX_RELAY_HINTS } from '../../shared/nostr/mirrors.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl, type ServerUrl } from '../../shared/server-url.js';
import type { RelayConnection } from '../network/connection/connection.js';
import type { Rules } from './api.js';
import { authenticEventIn, type Platform } from './platform.js';

/** Each has a worker with 128 MiB of memory. */
const MAX_RUNNING_MODULES = 8;
const MAX_URL_TAGS = 8;
const DOWNLOAD_TIMEOUT_MS = 60_000;

export class RulesLoader {
  /** The one that was asked for last comes last. */
  private readonly loaded: Map<string, Promise<Rules>> = new Map();

  constructor(
    private readonly platform: Platform,
    private readonly connection: RelayConnection,
    private readonly isInUse: (id: string) => boolean,
  ) {}

  async load(id: string, hints?: string[]): Promise<Rules> {
    if (this.connection.link.isClosed) throw new Failure('usage', 'the client is closed');
    this.platform.demandConsent?.(id);
    let rules = this.loaded.get(id);
    if (!rules) {
      this.makeRoom();
      rules = this.open(id, hints);
      rules.catch(() => this.loaded.get(id) === rules && this.loaded.delete(id));
    }
    this.loaded.delete(id);
    this.loaded.set(id, rules);
    return rules;
  }

  async close(): Promise<void> {
    await Promise.all([...this.loaded.keys()].map((id) => this.unload(id)));
  }

  private makeRoom(): void {
    if (this.loaded.size < MAX_RUNNING_MODULES) return;
    const idle = [...this.loaded.keys()].find((id) => !this.isInUse(id));
    if (!idle)
      throw new Failure('unavailable', `games under ${MAX_RUNNING_MODULES} Rule Systems are open already`);
    void this.unload(idle);
  }

  private async unload(id: string): Promise<void> {
    const rules = this.loaded.get(id);
    this.loaded.delete(id);
    await rules?.then(({ host }) => host.close()).catch(() => {});
  }

  private async open(id: string, hints?: string[]): Promise<Rules> {
    const { cache, sandbox } = this.platform;
    const { terms, url } = this.connection;
    const mirrors = [
      ...hintsIn(hints, MAX_RELAY_HINTS),
      ...hintsIn(terms.mirrors ?? (await cache?.readMirrors?.(url))),
    ];
    const cachedEvent = await cache?.readEvent(id);
    const event = cachedEvent ?? (await this.connection.find(id)) ?? (await this.findAt(mirrors, id));
    if (!event) throw this.connection.link.failure(`the Rule System ${id} was not found`);
    // Sashité's client plays under a Rule System of any work.
    const ruleSystem = checkRuleSystem(event, { minBits: 0 });
    const { game, digest, abi } = ruleSystem;
    if (abi !== KERNEL_ABI)
      throw new Failure('unavailable', `cannot run ${abi}; only ${KERNEL_ABI} is known`);
    const cachedModule = await cache?.readModule(digest);
    const module = cachedModule ?? (await this.download(ruleSystem, mirrors));
    // An open game keeps its worker, since to start one takes time off a clock, and may need the network.
    const host = await openHostIn({ ...sandbox, mayRest: () => !this.isInUse(id) }, module);
    try {
      const description = requireIdentity(await identifyHost(host), game);
      if (!cachedEvent || !cachedModule) await cache?.write(event, digest, module);
      return { id, game, digest, publisher: event.pubkey, description, host };
    } catch (error) {
      await host.close();
      throw error;
    }
  }

  /** The bytes, or why there are none. */
  private fetch(url: string): Promise<Uint8Array | string> {
    const { link, url: relay } = this.connection;
    return link
      .within(DOWNLOAD_TIMEOUT_MS, (signal) => this.platform.download(url, relay, signal))
      .catch(messageOf);
  }

  /** Over HTTP, which is the way that the platform guards. */
  private async findAt(mirrors: ServerUrl[], id: string): Promise<NostrEvent | undefined> {
    for (const { http } of mirrors) {
      const found = await this.fetch(`${http}/rules/${id}/event.json`);
      const event = typeof found !== 'string' && (await authenticEventIn(found, id));
      if (event) return event;
    }
    return undefined;
  }

  /** The relay's own server comes first, as the user has chosen it. */
  private async download({ digest, urls }: RuleSystem, mirrors: ServerUrl[]): Promise<Uint8Array> {
    const { link, url: relay } = this.connection;
    const at = ({ origin }: ServerUrl): string => `${origin}/${digest}.wasm`;
    const tried: string[] = [];
    for (const url of new Set([
      at(parseServerUrl(relay)),
      ...urls.slice(0, MAX_URL_TAGS),
      ...mirrors.map(at),
    ])) {
      const found = await this.fetch(url);
      if (link.isClosed) throw new Failure('usage', 'the client is closed');
      if (typeof found !== 'string' && sha256Hex(found) === digest) return found;
      const reason = typeof found === 'string' ? found : 'it sent other bytes';
      tried.push(`${printable(url, 160)}: ${printable(reason, 160)}`);
    }
    throw new Failure('unavailable', `the module was not found (${tried.join('; ')})`);
  }
}
