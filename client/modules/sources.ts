import { hash } from 'node:crypto';
import { Failure } from '../../shared/failure.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import { tryServerUrl } from '../../shared/server-url.js';
import { type FetchOptions, fetchBytes, StatusFailure } from '../network/guarded-fetch.js';

/** A place that was tried and did not give the module. */
export interface PassedOver {
  url: string;
  /** `absent` is a 404 or 410, `wrong` is other bytes, `forbidden` is an address that is not allowed. */
  outcome: 'absent' | 'wrong' | 'forbidden' | 'failed';
  reason: string;
}

export interface ModuleSearch {
  /** Its bytes hash to the digest. */
  found?: { bytes: Uint8Array; url: string };
  passedOver: PassedOver[];
}

/** For the `url` tags and the server list each, so that a long one cannot crowd out the other sources. */
export const MAX_CANDIDATES_PER_SOURCE = 8;

/** Where a Blossom server has a module. Undefined if `server` is no server address. */
export function moduleUrlAt(server: string, digest: string): string | undefined {
  const origin = tryServerUrl(server)?.origin;
  return origin && `${origin}/${digest}.wasm`;
}

/** The `url` tags, then the publisher's kind 10063 servers, then the relays' origins; each URL once. */
export function moduleCandidates(
  { digest, urls }: Pick<RuleSystem, 'digest' | 'urls'>,
  listedServers: readonly string[],
  relays: readonly string[],
): string[] {
  const at = (servers: readonly string[]): string[] =>
    servers.flatMap((server) => moduleUrlAt(server, digest) ?? []);
  const few = (candidates: string[]): string[] =>
    [...new Set(candidates)].slice(0, MAX_CANDIDATES_PER_SOURCE);
  return [...new Set([...few(urls), ...few(at(listedServers)), ...at(relays)])];
}

function outcomeOf(failure: Failure): PassedOver['outcome'] {
  if (failure instanceof StatusFailure && [404, 410].includes(failure.status)) return 'absent';
  return failure.kind === 'usage' ? 'forbidden' : 'failed';
}

/** Tries the candidates in order, under the guard, until one gives bytes that hash to `digest`. */
export async function fetchModule(
  digest: string,
  candidates: readonly string[],
  options: FetchOptions = {},
): Promise<ModuleSearch> {
  const passedOver: PassedOver[] = [];
  for (const url of candidates) {
    try {
      const bytes = await fetchBytes(url, options);
      const actual = hash('sha256', bytes);
      if (actual === digest) return { found: { bytes, url }, passedOver };
      passedOver.push({ url, outcome: 'wrong', reason: `it sent other bytes, with SHA-256 ${actual}` });
    } catch (error) {
      options.signal?.throwIfAborted();
      if (!(error instanceof Failure)) throw error;
      passedOver.push({ url, outcome: outcomeOf(error), reason: error.message });
    }
  }
  return { passedOver };
}
