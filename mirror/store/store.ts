// How the mirror and `import` write into the stores. Each write is durable once it resolves, and a failing store throws.

import { LRUCache } from 'lru-cache';
import { BlobFailure } from '../../blossom/store/failure.js';
import { RELAY_LIMITS } from '../../relay/limits.js';
import type { EventLog } from '../../relay/store/event-log.js';
import { Note, readNote } from '../../relay/store/notes.js';
import { bytesWithNotes, fullCost } from '../../relay/store/room.js';
import { ANSWERS, type Answer } from '../../relay/write/answers.js';
import { type CopyContext, copyEvents, screenCopies } from '../../relay/write/copies.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { LossRecord } from '../../storage/recovery/account/loss-record.js';
import type { Stores } from '../../storage/stores.js';
import { Witness, type WitnessTerms } from './witness.js';

/** The stores, and the terms on which they take copies. */
export interface MirrorStore extends CopyContext, Pick<Stores, 'blobs'> {
  log: EventLog;
  losses: LossRecord;
  /** Only an archive that takes games has one. */
  witness?: Witness;
  /** Whether `checkSignature` has lately passed this very signature. */
  wasChecked(event: NostrEvent): boolean;
}

/** Enough for the games that are being copied, so that signing for them checks no signature a second time. */
const MAX_REMEMBERED_CHECKS = 32_768;

export interface CopyOptions extends Pick<CopyContext, 'areTimedPlay'> {
  /** The chain of origin, recorded for each event. */
  origin?: readonly string[];
  /** Unless they are permanent, they leave the last part of the quota to games and Rule Systems. */
  areRelated?: boolean;
}

export async function openMirrorStore(
  stores: Stores,
  options: WitnessTerms & Pick<CopyContext, 'takesSessionEvents' | 'minPow' | 'clock'>,
): Promise<MirrorStore> {
  const { log, blobs, account } = stores;
  const { eventQuotaBytes, isWithheld, ...terms } = options;
  const isArchiving = terms.takesSessionEvents && log.role === 'archive';
  const checked = new LRUCache<string, [pubkey: string, sig: string]>({ max: MAX_REMEMBERED_CHECKS });
  const wasChecked = ({ id, pubkey, sig }: NostrEvent): boolean => {
    const passed = checked.peek(id);
    return passed?.[0] === pubkey && passed[1] === sig;
  };
  const checkSignature = async (event: NostrEvent): Promise<boolean> => {
    if (!wasChecked(event) && !(await terms.checkSignature(event))) return false;
    checked.set(event.id, [event.pubkey, event.sig]);
    return true;
  };
  const witness = isArchiving ? await Witness.open(stores, { ...options, checkSignature }) : undefined;
  // The reserve is for direct writes, so a mirror that runs full locks out no publisher and no game.
  const quota = { bytes: eventQuotaBytes, reserveBytes: 0 };
  return { ...terms, log, blobs, losses: account.losses, quota, witness, checkSignature, wasChecked };
}

/** An event that is on record as lost is not held, so that it is copied again. */
export async function holdsAny({ log, losses }: MirrorStore, ...ids: string[]): Promise<boolean> {
  for (const id of ids) if (!losses.lists(id) && (await log.has(id))) return true;
  return false;
}

function storeFailed(cause: unknown): never {
  throw new Failure('unavailable', `the event store failed: ${messageOf(cause)}`, { cause });
}

/** The timing relay first, and last the place that this store copied from. Empty unless the game is a copy. */
export async function readOrigin(log: EventLog, session: string): Promise<string[]> {
  return (await readNote(log, Note.origin + session))?.split(' ') ?? [];
}

/** Checks and keeps the events, in order. */
export async function keepEvents(
  store: MirrorStore,
  events: readonly NostrEvent[],
  { origin, areTimedPlay, areRelated }: CopyOptions = {},
): Promise<Answer[]> {
  if (events.length === 0) return [];
  const { log } = store;
  const ordinaryBytes = (store.quota.bytes * RELAY_LIMITS.ordinaryQuotaPercent.standard) / 100;
  const quota = areRelated ? { ...store.quota, ordinaryBytes } : store.quota;
  try {
    // The note comes first, so that no kill leaves a session without one.
    if (origin) await log.setNotes(new Map(events.map(({ id }) => [Note.origin + id, origin.join(' ')])));
    const answers = await copyEvents(events, { ...store, areTimedPlay, quota });
    for (const { id } of events.filter((_, index) => origin && answers[index] instanceof Refusal)) {
      if (!(await log.has(id))) await log.setNotes(new Map([[Note.origin + id, undefined]]));
    }
    // Holding a later version of a server list, or its author's request to delete it, is no gap.
    return answers.map((answer) =>
      answer === ANSWERS.superseded || answer === ANSWERS.deleted ? 'duplicate' : answer,
    );
  } catch (error) {
    return storeFailed(error);
  }
}

async function refusalOfAny(store: MirrorStore, events: readonly NostrEvent[]): Promise<Answer | undefined> {
  const { log, quota } = store;
  let bytes = 0;
  for (const entry of await screenCopies(events, { ...store, areTimedPlay: true })) {
    if (entry instanceof Refusal) return entry;
    if (typeof entry !== 'string') bytes += fullCost(entry);
  }
  const isFull = bytes > 0 && (await bytesWithNotes(log, (await log.usage()).bytes)) + bytes > quota.bytes;
  return isFull ? ANSWERS.full : undefined;
}

/** Keeps a game's authentic events, each stage after the one before. It begins only if all fit, and stops at a refusal. */
export async function keepGame(
  store: MirrorStore,
  stages: readonly NostrEvent[][],
  origin?: readonly string[],
): Promise<Answer | undefined> {
  const trusting = { ...store, checkSignature: () => true };
  let refusal = await refusalOfAny(trusting, stages.flat()).catch(storeFailed);
  for (const events of stages) {
    const how = { areTimedPlay: true, origin: events[0]?.kind === Kind.gameSession ? origin : undefined };
    refusal ??= (await keepEvents(trusting, events, how)).find((answer) => answer instanceof Refusal);
  }
  return refusal;
}

/** For a module or a document. An error of `bytes` passes through. */
export async function keepBlob(
  { blobs }: MirrorStore,
  digest: string,
  bytes: AsyncIterable<Uint8Array>,
  publisher: string,
): Promise<'kept' | Refusal> {
  try {
    await blobs.put(bytes, { sha256: digest, uploaders: [publisher] });
    return 'kept';
  } catch (error) {
    if (!(error instanceof BlobFailure && ['quota', 'too-large'].includes(error.problem))) throw error;
    return new Refusal('blocked', error.message);
  }
}
