// Uploads the module to the Blossom servers, and reads it back.

import { npubEncode } from 'nostr-tools/nip19';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import { encodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { publicKeyOf, signEvent } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { fetchModule, moduleUrlAt } from '../modules/sources.js';
import { attempt, combineFailures, failuresIn } from '../network/attempt.js';
import { type FetchOptions, fetchBytes, jsonObjectIn, StatusFailure } from '../network/guarded-fetch.js';
import type { PublishJob } from './options.js';
import { checkReach, reachOfServer } from './reach.js';

const UPLOAD_TIMEOUT_MS = 10 * 60_000;
/** A server may check and sync a large module before it answers. */
const UPLOAD_IDLE_TIMEOUT_MS = 30_000;
const MAX_DESCRIPTOR_BYTES = 64 * 1024;
/** A token is dated this far back, so that a server whose clock is behind ours takes it. */
const CLOCK_SKEW_SECONDS = 30;
/** The answers to BUD-06's question that settle it. Any other may mean that the server lacks BUD-06. */
const FINAL_REFUSALS: readonly number[] = [401, 402, 403, 413, 507];

export function fetchOptionsOf(job: PublishJob): FetchOptions {
  const { allowPrivate, signal, timeoutMs } = job;
  return { named: [...job.relays, ...job.servers], allowPrivate, signal, idleTimeoutMs: timeoutMs };
}

/** BUD-11. */
function authorization(secretKey: Uint8Array, digest: string): string {
  const now = unixSeconds();
  const tags = [
    ['t', 'upload'],
    ['x', digest],
    ['expiration', String(now + UPLOAD_TIMEOUT_MS / 1000)],
  ];
  const template = {
    kind: Kind.blossomAuth,
    created_at: now - CLOCK_SKEW_SECONDS,
    tags,
    content: 'Upload a module',
  };
  return encodeToken(signEvent(template, secretKey));
}

/** Gives the origin under which the server says that it has the blob. */
async function upload(job: PublishJob, server: string, digest: string): Promise<string | undefined> {
  const url = `${server}/upload`;
  const options = { ...fetchOptionsOf(job), maxBytes: MAX_DESCRIPTOR_BYTES };
  const headers = {
    'x-sha-256': digest,
    ...(job.secretKey && { authorization: authorization(job.secretKey, digest) }),
  };
  // Asking first brings the reason for a refusal, which a connection cut in mid-upload would lose.
  const question = { 'x-content-type': 'application/wasm', 'x-content-length': String(job.module.length) };
  const answer = await attempt(
    fetchBytes(url, { ...options, method: 'HEAD', headers: { ...headers, ...question } }),
  );
  if (answer instanceof StatusFailure && FINAL_REFUSALS.includes(answer.status)) throw answer;
  const reply = await fetchBytes(url, {
    ...options,
    method: 'PUT',
    headers: { ...headers, 'content-type': 'application/wasm' },
    body: job.module,
    idleTimeoutMs: job.timeoutMs ?? UPLOAD_IDLE_TIMEOUT_MS,
    totalTimeoutMs: UPLOAD_TIMEOUT_MS,
  });
  const descriptor = jsonObjectIn(reply);
  // Some plain relays answer 200 and their home page to anything.
  if (!descriptor) throw new StatusFailure(200, 'the answer is no blob descriptor');
  return typeof descriptor.url === 'string' ? tryServerUrl(descriptor.url)?.origin : undefined;
}

function remedyFor(status: number, secretKey: Uint8Array | undefined): string {
  if (status === 401 || status === 403) {
    if (!secretKey) return 'give a key that may upload there with --key';
    const npub = npubEncode(publicKeyOf(secretKey));
    if (status === 401) return "check this computer's clock";
    return `ask its operator to allow your key (rulekeep serve --publisher ${npub})`;
  }
  if (status === 429 || (status >= 500 && status !== 501 && status !== 507)) return 'try again later';
  if ([402, 413, 415, 507].includes(status)) return 'name another blob server with --server';
  return 'if it is no Blossom server, name one with --server';
}

function uploadFailure(job: PublishJob, server: string, failure: Failure): Failure {
  const what = `${server} did not take the module (${failure.message})`;
  if (!(failure instanceof StatusFailure)) return new Failure('unavailable', what);
  const kind = failure.status >= 500 || failure.status === 429 ? 'unavailable' : 'failed';
  return new Failure(kind, `${what}: ${remedyFor(failure.status, job.secretKey)}`);
}

/** An operator reaches their own public relay over loopback; its descriptor gives that away. */
async function checkAdvertisedReach(job: PublishJob, server: string, advertised: string): Promise<void> {
  if (advertised === server) return;
  if (!job.relays.some((relay) => parseServerUrl(relay).origin === server)) return;
  if ((await reachOfServer(advertised, job)) !== 'public') return;
  await checkReach([server], [advertised], job, `use --server ${advertised}`);
}

/** As Sashité's client does it: a plain GET with no token. */
async function checkServed(job: PublishJob, url: string, digest: string): Promise<Failure | undefined> {
  const [miss] = (await fetchModule(digest, [url], fetchOptionsOf(job))).passedOver;
  if (!miss) return undefined;
  const remedy = miss.outcome === 'forbidden' ? ': name it with --server, or use --allow-private' : '';
  const kind = miss.outcome === 'failed' ? 'unavailable' : 'failed';
  return new Failure(kind, `${printable(url)} does not serve the module (${miss.reason})${remedy}`);
}

async function storeAt(job: PublishJob, server: string, digest: string): Promise<void> {
  const uploaded = await attempt(upload(job, server, digest));
  if (typeof uploaded === 'string') await checkAdvertisedReach(job, server, uploaded);
  // A refused upload does no harm if the server has the module already.
  const notServed = await checkServed(job, moduleUrlAt(server, digest) ?? '', digest);
  if (notServed) throw uploaded instanceof Failure ? uploadFailure(job, server, uploaded) : notServed;
}

/** Uploads to every server, and returns only when each of them and each `url` has served the right bytes. */
export async function storeModule(job: PublishJob, { digest, urls }: RuleSystem): Promise<void> {
  const uploaded = job.servers.map((server) => moduleUrlAt(server, digest));
  const outcomes = await Promise.all(job.servers.map((server) => attempt(storeAt(job, server, digest))));
  for (const url of urls) {
    if (!uploaded.includes(url)) outcomes.push(await checkServed(job, url, digest));
  }
  const failures = failuresIn(outcomes);
  if (failures.length > 0) throw combineFailures(failures, 'No event was sent.');
}
