// Uploads the module and what goes with it to the Blossom servers, and reads them back.

import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { npubEncode } from 'nostr-tools/nip19';
import { attempt, combineFailures, failuresIn } from '../../client/network/attempt.js';
import { StatusFailure } from '../../client/network/guarded-fetch.js';
import {
  type Blob,
  FINAL_REFUSALS,
  type Uploader,
  upload,
  uploadOptionsOf,
} from '../../client/network/upload.js';
import { fetchModule } from '../../client/rules/module-sources.js';
import { textOf } from '../../disk/user-text.js';
import { Failure } from '../../shared/failure.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import type { Signatory } from '../../shared/nostr/signer.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';
import type { PublishJob } from './options.js';
import { checkReach, reachOfServer } from './reach.js';

const MIRROR_WAIT_MS = 20_000;
const MIRROR_POLL_MS = 500;

export type BlobRole = 'module' | 'specification' | 'report';

async function typeOf(role: BlobRole, bytes: Uint8Array): Promise<{ mime: string; ext: string }> {
  if (role === 'module') return { mime: 'application/wasm', ext: 'wasm' };
  if (role === 'report') return { mime: 'application/json', ext: 'json' };
  const found = await (await import('file-type')).fileTypeFromBuffer(bytes);
  // Text goes first, since `file-type` takes the mark of UTF-16 for audio, and a text that begins with "BM" for a bitmap.
  const isBinary = found && (found.ext === 'pdf' || found.ext === 'rtf' || textOf(bytes) === undefined);
  return isBinary ? found : { mime: 'text/plain', ext: 'txt' };
}

export async function blobOf(role: BlobRole, bytes: Uint8Array): Promise<Blob> {
  const { mime, ext } = await typeOf(role, bytes);
  return { name: role, type: mime, extension: ext, digest: hash('sha256', bytes), bytes };
}

export function blobUrlAt(server: string, { digest, extension }: Blob): string {
  return `${server}/${digest}.${extension}`;
}

function remedyFor({ status, message }: StatusFailure, signer: Signatory | undefined): string {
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
  const [miss] = (await fetchModule(digest, [url], uploadOptionsOf(job))).passedOver;
  if (!miss) return undefined;
  const remedy = miss.outcome === 'forbidden' ? ': name it with --server, or use --allow-private' : '';
  const kind = miss.outcome === 'failed' ? 'unavailable' : 'failed';
  return new Failure(kind, `${printable(url)} does not serve the ${name} (${miss.reason})${remedy}`);
}

/** Gives the mirrors a little time to copy a Rule System that was just published, and a warning for each that has not. */
export async function awaitMirrors(job: PublishJob, urls: readonly string[]): Promise<string[]> {
  const module = await blobOf('module', job.module);
  const endsAtMs = performance.now() + (job.timeoutMs ?? MIRROR_WAIT_MS);
  const awaitOne = async (url: string): Promise<string[]> => {
    for (;;) {
      const failure = await checkServed(job, url, module);
      if (!failure) return [];
      if (performance.now() > endsAtMs)
        return [`${failure.message}; ask that mirror to copy your key's Rule Systems`];
      await sleep(MIRROR_POLL_MS, undefined, { signal: job.signal });
    }
  };
  const tagged = job.mirrors.map((mirror) => blobUrlAt(mirror, module)).filter((url) => urls.includes(url));
  return (await Promise.all(tagged.map(awaitOne))).flat();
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
  { urls, report }: RuleSystem,
  documents: readonly Blob[],
): Promise<string[]> {
  const module = await blobOf('module', job.module);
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
    const isToCome = job.mirrors.some((mirror) => blobUrlAt(mirror, module) === url);
    if (!uploaded.includes(url) && !isToCome) outcomes.push(await checkServed(job, url, module));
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
