// The last step of a pass: downloads the modules and documents that the Rule Systems name, and avoids servers that fail.

import { serversIn } from '../../client/network/server-list.js';
import {
  documentCandidates,
  moduleCandidates,
  moduleUrlAt,
  type PassedOver,
  streamModule,
} from '../../client/rules/module-sources.js';
import { storedEvents } from '../../relay/store/queries.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { parseRuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { parseServerUrl } from '../../shared/server-url.js';
import type { CopyGap, Ledger } from '../ledger.js';
import { fetchOptionsOf, type MirrorSettings } from '../settings.js';
import { keepBlob } from '../store/store.js';
import type { Watch } from '../watch/watch.js';
import { writeToCache } from './cache.js';
import { documentsOf, saysItHolds } from './documents.js';

const DOWNLOADS_AT_ONCE = 16;
/** A server that has kept so many downloads waiting in vain, and given nothing since, is left out of the round. */
const MAX_STALLS = 16;
/** After so many modules that did not fit, the rest of the round is not downloaded just to be refused. */
const MAX_REFUSALS = 16;
const STALL_MS = 10_000;
const STALLING = 'not asked, as it keeps stalling';
const MAX_SHOWN_URL_LENGTH = 200;

interface Wanted {
  item: 'modules' | 'documents';
  digest: string;
  /** `link` is the address in a document's tag. */
  ruleSystems: Map<string, { publisher: string; urls: string[]; link?: string }>;
  /** The sources that hold one of those Rule Systems. */
  sources: Set<string>;
}

type ModuleGap = Pick<CopyGap, 'state' | 'reason'>;
type Outcome = 'copied' | 'held' | 'only hashed' | ModuleGap;

/** What one round learns of the servers, so that a dead one costs its timeouts once and not for every module. */
interface Round {
  ledger: Ledger;
  /** By origin, the stalls of each server whose last answer was a fault. */
  faulty: Map<string, number>;
  refusals: string[];
}

const originOf = (url: string): string => (URL.canParse(url) ? new URL(url).origin : url);

/** A relay without a blob store answers every path with a page, which says as much as a 404. */
const isWebPage = ({ outcome, sentWasm }: PassedOver): boolean => outcome === 'wrong' && !sentWasm;

function gapOf({ item, digest, sources }: Wanted, passedOver: readonly PassedOver[]): ModuleGap {
  const absentAt = passedOver.filter(({ outcome }) => outcome === 'absent').map(({ url }) => url);
  // A source with no blob store of its own lacks a module only if every server that it relies on does.
  const isAbsent =
    [...sources].every((source) => absentAt.includes(moduleUrlAt(source, digest) ?? '')) ||
    passedOver.every((place) => place.outcome === 'absent' || isWebPage(place));
  const reasons = passedOver.map((place) => {
    const url = place.url.replace(digest, '…').slice(0, MAX_SHOWN_URL_LENGTH);
    return `${url}: ${item === 'modules' && isWebPage(place) ? 'it sent something that is no module' : place.reason}`;
  });
  return { state: item === 'modules' && isAbsent ? 'absent' : 'missing', reason: reasons.join('; ') };
}

/** The modules and documents that selected Rule Systems name and that are not yet known to be held. */
export class ModuleFetcher {
  /** The digests of the documents that exist and could not be copied. */
  readonly lackedDocuments: Set<string> = new Set();
  /** By source. Each is told of the modules that come from its own address. */
  readonly watches: Map<string, Watch> = new Map();
  private readonly wanted = new Map<string, Wanted>();

  constructor(private readonly settings: MirrorSettings) {}

  /** Of the modules alone. */
  get size(): number {
    return [...this.wanted.values()].filter(({ item }) => item === 'modules').length;
  }

  digests(): string[] {
    return [...this.wanted.keys()];
  }

  /** Gives the digest of its module, if it is well formed. */
  want(event: NostrEvent, source: string): string | undefined {
    const ruleSystem = parseRuleSystem(event);
    if (ruleSystem instanceof Refusal) return undefined;
    const add = (item: Wanted['item'], digest: string, link?: string): void => {
      const known = this.wanted.get(digest);
      // Anyone can name another's module as a document, which must not make it optional.
      if (known?.item === 'modules' && item === 'documents') return;
      const wanted: Wanted =
        known?.item === item ? known : { item, digest, ruleSystems: new Map(), sources: new Set() };
      wanted.ruleSystems.set(event.id, { publisher: event.pubkey, urls: ruleSystem.urls, link });
      wanted.sources.add(source);
      this.wanted.set(digest, wanted);
    };
    add('modules', ruleSystem.digest);
    for (const { digest, url } of documentsOf(ruleSystem)) add('documents', digest, url);
    return ruleSystem.digest;
  }

