// Makes the Rule System that `publish` will send, or checks one that was signed elsewhere.

import { hash } from 'node:crypto';
import { bytesToHex } from '@noble/hashes/utils.js';
import type { Blob } from '../../client/network/upload.js';
import { moduleUrlAt } from '../../client/rules/module-sources.js';
import { identifyModule } from '../../client/rules/run/sandbox.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { KERNEL_ABI } from '../../shared/module/abi.js';
import { checkGame } from '../../shared/module/checks.js';
import { parseRuleSystem, type RuleSystem } from '../../shared/module/rule-system.js';
import { hasWasmMagic, MAX_MODULE_BYTES } from '../../shared/module/wasm-profile.js';
import type { NostrEvent, UnsignedEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkProofOfWork, DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { MAX_PERMANENT_EVENT_BYTES } from '../../shared/nostr/retention.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { formatBytes } from '../../shared/printable.js';
import { statusOfReport } from '../inspect/report.js';
import { blobOf, blobUrlAt } from './blobs.js';
import { type PublishJob, usage } from './options.js';

/** The Rule System to publish, checked as far as can be done without a server. */
interface RuleSystemDraft {
  event: UnsignedEvent;
  ruleSystem: RuleSystem;
  /** What is stored beside the module. */
  documents: Blob[];
  warnings: string[];
}

/** Room for the id, the signature and the nonce's digits. */
const SIGNING_BYTES = 256;
const SECRET_KEY = /n(crypt)?sec1[02-9ac-hj-np-z]{58}|bunker:\/\/\S*secret=/i;

async function gameOf(job: PublishJob, abi: string, claimed: string | undefined): Promise<string> {
  if (!hasWasmMagic(job.module)) {
    throw new Failure('failed', 'the module is not WebAssembly: it lacks the header of a binary module');
  }
  if (job.module.length > MAX_MODULE_BYTES) {
    throw new Failure(
      'failed',
      `the module is over ${formatBytes(MAX_MODULE_BYTES)}, which no client fetches`,
    );
  }
  if (abi !== KERNEL_ABI) {
    if (claimed === undefined) throw usage('a module of another ABI needs --game as well');
    return claimed;
  }
  const identity = await identifyModule(job.module, job);
  if ('breach' in identity) {
    throw new Failure('failed', `${identity.breach}. If its ABI is not ${KERNEL_ABI}, give --game and --abi`);
  }
  if (claimed !== undefined) checkGame(identity.game, claimed);
  return identity.game;
}

/** The same text gives the same content, however its editor ends lines. */
function contentOf({ label = '', notes = '' }: PublishJob): string {
  if (/[\r\n]/.test(label.trim())) throw usage('the label is one line; put the rest in the notes');
  const parts = [label, notes].map((text) => text.replace(/\r\n?/g, '\n').trim());
  return parts.filter((part) => part !== '').join('\n\n');
}

function checkPublishable(event: UnsignedEvent, secretKey: Uint8Array | undefined): void {
  const json = JSON.stringify(event);
  if (Buffer.byteLength(json) + SIGNING_BYTES > MAX_PERMANENT_EVENT_BYTES) {
    throw usage(`a Rule System is at most ${formatBytes(MAX_PERMANENT_EVENT_BYTES)} with its tags`);
  }
  if (![event.content, ...event.tags.flat()].every((text) => text.isWellFormed())) {
    throw usage('the label, notes and tags must be well-formed Unicode');
  }
  if (SECRET_KEY.test(json) || (secretKey && json.toLowerCase().includes(bytesToHex(secretKey)))) {
    throw usage('the label, notes or tags hold a secret key, which would be public for ever');
  }
}

function checkLink(name: string, text: string | undefined): void {
  if (text === undefined) return;
  const url = URL.parse(text);
  if (!url) throw usage(`the ${name} URL must be complete, such as https://example.org/rules`);
  if (url.password !== '' || (url.username !== '' && url.protocol.startsWith('http'))) {
    throw usage(`the ${name} URL holds a user name or password, which would be public for ever`);
  }
}

async function specBlobOf(spec: PublishJob['spec']): Promise<Blob | undefined> {
  if (!spec?.bytes) return undefined;
  if (spec.bytes.length === 0) throw usage('the specification is empty');
  const blob = await blobOf('specification', spec.bytes);
  if (blob.digest === spec.digest.toLowerCase()) return blob;
  throw usage("the specification's bytes do not have the digest that is given for it");
}

/** A commit's hash cannot move, and a release's tag is not meant to. */
function commitWarnings(commit: string | undefined): string[] {
  if (commit === undefined || /^[0-9a-f]{7,64}$|(^|[-_/@])v?\d+\.\d+(\.\d+)*(-[\w.]+)?$|^v\d+$/i.test(commit))
    return [];
  return [
    `the commit "${commit}" may be a name that moves, and a tag is for ever; git rev-parse gives its hash`,
  ];
}

async function newDraft(job: PublishJob, digest: string): Promise<RuleSystemDraft> {
  const { spec, source, report, abi = KERNEL_ABI } = job;
  const status = report === undefined ? 'passed' : statusOfReport(report, digest);
  checkLink('spec', spec?.url);
  checkLink('source', source?.url);
  const content = contentOf(job);
  const [server = ''] = job.servers;
  const specBlob = await specBlobOf(spec);
  const specUrl = spec?.url ?? (specBlob && blobUrlAt(server, specBlob));
  const kept = report === undefined ? undefined : await blobOf('report', Buffer.from(report));
  const tags = [
    ['game', await gameOf(job, abi, job.game)],
    ['x', digest],
    ['abi', abi],
    ...[...job.servers, ...job.mirrors].map((server) => ['url', moduleUrlAt(server, digest) ?? '']),
    ['m', 'application/wasm'],
    ['size', String(job.module.length)],
    ...(spec ? [['spec', spec.digest.toLowerCase(), ...(specUrl === undefined ? [] : [specUrl])]] : []),
    ...(source ? [['source', source.url, source.commit]] : []),
    ...(kept ? [['report', kept.digest, blobUrlAt(server, kept)]] : []),
    ['nonce', '0', '0'],
  ];
  const event = { pubkey: job.publisher, created_at: unixSeconds(), kind: Kind.ruleSystem, tags, content };
  const ruleSystem = parseRuleSystem(event);
  if (ruleSystem instanceof Refusal) throw usage(ruleSystem.reason);
  checkPublishable(event, job.signer?.secretKey);
  const doubt = status === 'failed' ? 'failed a check' : 'could not be checked in full';
  return {
    event,
    ruleSystem,
    documents: [specBlob, kept].filter((blob) => blob !== undefined),
    warnings: [
      ...(status === 'passed' ? [] : [`the report says that the module ${doubt}`]),
      ...commitWarnings(source?.commit),
    ],
  };
}

async function signedDraft(job: PublishJob, event: NostrEvent, digest: string): Promise<RuleSystemDraft> {
  const notSent = (reason: string): Failure =>
    new Failure('failed', `the signed event is not sent: ${reason}`);
  const forged = await checkAuthenticity(event);
  if (forged) throw notSent(`${forged.reason}, so it was changed after mining or signing`);
  const ruleSystem = parseRuleSystem(event);
  if (ruleSystem instanceof Refusal) throw notSent(ruleSystem.reason);
  const work = checkProofOfWork(event, DEFAULT_MIN_POW_BITS);
  if (work)
    throw notSent(`${work.reason}. The signer must keep the key, time, tags and content as they were mined`);
  if (ruleSystem.digest !== digest)
    throw notSent(`it names the module ${ruleSystem.digest}, and this is ${digest}`);
  await gameOf(job, ruleSystem.abi, ruleSystem.game);
  return { event, ruleSystem, documents: [], warnings: [] };
}

export function draftOf(job: PublishJob): Promise<RuleSystemDraft> {
  const digest = hash('sha256', job.module);
  return job.signedEvent ? signedDraft(job, job.signedEvent, digest) : newDraft(job, digest);
}
