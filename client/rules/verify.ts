// `verify`: the checks of a Rule System, then its specification, its report and its copies.

import { Failure } from '../../shared/failure.js';
import { type EventReference, parseEventReference } from '../../shared/nostr/identifiers.js';
import { relaysToAsk } from '../network/relay-list.js';
import { RelayPool } from '../network/relay-pool.js';
import { type AtHand, placesOf, type VerifyOptions, type VerifyResult, verifyAndLoad } from './check.js';
import { countCopies } from './copies.js';
import { type RuleSources, relayOptionsOf } from './event-sources.js';
import { rememberMirrors, withKnownMirrors } from './known-mirrors.js';
import { documentCandidates, findServing } from './module-sources.js';

/** The work shares one socket to each relay. */
export async function withSources<T>(
  options: Omit<VerifyOptions, 'id'>,
  hints: readonly string[],
  work: (sources: RuleSources) => Promise<T>,
): Promise<T> {
  const places = placesOf(options, hints);
  const pool = new RelayPool(relayOptionsOf(places.fetching, options.signal));
  try {
    return await work({ ...places, pool, passOver: () => {} });
  } finally {
    pool.close();
  }
}

/** `verify`, with what the Rule System names beside its module, and its copies. */
export async function verifyFrom(
  reference: EventReference,
  options: Omit<VerifyOptions, 'id'>,
  sources: RuleSources,
  atHand: AtHand,
): Promise<VerifyResult> {
  const { result, ruleSystem, from } = await verifyAndLoad(reference, options, atHand);
  if (!result.event || !ruleSystem) return result;
  if (from !== undefined) await rememberMirrors(reference, options);
  const { minCopies, signal } = options;
  if (minCopies !== undefined)
    result.copies = await countCopies(result.event, ruleSystem, minCopies, sources);
  const holders = result.copies?.servers.filter(({ holds }) => holds).map(({ url }) => url) ?? [];
  const homes = from === undefined ? holders : [from, ...holders];
  for (const name of ['spec', 'report'] as const) {
    const document = ruleSystem[name];
    if (!document) continue;
    const candidates = homes.length === 0 ? [] : documentCandidates(document, homes);
    const { url = null } = await findServing(document.digest, candidates, sources.fetching);
    result[name] = homes.length === 0 ? document : { ...document, servedAt: url };
  }
  if (ruleSystem.source) result.source = ruleSystem.source;
  signal?.throwIfAborted();
  return result;
}

/**
 * Checks a Rule System and its module, trusting no server. Every finding is a result: it rejects only for
 * wrong options, a cache that cannot be read or written, or an abort.
 */
export async function verify(options: VerifyOptions): Promise<VerifyResult> {
  const reference = await withKnownMirrors(parseEventReference(options.id), options);
  if (relaysToAsk(options.relays, reference.relays).relays.length === 0 && !options.cacheDirectory) {
    throw new Failure('usage', 'name a relay (--relay) or a cache directory (--cache)');
  }
  const { minCopies = 1 } = options;
  if (!Number.isInteger(minCopies) || minCopies < 1)
    throw new Failure('usage', 'minCopies is a whole number from 1');
  return withSources(options, reference.relays, (sources) => verifyFrom(reference, options, sources, {}));
}
