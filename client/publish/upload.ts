// Uploads the module and what goes with it to the Blossom servers, and reads them back.

import { hash } from 'node:crypto';
import { npubEncode } from 'nostr-tools/nip19';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import { encodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Signer } from '../../shared/nostr/signer.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { fetchModule } from '../modules/sources.js';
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

export type Uploader = Pick<
  PublishJob,
  'relays' | 'servers' | 'signer' | 'allowPrivate' | 'timeoutMs' | 'signal' | 'dryRun'
>;

export interface Blob {
  /** What messages call it. */
  name: string;
  type: string;
  extension: string;
  digest: string;
  bytes: Uint8Array;
}

export function moduleBlob(digest: string, bytes: Uint8Array): Blob {
  return { name: 'module', type: 'application/wasm', extension: 'wasm', digest, bytes };
}

export function reportBlob(text: string | Uint8Array): Blob {
  const bytes = Buffer.from(text);
  return {
    name: 'report',
    type: 'application/json',
    extension: 'json',
    digest: hash('sha256', bytes),
    bytes,
  };
}

/** A file of no known binary type goes as text. */
export async function documentBlob(name: string, bytes: Uint8Array): Promise<Blob> {
  const { fileTypeFromBuffer } = await import('file-type');
  const { mime = 'text/plain', ext = 'txt' } = (await fileTypeFromBuffer(bytes)) ?? {};
  return { name, type: mime, extension: ext, digest: hash('sha256', bytes), bytes };
}

export function blobUrlAt(server: string, { digest, extension }: Blob): string {
  return `${server}/${digest}.${extension}`;
}

export function fetchOptionsOf(job: Uploader): FetchOptions {
  const { allowPrivate, signal, timeoutMs } = job;
  return { named: [...job.relays, ...job.servers], allowPrivate, signal, idleTimeoutMs: timeoutMs };
}

/** BUD-11. With `host`, the server cannot pass the token on to another. */
async function authorization(signer: Signer, { name, digest }: Blob, host?: string): Promise<string> {
  const now = unixSeconds();
  const tags = [
    ['t', 'upload'],
    ['x', digest],
    ['expiration', String(now + UPLOAD_TIMEOUT_MS / 1000)],
    ...(host === undefined ? [] : [['server', host]]),
  ];
  const template = {
    kind: Kind.blossomAuth,
    created_at: now - CLOCK_SKEW_SECONDS,
    tags,
    content: `Upload a ${name}`,
  };
  return encodeToken(await signer.sign(template));
}

async function uploadWith(
  job: Uploader,
  server: string,
  blob: Blob,
  token?: string,
): Promise<string | undefined> {
  const url = `${server}/upload`;
  const options = { ...fetchOptionsOf(job), maxBytes: MAX_DESCRIPTOR_BYTES };
  const headers = {
    'x-sha-256': blob.digest,
    ...(token && { authorization: token }),
  };
  // Asking first brings the reason for a refusal, which a connection cut in mid-upload would lose.
  const question = { 'x-content-type': blob.type, 'x-content-length': String(blob.bytes.length) };
  const answer = await attempt(
    fetchBytes(url, { ...options, method: 'HEAD', headers: { ...headers, ...question } }),
  );
  if (answer instanceof StatusFailure && FINAL_REFUSALS.includes(answer.status)) throw answer;
  if (job.dryRun) {
    if (answer instanceof Failure) throw answer;
    return undefined;
  }
  const reply = await fetchBytes(url, {
    ...options,
    method: 'PUT',
    headers: { ...headers, 'content-type': blob.type },
    body: blob.bytes,
    idleTimeoutMs: job.timeoutMs ?? UPLOAD_IDLE_TIMEOUT_MS,
    totalTimeoutMs: UPLOAD_TIMEOUT_MS,
  });
  const descriptor = jsonObjectIn(reply);
  // Some plain relays answer 200 and their home page to anything.
  if (!descriptor) throw new StatusFailure(200, 'the answer is no blob descriptor');
  return typeof descriptor.url === 'string' ? tryServerUrl(descriptor.url)?.origin : undefined;
}

/** Gives the origin under which the server says that it has the blob. */
async function upload(job: Uploader, server: string, blob: Blob): Promise<string | undefined> {
  const { signer } = job;
  if (!signer) return uploadWith(job, server, blob);
  const scoped = await attempt(
    uploadWith(job, server, blob, await authorization(signer, blob, new URL(server).hostname)),
  );
  if (!(scoped instanceof Failure)) return scoped;
  if (!(scoped instanceof StatusFailure) || ![401, 403].includes(scoped.status)) throw scoped;
  // Behind a proxy, a server may know itself by another name. Some also want the tag to be a whole URL.
  const plain = await attempt(uploadWith(job, server, blob, await authorization(signer, blob)));
  if (!(plain instanceof Failure)) return plain;
  throw /\bserver\b.*\btag\b/i.test(plain.message) ? scoped : plain;
}

