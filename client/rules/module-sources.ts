// Where a module may be found, and the one way of fetching it from there.

import { createHash } from 'node:crypto';
import { Failure } from '../../shared/failure.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import { hasWasmMagic } from '../../shared/module/wasm-profile.js';
import { tryServerUrl } from '../../shared/server-url.js';
import { type FetchOptions, guardedFetch, StatusFailure } from '../network/guarded-fetch.js';

/** A place that was tried and did not give the module. */
export interface PassedOver {
  url: string;
  /** `absent` is a 404 or 410, `wrong` is other bytes, `forbidden` is an address that is not allowed. */
  outcome: 'absent' | 'wrong' | 'forbidden' | 'failed';
  reason: string;
  /** Whether what it sent began like a module. */
  sentWasm?: boolean;
  elapsedMs: number;
}

/** For the `url` tags and the server list each, so that a long one cannot crowd out the other sources. */
const MAX_CANDIDATES_PER_SOURCE = 8;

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
  maxPerSource: number = MAX_CANDIDATES_PER_SOURCE,
): string[] {
  const at = (servers: readonly string[]): string[] =>
    servers.flatMap((server) => moduleUrlAt(server, digest) ?? []);
  const few = (candidates: string[]): string[] => [...new Set(candidates)].slice(0, maxPerSource);
  return [...new Set([...few(urls), ...few(at(listedServers)), ...at(relays)])];
}

/** What a Rule System names by digest beside its module: its specification, or the report of `inspect`. */
export interface Document {
  digest: string;
  url?: string;
}

/** The Blossom servers come before the tag's link, which is often a page about the document and not its bytes. */
export function documentCandidates({ digest, url }: Document, moduleUrls: readonly string[]): string[] {
  const servers = moduleUrls.flatMap(
    (moduleUrl) => (/^https?:/i.test(moduleUrl) && tryServerUrl(moduleUrl)?.origin) || [],
  );
  const isOnServer = url?.includes(digest) && servers.includes(tryServerUrl(url)?.origin ?? '');
  return [
    ...new Set([...servers.map((server) => `${server}/${digest}`), ...(url && !isOnServer ? [url] : [])]),
  ];
}

function outcomeOf(failure: Failure): PassedOver['outcome'] {
  if (failure instanceof StatusFailure && [404, 410].includes(failure.status)) return 'absent';
  return failure.kind === 'usage' ? 'forbidden' : 'failed';
}

/** Carries a server's failure out through `keep`, whose own failures must not be blamed on the server. */
class BadSource extends Error {
  constructor(readonly passedOver: PassedOver) {
    super(passedOver.reason);
  }
}

async function* checkedBytes(url: string, digest: string, options: FetchOptions): AsyncGenerator<Uint8Array> {
  const startedAtMs = performance.now();
  const hash = createHash('sha256');
  let sentWasm: boolean | undefined;
  const badSource = (outcome: PassedOver['outcome'], reason: string): BadSource =>
    new BadSource({ url, outcome, reason, sentWasm, elapsedMs: performance.now() - startedAtMs });
  try {
    for await (const chunk of guardedFetch(url, options)) {
      sentWasm ??= hasWasmMagic(chunk);
      hash.update(chunk);
      yield chunk;
    }
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error instanceof Failure ? badSource(outcomeOf(error), error.message) : error;
  }
  const actual = hash.digest('hex');
  if (actual !== digest) throw badSource('wrong', `it sent other bytes, with SHA-256 ${actual}`);
}

/**
 * Tries the candidates in order, under the address guard, and streams each answer into `keep`. The stream
 * ends only if it hashes to `digest`; otherwise it throws, and `keep` must let that error through.
 * A candidate is drawn only once the one before it has been passed over.
 */
export async function streamModule<T>(
  digest: string,
  candidates: Iterable<string>,
  options: FetchOptions,
  keep: (bytes: AsyncIterable<Uint8Array>, url: string) => Promise<T>,
  onPassedOver: (place: PassedOver) => void,
): Promise<T | undefined> {
  for (const url of candidates) {
    try {
      return await keep(checkedBytes(url, digest, options), url);
    } catch (error) {
      if (!(error instanceof BadSource)) throw error;
      onPassedOver(error.passedOver);
    }
  }
  return undefined;
}

/** The first place that serves the bytes, which are hashed and not kept. */
export async function findServing(
  digest: string,
  candidates: Iterable<string>,
  options: FetchOptions,
): Promise<{ url?: string; passedOver: PassedOver[] }> {
  const passedOver: PassedOver[] = [];
  const drain = async (bytes: AsyncIterable<Uint8Array>, url: string): Promise<string> => {
    for await (const _ of bytes);
    return url;
  };
  return {
    url: await streamModule(digest, candidates, options, drain, (place) => passedOver.push(place)),
    passedOver,
  };
}

export interface FetchedModule {
  bytes: Uint8Array;
  url: string;
}

/** `streamModule`, collected in memory. */
export async function fetchModule(
  digest: string,
  candidates: Iterable<string>,
  options: FetchOptions = {},
): Promise<{ found?: FetchedModule; passedOver: PassedOver[] }> {
  const passedOver: PassedOver[] = [];
  const collect = async (bytes: AsyncIterable<Uint8Array>, url: string): Promise<FetchedModule> => {
    // Node's `buffer` would go through a `Blob`, and so hold a large module three times.
    const chunks: Uint8Array[] = [];
    for await (const chunk of bytes) chunks.push(chunk);
    return { bytes: Buffer.concat(chunks), url };
  };
  const found = await streamModule(digest, candidates, options, collect, (place) => passedOver.push(place));
  return { found, passedOver };
}