  /** One try at each, entered in the ledger. Those not got stay wanted. A failing store throws. */
  async fetch(ledger: Ledger, digests: readonly string[] = this.digests()): Promise<void> {
    const round: Round = { ledger, faulty: new Map(), refusals: [] };
    // Modules first, so that they get what room there is.
    for (const item of ['modules', 'documents']) {
      await forEachAtOnce(digests, DOWNLOADS_AT_ONCE, async (digest) => {
        this.settings.signal?.throwIfAborted();
        const wanted = this.wanted.get(digest);
        if (wanted?.item === item) await this.fetchOne(wanted, round);
      });
    }
    for (const watch of this.watches.values()) await watch.save();
  }

  private async fetchOne(wanted: Wanted, round: Round): Promise<void> {
    const { item, digest } = wanted;
    const { store, cache } = this.settings;
    const record = await store.blobs.stat(digest);
    const isHeld = record && !store.losses.ofBlob(digest) && (await store.blobs.hasBytes(record));
    const outcome = isHeld ? 'held' : await this.download(wanted, round);
    if (typeof outcome !== 'string') {
      if (item === 'documents') this.lackedDocuments.add(digest);
      return round.ledger.lacks({ item, id: digest, ...outcome });
    }
    this.lackedDocuments.delete(digest);
    if (outcome !== 'only hashed') round.ledger.got(item, digest, outcome);
    if (item === 'modules' && cache !== undefined)
      for (const id of wanted.ruleSystems.keys()) await writeToCache(cache, store, id, digest);
    if (this.wanted.get(digest) === wanted) this.wanted.delete(digest);
  }

  /** Each place once, with the publisher under whose key a module from there is listed. */
  private async candidates({ item, digest, ruleSystems }: Wanted): Promise<Map<string, string>> {
    const { store, sources } = this.settings;
    const candidates = new Map<string, string>();
    for (const { publisher, urls, link } of ruleSystems.values()) {
      const servers: string[] = [];
      for await (const list of storedEvents(store.log, { kinds: [Kind.serverList], authors: [publisher] })) {
        servers.push(...serversIn(list));
      }
      const places = moduleCandidates({ digest, urls }, servers, sources);
      for (const url of item === 'modules' ? places : documentCandidates({ digest, url: link }, places)) {
        if (!candidates.has(url)) candidates.set(url, publisher);
      }
    }
    return candidates;
  }

  /** A module that was not got is a gap. A document is one only if a source says that it holds it. */
  private async unlessOnlyHashed(
    wanted: Wanted,
    gap: ModuleGap,
    passedOver: readonly PassedOver[],
    round: Round,
  ): Promise<Outcome> {
    if (wanted.item === 'modules') return gap;
    for (const source of wanted.sources) {
      const { origin } = parseServerUrl(source);
      const lacksIt = passedOver.some(({ url, outcome }) => originOf(url) === origin && outcome === 'absent');
      if (lacksIt || (round.faulty.get(origin) ?? 0) >= MAX_STALLS) continue;
      if (await saysItHolds(source, wanted.digest, fetchOptionsOf(this.settings))) return gap;
    }
    return 'only hashed';
  }

  /** Streams into the store, so that endless answers cost no memory. */
  private async download(wanted: Wanted, round: Round): Promise<Outcome> {
    const { faulty, refusals } = round;
    if (refusals.length >= MAX_REFUSALS)
      return this.unlessOnlyHashed(wanted, { state: 'refused', reason: String(refusals.at(-1)) }, [], round);
    const { digest } = wanted;
    const { store, maxModuleBytes: maxBytes, timeoutMs } = this.settings;
    const publishers = await this.candidates(wanted);
    const passedOver: PassedOver[] = [];

    function* worthAsking(): Iterable<string> {
      const isFaulty = (url: string): number => Number(faulty.has(originOf(url)));
      for (const url of [...publishers.keys()].sort((a, b) => isFaulty(a) - isFaulty(b))) {
        if ((faulty.get(originOf(url)) ?? 0) < MAX_STALLS) yield url;
        else passedOver.push({ url, outcome: 'failed', reason: STALLING, elapsedMs: 0 });
      }
    }
    const kept = await streamModule(
      digest,
      worthAsking(),
      { ...fetchOptionsOf(this.settings), maxBytes },
      async (bytes, url) => {
        const answer = await keepBlob(store, digest, bytes, publishers.get(url) as string);
        if (answer !== 'kept') return answer;
        faulty.delete(originOf(url));
        for (const source of wanted.sources)
          if (url.startsWith(`${parseServerUrl(source).origin}/${digest}`))
            this.watches.get(source)?.see(wanted.item, digest);
        return answer;
      },
      (place) => {
        passedOver.push(place);
        const origin = originOf(place.url);
        const hasStalled = place.elapsedMs > 0.9 * (timeoutMs ?? STALL_MS);
        if (place.outcome !== 'absent') faulty.set(origin, (faulty.get(origin) ?? 0) + Number(hasStalled));
      },
    );
    if (kept === undefined)
      return this.unlessOnlyHashed(wanted, gapOf(wanted, passedOver), passedOver, round);
    if (kept === 'kept') return 'copied';
    refusals.push(String(kept));
    return { state: 'refused', reason: String(kept) };
  }
}
