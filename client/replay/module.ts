import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { printable } from '../../shared/printable.js';
import { readCachedEvent, readCachedModule, writeCachedEvent } from '../modules/cache.js';
import { type VerifyOptions, type VerifyResult, verify } from '../verify/verify.js';

export interface VerifiedModule {
  bytes: Uint8Array;
  digest: string;
  publisher: string;
}

const MAX_PLACES_NAMED = 3;

function failureOf({ id, status, checks, passedOver }: VerifyResult): Failure {
  const last = checks.at(-1);
  if (status === 'non-conforming' || last?.name === 'abi') {
    const kind = status === 'non-conforming' ? 'failed' : 'unavailable';
    return new Failure(kind, `the Rule System ${id} is ${status}: ${last?.detail}`);
  }
  const what = `${last?.name === 'module' ? 'the module of ' : ''}the Rule System ${id}`;
  const places = passedOver
    .slice(0, MAX_PLACES_NAMED)
    .map(({ url, reason }) => ` (${printable(url, 160)}: ${printable(reason, 160)})`);
  return new Failure(
    'unavailable',
    `${what} was not found${places.join('')}; name a --relay or a --cache that has it`,
  );
}

async function throughCache(
  cache: string,
  options: VerifyOptions,
  event?: NostrEvent,
): Promise<VerifiedModule> {
  if (event && !(await readCachedEvent(cache, event.id))) await writeCachedEvent(cache, event);
  const result = await verify({ ...options, cacheDirectory: cache });
  if (result.status !== 'verified' || !result.digest || !result.event) throw failureOf(result);
  const bytes = await readCachedModule(cache, result.digest);
  if (!bytes) throw new Failure('unavailable', 'the module vanished from the cache');
  return { bytes, digest: result.digest, publisher: result.event.pubkey };
}

/** The module of a Rule System that `verify` passes. `event` is an authentic copy that is already at hand. */
export async function verifiedModule(options: VerifyOptions, event?: NostrEvent): Promise<VerifiedModule> {
  if (options.cacheDirectory) return throughCache(options.cacheDirectory, options, event);
  const cache = await mkdtemp(join(tmpdir(), 'rulekeep-replay-'));
  try {
    return await throughCache(cache, options, event);
  } finally {
    await rm(cache, { recursive: true, force: true });
  }
}
