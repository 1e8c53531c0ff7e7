// Checks one Rule System and its module. verify.ts adds what else it names, and who holds copies.

import { hash } from 'node:crypto';
import { npubEncode } from 'nostr-tools/nip19';
import {
  CheckFailure,
  type CheckName,
  checkModule,
  checkRuleSystem,
  type OnPassed,
} from '../../shared/module/checks.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type EventReference, parsePublicKey } from '../../shared/nostr/identifiers.js';
import { formatBytes, printable } from '../../shared/printable.js';
import { relaysToAsk } from '../network/relay-list.js';
import type { RelayPool } from '../network/relay-pool.js';
import { readCachedEvent, readCachedModule, writeCachedEvent, writeCachedModule } from './cache.js';
import type { Copies } from './copies.js';
import { findEvent, findModule, type RuleSources } from './event-sources.js';
import type { Document } from './module-sources.js';
import { processSandbox } from './run/sandbox.js';

export interface VerifyOptions {
  /** Hex, `note` or `nevent`, whose relay hints are used too. */
  id: string;
  relays?: readonly string[];
  /** The public key that must have signed the event. */
  publisher?: string;
  /** More keys, any of which may have signed it. */
  publishers?: readonly string[];
  /** A directory of `<id>.json` and `<digest>.wasm`: read first, and filled with what is fetched. */
  cacheDirectory?: string;
  /** Asks every server and relay for its copy, and counts the origins that serve the module against this number. */
  minCopies?: number;
  /** Follows an event's URLs to private addresses too. */
  allowPrivate?: boolean;
  /** How long a server may stay silent, and the module may run. */
  timeoutMs?: number;
  /** Aborting rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface VerifyResult {
  /** `non-conforming` rests on proof. Whatever a server or a timeout could cause is `unverified`. */
  status: 'verified' | 'non-conforming' | 'unverified';
  id: string;
  /** In order, ending at the first that did not pass. Details are for people; their wording may change. */
  checks: { name: CheckName; outcome: 'passed' | 'failed' | 'unknown'; detail: string }[];
  /** The relays and servers that were tried in vain. */
  passedOver: { url: string; reason: string }[];
  /** Once its id and signature have been checked. */
  event?: NostrEvent;
  /** From the tags, once they have been checked. */
  game?: string;
  abi?: string;
  digest?: string;
  /** `servedAt` gave bytes with that digest just now. Neither is looked for if the module came from the cache. */
  spec?: FoundDocument;
  report?: FoundDocument;
  /** The publisher's word, which is not checked. */
  source?: { url: string; commit: string };
  /** With `minCopies`, once the tags have been checked. Too few copies leave `status` as it is. */
  copies?: Copies;
}

export interface FoundDocument extends Document {
  /** Null if it was looked for in vain. */
  servedAt?: string | null;
}

/** What the caller already has, and need not be looked for. */
export interface AtHand {
  /** Open connections to the relays. */
  pool?: RelayPool;
  /** An authentic copy of the Rule System. */
  event?: NostrEvent;
  /** Asked for bytes that may be the module. They are used if they have its digest. */
  module?(digest: string): Promise<Uint8Array | undefined> | Uint8Array | undefined;
}

/** It has no `url` if it was not fetched. */
interface LoadedModule {
  bytes: Uint8Array;
  url?: string;
}

async function moduleAtHand(
  atHand: AtHand,
  digest: string,
  sources: RuleSources,
): Promise<Uint8Array | undefined> {
  const bytes = await atHand.module?.(digest);
  if (!bytes || hash('sha256', bytes) === digest) return bytes;
  sources.passOver('the copy at hand', 'it has another digest');
  return undefined;
}

export function placesOf(
  options: Omit<VerifyOptions, 'id'>,
  hints: readonly string[],
): Pick<RuleSources, 'relays' | 'fetching'> {
  const { allowPrivate, signal, timeoutMs } = options;
  const { named, relays } = relaysToAsk(options.relays, hints);
  return { relays, fetching: { named, allowPrivate, signal, idleTimeoutMs: timeoutMs } };
}

function moduleDetail({ bytes, url }: LoadedModule, urlTags: readonly string[]): string {
  const isUntagged = url && !urlTags.includes(url);
  const caveat = isUntagged ? " (no url tag serves it, so Sashité's client would not find it)" : '';
  return `${formatBytes(bytes.length)} with that digest, from ${printable(url ?? 'the cache')}${caveat}`;
}

/**
 * `verify` for a caller that goes on to run the module, whose bytes come with the result.
 *
 * @param minBits The work to ask for, if not the default.
 */
export async function verifyAndLoad(
  { id, relays: hints }: EventReference,
  options: Omit<VerifyOptions, 'id'>,
  atHand: AtHand = {},
  minBits?: number,
): Promise<{ result: VerifyResult; bytes?: Uint8Array; ruleSystem?: RuleSystem; from?: string }> {
  const { cacheDirectory: cache, signal } = options;
  const publishers = [options.publisher ?? [], options.publishers ?? []].flat().map(parsePublicKey);

  const result: VerifyResult = { status: 'unverified', id, checks: [], passedOver: [] };
  const sources: RuleSources = {
    ...placesOf(options, hints),
    pool: atHand.pool,
    passOver: (url, reason) => result.passedOver.push({ url, reason }),
  };
  const pass: OnPassed = (name, detail) => result.checks.push({ name, outcome: 'passed', detail });

  const cachedEvent = cache ? await readCachedEvent(cache, id) : undefined;
  const event = atHand.event ?? cachedEvent ?? (await findEvent(id, sources));
  let cached: Uint8Array | undefined;
  let module: LoadedModule | undefined;
  let ruleSystem: RuleSystem | undefined;
  try {
    const alsoCache = cache ? ', in the cache either' : '';
    if (!event) throw new CheckFailure('event', 'unavailable', `no true copy was found${alsoCache}`);
    result.event = event;
    pass('event', `true id and signature, by ${npubEncode(event.pubkey)}`);
    ruleSystem = checkRuleSystem(event, { publishers, onPassed: pass, minBits });
    const { game, abi, digest, urls } = ruleSystem;
    Object.assign(result, { game, abi, digest });

    cached = cache ? await readCachedModule(cache, digest) : undefined;
    const local = cached ?? (await moduleAtHand(atHand, digest, sources));
    module = local ? { bytes: local } : await findModule(event.pubkey, ruleSystem, sources);
    signal?.throwIfAborted();
    if (!module) throw new CheckFailure('module', 'unavailable', 'no server gave bytes with that digest');
    pass('module', moduleDetail(module, urls));

    await checkModule(processSandbox(options), module.bytes, ruleSystem);
    pass('abi', `keeps the profile, and answers ${abi} and ${game}`);
    result.status = 'verified';
  } catch (error) {
    if (!(error instanceof CheckFailure)) throw error;
    const outcome = error.kind === 'failed' ? 'failed' : 'unknown';
    result.checks.push({ name: error.check, outcome, detail: error.message });
    if (outcome === 'failed') result.status = 'non-conforming';
  }

  if (cache && event && module && result.status !== 'non-conforming') {
    if (!cached) await writeCachedModule(cache, module.bytes);
    if (!cachedEvent) await writeCachedEvent(cache, event);
  }
  return { result, bytes: module?.bytes, ruleSystem, from: module?.url };
}

/** The status as people read it. A Rule System by another key than those expected may well conform. */
export function statusInWords({ status, checks }: VerifyResult): string {
  const last = checks.at(-1);
  return last?.name === 'publisher' && last.outcome === 'failed' ? 'unrecognised' : status;
}
