// The steps of `publish`, in order: draft, upload, mine, sign and deliver.

import { combineFailures, failuresIn } from '../../client/network/attempt.js';
import { announcedLimit } from '../../client/network/relay-information.js';
import { uploadOptionsOf } from '../../client/network/upload.js';
import { withSigner } from '../../client/signing/credentials.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent, UnsignedEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { findEarlier } from './already-published.js';
import { awaitMirrors, storeBlobs } from './blobs.js';
import { type Delivery, deliver, withDelivery } from './delivery.js';
import { draftOf } from './draft.js';
import { updateServerList } from './list-update.js';
import { type MinedEvent, mine } from './mine.js';
import { mirrorsToTag, neventFor } from './mirrors.js';
import { checkPublishOptions, type PublishJob, type PublishOptions } from './options.js';
import { checkReach } from './reach.js';

export type { PublishOptions };

interface Outcome {
  id: string;
  game: string;
  abi: string;
  /** The module's SHA-256. */
  digest: string;
  /** The event's `url` tags. */
  urls: string[];
  /** For people; the wording may change. */
  warnings: string[];
}

/**
 * `already-published`: a relay held the event before this call. `unsigned`: it awaits an outside signer.
 * `nevent` names the relays and their mirrors.
 */
export type PublishResult =
  | (Outcome & { status: 'published' | 'already-published'; event: NostrEvent; nevent: string })
  | (Outcome & { status: 'unsigned'; event: MinedEvent });

/** What Sashité mines its own Rule Systems to. */
export const DEFAULT_BITS = 20;
/** About a minute of work. A relay that asks for more does not get it without the user's word. */
const MAX_UNASKED_BITS = 26;
/** The first is rulekeep's own, since it can ask more of a Rule System than of other kinds. */
const POW_LIMITS: readonly string[] = ['min_rule_system_pow_difficulty', 'min_pow_difficulty'];

async function bitsToMine(job: PublishJob): Promise<number> {
  const minimums = await Promise.all(
    job.relays.map(
      async (relay) => (await announcedLimit(parseServerUrl(relay), POW_LIMITS, uploadOptionsOf(job))) ?? 0,
    ),
  );
  const needed = Math.max(...minimums);
  if (needed <= (job.bits ?? MAX_UNASKED_BITS)) return job.bits ?? Math.max(needed, DEFAULT_BITS);
  const relay = job.relays[minimums.indexOf(needed)];
  throw new Failure(
    'usage',
    `${relay} asks for ${needed} bits of work: give --bits ${needed}, or leave it out`,
  );
}

/** Returns only if every relay gives the event back and nothing else is left undone. */
async function deliverOrFail(
  job: PublishJob & Delivery,
  event: NostrEvent,
  earlierFailures: Failure[],
): Promise<void> {
  const outcomes = await deliver(event, job);
  const failures = [...failuresIn(outcomes), ...earlierFailures];
  if (failures.length === 0) return;
  const holders = job.relays.filter((_, index) => outcomes[index] === undefined);
  const state = holders.length > 0 ? `is on ${holders.join(', ')}` : 'was not read back from any relay';
  throw combineFailures(
    failures,
    `Rule System ${event.id} ${state}. Once that is mended, the same command finishes the job.`,
  );
}

interface Prepared {
  /** The event to make, unless one is `signed` already. */
  draft: UnsignedEvent;
  bits: number;
  signed?: NostrEvent;
  isEarlier: boolean;
  outcome: Omit<Outcome, 'id'>;
  /** What another run may mend. */
  failures: Failure[];
}

/** All that comes before the event is mined. */
async function prepare(job: PublishJob & Delivery): Promise<Prepared> {
  job.mirrors = await mirrorsToTag(job);
  const draft = await draftOf(job);
  await checkReach([...draft.ruleSystem.urls, ...job.servers], job.relays, job);
  const earlier = await findEarlier(job, draft.ruleSystem);
  if (earlier) {
    const remedy = `${earlier.event.id} has that url, so add --again to publish a second Rule System`;
    await checkReach(earlier.ruleSystem.urls, job.relays, job, remedy);
  }
  const signed = earlier?.event ?? job.signedEvent;
  const bits = signed ? 0 : await bitsToMine(job);
  const warnings = [...draft.warnings, ...(await storeBlobs(job, draft.ruleSystem, draft.documents))];
  const list = await updateServerList(job);
  warnings.push(...list.warnings);

  const { game, abi, digest, urls } = (earlier ?? draft).ruleSystem;
  for (const url of draft.ruleSystem.urls.filter((wanted) => !urls.includes(wanted))) {
    warnings.push(`the event has no url tag for ${url}; --again publishes a second one that does`);
  }
  const outcome = { game, abi, digest, urls, warnings };
  return { draft: draft.event, bits, signed, isEarlier: Boolean(earlier), outcome, failures: list.failures };
}

async function run(job: PublishJob & Delivery): Promise<PublishResult> {
  const { draft, bits, signed, isEarlier, outcome, failures } = await prepare(job);
  let event = signed;
  if (!event) {
    const mined = await mine({ ...draft, created_at: unixSeconds() }, bits, {
      signal: job.signal,
      onProgress: (hashes) => job.onMining?.(hashes, 2 ** bits),
    });
    if (job.unsignedFor !== undefined || !job.signer) {
      if (failures.length > 0)
        throw combineFailures(failures, 'No event was handed out; run the command again.');
      return { status: 'unsigned', id: mined.id, ...outcome, event: mined };
    }
    event = await job.signer.sign(mined);
  }
  await deliverOrFail(job, event, failures);
  outcome.warnings.push(...(await awaitMirrors(job, outcome.urls)));
  const nevent = await neventFor(event.id, job);
  return { status: isEarlier ? 'already-published' : 'published', id: event.id, ...outcome, event, nevent };
}

const SIGNED_KINDS: readonly number[] = [Kind.ruleSystem, Kind.serverList, Kind.blossomAuth, Kind.relayAuth];

/**
 * Publishes a module as a Rule System. It signs only after every `url` has served the module, and resolves
 * only when every relay has given the event back. Otherwise it rejects with a `Failure` that says what to
 * do; calling it again then finishes the job with the event that any of the relays holds.
 */
export async function publish(options: PublishOptions): Promise<PublishResult> {
  try {
    return await withSigner(
      options,
      (signer) => withDelivery(checkPublishOptions(options, signer), run),
      SIGNED_KINDS,
    );
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error;
  }
}

export interface DryRun extends Omit<Outcome, 'id'> {
  status: 'dry-run';
  /** Whether a relay holds the event, so that `publish` would make no new one. */
  alreadyPublished: boolean;
  /** A new event has no id yet, and its nonce holds only the target. */
  event: UnsignedEvent | NostrEvent;
}

/** Makes the checks of `publish` that write nothing, and rejects as it would. */
export async function dryRun(options: PublishOptions): Promise<DryRun> {
  const { draft, bits, signed, isEarlier, outcome, failures } = await withSigner(
    options,
    (signer) => withDelivery({ ...checkPublishOptions(options, signer), dryRun: true }, prepare),
    SIGNED_KINDS,
  );
  if (failures.length > 0) throw combineFailures(failures, 'Nothing was written.');
  const tags = draft.tags.map((tag) => (tag[0] === 'nonce' ? ['nonce', '0', String(bits)] : tag));
  return { status: 'dry-run', alreadyPublished: isEarlier, ...outcome, event: signed ?? { ...draft, tags } };
}
