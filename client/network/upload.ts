// Puts a blob on a Blossom server.

import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { encodeToken } from '../../shared/nostr/http-token.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { tryServerUrl } from '../../shared/server-url.js';
import { attempt } from './attempt.js';
import { type FetchOptions, fetchBytes, jsonObjectIn, StatusFailure } from './guarded-fetch.js';

const UPLOAD_TIMEOUT_MS = 10 * 60_000;
/** A server may check and sync a large module before it answers. */
const UPLOAD_IDLE_TIMEOUT_MS = 30_000;
const MAX_DESCRIPTOR_BYTES = 64 * 1024;
/** A token is dated this far back, so that a server whose clock is behind ours takes it. */
const CLOCK_SKEW_SECONDS = 30;
/** The answers to BUD-06's question that settle it. Any other may mean that the server lacks BUD-06. */
export const FINAL_REFUSALS: readonly number[] = [401, 402, 403, 413, 507];

export interface Uploader extends Pick<FetchOptions, 'allowPrivate' | 'signal'> {
  /** The user named these, so they may be private addresses. */
  relays: readonly string[];
  servers: readonly string[];
  signer?: Signatory;
  timeoutMs?: number;
  /** Only asks whether the server would take the blob. */
  dryRun?: boolean;
}

export interface Blob {
  /** What messages call it. */
  name: string;
  type: string;
  extension: string;
  digest: string;
  bytes: Uint8Array;
}

export function uploadOptionsOf(job: Uploader): FetchOptions {
  const { allowPrivate, signal, timeoutMs } = job;
  return { named: [...job.relays, ...job.servers], allowPrivate, signal, idleTimeoutMs: timeoutMs };
}

/** BUD-11. With `host`, the server cannot pass the token on to another. */
async function authorization(signer: Signatory, { name, digest }: Blob, host?: string): Promise<string> {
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
  const options = { ...uploadOptionsOf(job), maxBytes: MAX_DESCRIPTOR_BYTES };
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
export async function upload(job: Uploader, server: string, blob: Blob): Promise<string | undefined> {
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