function remedyFor({ status, message }: StatusFailure, signer: Signer | undefined): string {
  if (status === 401 || status === 403) {
    if (!signer) return 'give a key that may upload there with --key';
    // Servers answer 401 for a key or a type that they do not want, too.
    if (/expir|created|future|past|clock/i.test(message)) return "check this computer's clock";
    if (/\b(type|application\/\w+)\b/i.test(message)) return 'name another blob server with --server';
    return `ask its operator to allow your key (rulekeep serve --publisher ${npubEncode(signer.pubkey)})`;
  }
  if (status === 429 || (status >= 500 && status !== 501 && status !== 507)) return 'try again later';
  if ([402, 413, 415, 507].includes(status)) return 'name another blob server with --server';
  return 'if it is no Blossom server, name one with --server';
}

function uploadFailure(job: Uploader, server: string, name: string, failure: Failure): Failure {
  const what = `${server} ${job.dryRun ? 'would' : 'did'} not take the ${name} (${failure.message})`;
  if (!(failure instanceof StatusFailure)) return new Failure('unavailable', what);
  const kind = failure.status >= 500 || failure.status === 429 ? 'unavailable' : 'failed';
  return new Failure(kind, `${what}: ${remedyFor(failure, job.signer)}`);
}

/** An operator reaches their own public relay over loopback; its descriptor gives that away. */
async function checkAdvertisedReach(job: Uploader, server: string, advertised: string): Promise<void> {
  if (advertised === server) return;
  if (!job.relays.some((relay) => parseServerUrl(relay).origin === server)) return;
  if ((await reachOfServer(advertised, job)) !== 'public') return;
  await checkReach([server], [advertised], job, `use --server ${advertised}`);
}

/** As Sashité's client does it: a plain GET with no token. */
async function checkServed(
  job: Uploader,
  url: string,
  { name, digest }: Pick<Blob, 'name' | 'digest'>,
): Promise<Failure | undefined> {
  const [miss] = (await fetchModule(digest, [url], fetchOptionsOf(job))).passedOver;
  if (!miss) return undefined;
  const remedy = miss.outcome === 'forbidden' ? ': name it with --server, or use --allow-private' : '';
  const kind = miss.outcome === 'failed' ? 'unavailable' : 'failed';
  return new Failure(kind, `${printable(url)} does not serve the ${name} (${miss.reason})${remedy}`);
}

/** Gives a warning if a dry run could not learn whether the server would take the blob. */
export async function storeAt(job: Uploader, server: string, blob: Blob): Promise<string | undefined> {
  const uploaded = await attempt(upload(job, server, blob));
  if (job.dryRun && !(uploaded instanceof Failure)) return undefined;
  if (typeof uploaded === 'string') await checkAdvertisedReach(job, server, uploaded);
  // A refused upload does no harm if the server has the blob already.
  const notServed = await checkServed(job, blobUrlAt(server, blob), blob);
  if (!notServed) return undefined;
  if (job.dryRun && uploaded instanceof StatusFailure && !FINAL_REFUSALS.includes(uploaded.status)) {
    return `${server} does not say beforehand whether it takes the ${blob.name} (${uploaded.message})`;
  }
  throw uploaded instanceof Failure ? uploadFailure(job, server, blob.name, uploaded) : notServed;
}

/** Uploads to every server, and gives its warnings only when each of them and each `url` has served the right bytes. */
export async function storeBlobs(
  job: PublishJob,
  { digest, urls, report }: RuleSystem,
  documents: readonly Blob[],
): Promise<string[]> {
  const module = moduleBlob(digest, job.module);
  const blobs = [module, ...documents];
  const warnings: string[] = [];
  const storeAllAt = async (server: string): Promise<undefined> => {
    for (const blob of blobs) {
      const warning = await storeAt(job, server, blob);
      if (warning) warnings.push(warning);
    }
  };
  const outcomes = await Promise.all(job.servers.map((server) => attempt(storeAllAt(server))));
  const uploaded = job.servers.flatMap((server) => blobs.map((blob) => blobUrlAt(server, blob)));
  for (const url of urls) {
    if (!uploaded.includes(url)) outcomes.push(await checkServed(job, url, module));
  }
  if (report?.url && !uploaded.includes(report.url)) {
    outcomes.push(await checkServed(job, report.url, { name: 'report', digest: report.digest }));
  }
  const failures = failuresIn(outcomes);
  if (failures.length > 0) throw combineFailures(failures, 'No event was sent.');
  const spares = await Promise.all(job.spareServers.map((server) => attempt(storeAllAt(server))));
  warnings.push(...failuresIn(spares).map(({ message }) => message));
  return warnings;
}
