import { Failure } from '../../shared/failure.js';
import { parseRuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { moduleCandidates, moduleUrlAt } from '../modules/sources.js';
import { guardedFetch, StatusFailure } from '../network/guarded-fetch.js';
import { serversIn } from '../network/server-list.js';
import type { Gap, Ledger } from './ledger.js';
import { addressPolicyOf, type MirrorSettings } from './settings.js';

const DOWNLOADS_AT_ONCE = 16;
/** A server that has kept so many downloads waiting in vain, and given nothing since, is left out of the round. */
const MAX_STALLS = 16;
/** After so many modules that did not fit, the rest of the round is not downloaded just to be refused. */
const MAX_REFUSALS = 16;
const STALL_MS = 10_000;
const MAX_SHOWN_URL_LENGTH = 200;
const WASM_MAGIC: Buffer = Buffer.from('\0asm');

interface Wanted {
  digest: string;
  ruleSystems: Map<string, { publisher: string; urls: string[] }>;
  /** The sources that hold one of those Rule Systems. */
  sources: Set<string>;
}

interface PassedOver {
  reason: string;
  /** `no-store` is a page in place of a blob, as a relay without a blob store gives for every path. */
  answer: 'absent' | 'no-store' | 'fault';
}

/** What one round learns of the servers, so that a dead one costs its timeouts once and not for every module. */
interface Round {
  ledger: Ledger;
  /** By origin, the stalls of each server whose last answer was a fault. */
  faulty: Map<string, number>;
  refusals: Refusal[];
}

const originOf = (url: string): string => (URL.canParse(url) ? new URL(url).origin : url);

/** The modules that selected Rule Systems name and that are not yet known to be held. */
export class ModuleFetcher {
  private readonly wanted = new Map<string, Wanted>();

  constructor(private readonly settings: MirrorSettings) {}

  get size(): number {
    return this.wanted.size;
  }

  digests(): string[] {
    return [...this.wanted.keys()];
  }

  want(event: NostrEvent, source: string): void {
    const ruleSystem = parseRuleSystem(event);
    if (ruleSystem instanceof Refusal) return;
    const { digest, urls } = ruleSystem;
    const wanted: Wanted = this.wanted.get(digest) ?? { digest, ruleSystems: new Map(), sources: new Set() };
    wanted.ruleSystems.set(event.id, { publisher: event.pubkey, urls });
    wanted.sources.add(source);
    this.wanted.set(digest, wanted);
  }

  /** One try at each, entered in the ledger. Those not got stay wanted. A failing store throws. */
  async fetch(ledger: Ledger, digests: readonly string[] = this.digests()): Promise<void> {
    const round: Round = { ledger, faulty: new Map(), refusals: [] };
    const queue = digests.toReversed();
    const work = async (): Promise<void> => {
      for (let digest = queue.pop(); digest !== undefined; digest = queue.pop()) {
        this.settings.signal?.throwIfAborted();
        const wanted = this.wanted.get(digest);
        if (wanted) await this.settle(wanted, round);
      }
    };
    const halt = (error: unknown): never => {
      queue.length = 0;
      throw error;
    };
    // Every download has ended before a fault is passed on, since the caller may then close the store.
    const ends = await Promise.allSettled(
      Array.from({ length: DOWNLOADS_AT_ONCE }, () => work().catch(halt)),
    );
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
  }

  private async settle(wanted: Wanted, round: Round): Promise<void> {
    const { digest } = wanted;
    const isHeld = await this.settings.target.hasModule(digest);
    const gap = isHeld ? undefined : await this.search(wanted, round);
    if (gap) return round.ledger.lacks({ item: 'modules', id: digest, ...gap });
    round.ledger.got('modules', digest, isHeld ? 'held' : 'copied');
    for (const id of wanted.ruleSystems.keys()) await this.settings.onWhole?.(id, digest);
    this.wanted.delete(digest);
  }

  /** Each place once, with the publisher under whose key a module from there is listed. */
  private async candidates({ digest, ruleSystems }: Wanted): Promise<Map<string, string>> {
    const { target, sources } = this.settings;
    const candidates = new Map<string, string>();
    for (const { publisher, urls } of ruleSystems.values()) {
      const servers: string[] = [];
      for await (const list of target.events({ kinds: [Kind.serverList], authors: [publisher] })) {
        servers.push(...serversIn(list));
      }
      for (const url of moduleCandidates({ digest, urls }, servers, sources)) {
        if (!candidates.has(url)) candidates.set(url, publisher);
      }
    }
    return candidates;
  }

  private async search(wanted: Wanted, round: Round): Promise<Pick<Gap, 'state' | 'reason'> | undefined> {
    const { digest } = wanted;
    const { faulty, refusals } = round;
    if (refusals.length >= MAX_REFUSALS) return { state: 'refused', reason: String(refusals.at(-1)) };
    const isFaulty = (url: string): number => Number(faulty.has(originOf(url)));
    const candidates = [...(await this.candidates(wanted))].sort(([a], [b]) => isFaulty(a) - isFaulty(b));
    const tried = new Map<string | undefined, PassedOver>();
    for (const [url, publisher] of candidates) {
      const outcome = await this.download(url, digest, publisher, round);
      if (outcome === 'kept') return undefined;
      if (outcome instanceof Refusal) {
        refusals.push(outcome);
        return { state: 'refused', reason: String(outcome) };
      }
      tried.set(url, outcome);
    }
    // A source with no blob store of its own lacks a module only if every server that it relies on does.
    const isAbsent =
      [...wanted.sources].every((source) => tried.get(moduleUrlAt(source, digest))?.answer === 'absent') ||
      [...tried.values()].every(({ answer }) => answer !== 'fault');
    const reasons = [...tried].map(
      ([url = '', { reason }]) => `${url.replace(digest, '…').slice(0, MAX_SHOWN_URL_LENGTH)}: ${reason}`,
    );
    return { state: isAbsent ? 'absent' : 'missing', reason: reasons.join('; ') };
  }

  /** Streams into the store, so that endless answers cost no memory. */
  private async download(
    url: string,
    digest: string,
    publisher: string,
    { faulty }: Round,
  ): Promise<'kept' | Refusal | PassedOver> {
    const { target, maxModuleBytes, timeoutMs, signal } = this.settings;
    const origin = originOf(url);
    if ((faulty.get(origin) ?? 0) >= MAX_STALLS)
      return { reason: 'not asked, as it keeps stalling', answer: 'fault' };
    const options = {
      ...addressPolicyOf(this.settings),
      maxBytes: maxModuleBytes,
      idleTimeoutMs: timeoutMs,
      signal,
    };
    const startedAtMs = performance.now();
    const seen: { head?: Uint8Array; failure?: Failure } = {};
    async function* bytes(): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of guardedFetch(url, options)) {
          seen.head ??= chunk.slice(0, WASM_MAGIC.length);
          yield chunk;
        }
      } catch (error) {
        if (error instanceof Failure) seen.failure = error;
        throw error;
      }
    }
    const outcome = await target.keepModule(digest, bytes(), publisher).catch((error: unknown) => {
      if (seen.failure && error === seen.failure) return seen.failure;
      throw error;
    });
    if (outcome === 'kept') faulty.delete(origin);
    if (outcome === 'kept' || outcome instanceof Refusal) return outcome;
    if (outcome instanceof StatusFailure && [404, 410].includes(outcome.status)) {
      return { reason: outcome.message, answer: 'absent' };
    }
    const hasStalled = performance.now() - startedAtMs > 0.9 * (timeoutMs ?? STALL_MS);
    faulty.set(origin, (faulty.get(origin) ?? 0) + Number(hasStalled));
    if (outcome !== 'wrong') return { reason: outcome.message, answer: 'fault' };
    const isModule = WASM_MAGIC.equals(seen.head ?? Buffer.alloc(0));
    return {
      reason: isModule ? 'it sent other bytes' : 'it sent something that is no module',
      answer: isModule ? 'fault' : 'no-store',
    };
  }
}
