import { npubEncode } from 'nostr-tools/nip19';
import { Failure } from '../../shared/failure.js';
import { KERNEL_ABI } from '../../shared/module/abi.js';
import { parseRuleSystem, type RuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseEventReference, parsePublicKey } from '../../shared/nostr/identifiers.js';
import {
  checkProofOfWork,
  committedTarget,
  DEFAULT_MIN_POW_BITS,
  leadingZeroBits,
} from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { formatBytes, printable } from '../../shared/printable.js';
import { parseServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { readCachedEvent, readCachedModule, writeCachedEvent, writeCachedModule } from '../modules/cache.js';
import { identifyModule } from '../modules/identity.js';
import { attempt } from '../network/attempt.js';
import { findEvent, findModule, type Sources } from './sources.js';

export interface VerifyOptions {
  /** Hex, `note` or `nevent`, whose relay hints are used too. */
  id: string;
  relays?: readonly string[];
  /** The public key that must have signed the event. */
  publisher?: string;
  /** A directory of `<id>.json` and `<digest>.wasm`: read first, and filled with what is fetched. */
  cacheDirectory?: string;
  /** Follows an event's URLs to private addresses too. */
  allowPrivate?: boolean;
  /** How long a server may stay silent, and the module may run. */
  timeoutMs?: number;
  /** Aborting rejects with the signal's reason. */
  signal?: AbortSignal;
}

export type CheckName = 'event' | 'publisher' | 'tags' | 'work' | 'module' | 'abi';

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
}

const MAX_RELAY_HINTS = 4;
const STATUS_AFTER = { passed: 'verified', failed: 'non-conforming', unknown: 'unverified' } as const;

/** Notes a check's outcome, and says whether to go on. */
type Note = (name: CheckName, outcome: keyof typeof STATUS_AFTER, detail: string) => boolean;

function checkEvent(event: NostrEvent, publisher: string | undefined, note: Note): RuleSystem | undefined {
  if (publisher !== undefined) {
    if (event.pubkey !== publisher) {
      note('publisher', 'failed', `signed by ${npubEncode(event.pubkey)}, not by ${npubEncode(publisher)}`);
      return undefined;
    }
    note('publisher', 'passed', 'signed by the expected key');
  }
  const ruleSystem = parseRuleSystem(event);
  if (ruleSystem instanceof Refusal) {
    note('tags', 'failed', ruleSystem.reason);
    return undefined;
  }
  note('tags', 'passed', `game ${ruleSystem.game}, module ${ruleSystem.digest}`);
  const tooLittle = checkProofOfWork(event, DEFAULT_MIN_POW_BITS);
  const work =
    tooLittle?.reason ?? `${leadingZeroBits(event.id)} bits, committed to ${committedTarget(event)}`;
  return note('work', tooLittle ? 'failed' : 'passed', work) ? ruleSystem : undefined;
}

async function checkModule(
  bytes: Uint8Array,
  { abi, game }: RuleSystem,
  options: VerifyOptions,
  note: Note,
): Promise<boolean> {
  if (abi !== KERNEL_ABI) return note('abi', 'unknown', `cannot run ${abi}; only ${KERNEL_ABI} is known`);
  const identity = await attempt(identifyModule(bytes, options));
  if (identity instanceof Failure) return note('abi', 'unknown', identity.message);
  if ('breach' in identity) return note('abi', 'failed', identity.breach);
  if (identity.game === game)
    return note('abi', 'passed', `keeps the profile, and answers ${abi} and ${game}`);
  return note(
    'abi',
    'failed',
    `the module says that its game is "${printable(identity.game, 64)}", not "${game}"`,
  );
}

function sourcesOf(options: VerifyOptions, hints: string[], result: VerifyResult): Sources {
  const named = (options.relays ?? []).map((relay) => parseServerUrl(relay).relay);
  const hinted = hints.flatMap((hint) => tryServerUrl(hint)?.relay ?? []).slice(0, MAX_RELAY_HINTS);
  const { allowPrivate, signal, timeoutMs } = options;
  return {
    relays: [...new Set([...named, ...hinted])],
    fetching: { named, allowPrivate, signal, idleTimeoutMs: timeoutMs },
    passOver: (url, reason) => result.passedOver.push({ url, reason }),
  };
}

/**
 * Checks a Rule System and its module, trusting no server. Every finding is a result: it rejects only for
 * wrong options, a cache that cannot be read or written, or an abort.
 */
export async function verify(options: VerifyOptions): Promise<VerifyResult> {
  const { id, relays: hints } = parseEventReference(options.id);
  const publisher = options.publisher === undefined ? undefined : parsePublicKey(options.publisher);
  const cache = options.cacheDirectory;
  const result: VerifyResult = { status: 'unverified', id, checks: [], passedOver: [] };
  const sources = sourcesOf(options, hints, result);
  if (sources.relays.length === 0 && !cache) {
    throw new Failure('usage', 'name a relay (--relay) or a cache directory (--cache)');
  }
  const note: Note = (name, outcome, detail) => {
    result.checks.push({ name, outcome, detail });
    if (outcome !== 'passed' || name === 'abi') result.status = STATUS_AFTER[outcome];
    return outcome === 'passed';
  };

  const cachedEvent = cache ? await readCachedEvent(cache, id) : undefined;
  const event = cachedEvent ?? (await findEvent(id, sources));
  if (!event) {
    note('event', 'unknown', `no true copy was found${cache ? ', in the cache either' : ''}`);
    return result;
  }
  result.event = event;
  note('event', 'passed', `true id and signature, by ${npubEncode(event.pubkey)}`);
  const ruleSystem = checkEvent(event, publisher, note);
  if (!ruleSystem) return result;
  const { game, abi, digest, urls } = ruleSystem;
  Object.assign(result, { game, abi, digest });

  const cachedModule = cache ? await readCachedModule(cache, digest) : undefined;
  const fetched = cachedModule ? undefined : await findModule(event.pubkey, ruleSystem, sources);
  const bytes = cachedModule ?? fetched?.bytes;
  options.signal?.throwIfAborted();
  if (!bytes) {
    note('module', 'unknown', 'no server gave bytes with that digest');
    return result;
  }
  const caveat =
    fetched && !urls.includes(fetched.url) ? " (no url tag, so Sashité's client would not find it)" : '';
  const origin = fetched ? printable(fetched.url) : 'the cache';
  note('module', 'passed', `${formatBytes(bytes.length)} with that digest, from ${origin}${caveat}`);
  await checkModule(bytes, ruleSystem, options, note);

  if (cache && result.status !== 'non-conforming') {
    if (!cachedModule) await writeCachedModule(cache, bytes);
    if (!cachedEvent) await writeCachedEvent(cache, event);
  }
  return result;
}
