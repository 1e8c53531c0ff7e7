import { BlobFailure } from '../../blossom/store/failure.js';
import { RELAY_LIMITS } from '../../relay/limits.js';
import { GameReader } from '../../relay/read/game-reader.js';
import { Note } from '../../relay/store/notes.js';
import { storedEvents } from '../../relay/store/queries.js';
import { bytesWithNotes, fullCost } from '../../relay/store/room.js';
import { ANSWERS } from '../../relay/write/answers.js';
import { type CopyContext, copyEvents, screenCopies } from '../../relay/write/copies.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { SetRecord } from '../../shared/negentropy/set.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import type { Stores } from '../../storage/stores.js';
import type { CopyAnswer, CopyOptions, MirrorTarget } from '../target.js';

export interface TargetOptions extends Omit<CopyContext, 'log' | 'quota'> {
  eventQuotaBytes: number;
  witness?: MirrorTarget['witness'];
}

function storeFailed(cause: unknown): never {
  throw new Failure('unavailable', `the event store failed: ${messageOf(cause)}`, { cause });
}

/** The quota's reserve is for direct writes, so a mirror that runs full locks out no publisher and no game. */
export function storeTarget({ log, blobs, account }: Stores, options: TargetOptions): MirrorTarget {
  const context = {
    ...options,
    log,
    losses: account.losses,
    quota: { bytes: options.eventQuotaBytes, reserveBytes: 0 },
  };
  const relatedQuota = {
    ...context.quota,
    ordinaryBytes: (options.eventQuotaBytes * RELAY_LIMITS.ordinaryQuotaPercent.standard) / 100,
  };

  const noteOrigins = (events: readonly NostrEvent[], origin: readonly string[] | undefined): Promise<void> =>
    log.setNotes(new Map(events.map(({ id }) => [Note.origin + id, origin?.join(' ')])));

  // The note comes first, so that no kill leaves a session without one.
  async function copy(
    events: readonly NostrEvent[],
    { origin, areTimedPlay, areRelated }: CopyOptions = {},
    checkSignature: SignatureCheck = options.checkSignature,
  ): Promise<CopyAnswer[]> {
    if (origin !== undefined) await noteOrigins(events, origin);
    const answers = await copyEvents(events, {
      ...context,
      areTimedPlay,
      checkSignature,
      ...(areRelated && { quota: relatedQuota }),
    });
    for (const [index, event] of origin === undefined ? [] : events.entries()) {
      if (answers[index] instanceof Refusal && !(await log.has(event.id)))
        await noteOrigins([event], undefined);
    }
    // Holding a later version of a server list, or its author's request to delete it, is no gap.
    return answers.map((answer) =>
      answer === ANSWERS.superseded || answer === ANSWERS.deleted ? 'duplicate' : answer,
    );
  }

  async function copyGame(
    stages: readonly NostrEvent[][],
    origin?: readonly string[],
  ): Promise<Refusal | undefined> {
    const screened = await screenCopies(stages.flat(), {
      ...context,
      areTimedPlay: true,
      checkSignature: () => true,
    });
    let bytes = 0;
    for (const entry of screened) {
      if (entry instanceof Refusal) return entry;
      if (typeof entry !== 'string') bytes += fullCost(entry);
    }
    if (bytes > 0 && (await bytesWithNotes(log, (await log.usage()).bytes)) + bytes > options.eventQuotaBytes)
      return ANSWERS.full as Refusal;
    for (const events of stages.filter(({ length }) => length > 0)) {
      const how = { areTimedPlay: true, origin: events[0]?.kind === Kind.gameSession ? origin : undefined };
      const refusal = (await copy(events, how, () => true)).find((answer) => answer instanceof Refusal);
      if (refusal) return refusal;
    }
    return undefined;
  }

  return {
    sessionKinds: log.sessionKinds,
    witness: options.witness,
    checkSignature: options.checkSignature,
    copyGame: (stages, origin) => copyGame(stages, origin).catch(storeFailed),
    has: async (id) => !account.losses.lists(id) && log.has(id),
    async *records(filter: WireFilter): AsyncGenerator<SetRecord[]> {
      yield* log.scan(filterOf(filter), await log.head());
    },
    events: (filter) => storedEvents(log, filter),
    source: new GameReader(context).source,
    copy: (events, how) => copy(events, how).catch(storeFailed),
    async hasModule(digest: string): Promise<boolean> {
      const record = await blobs.stat(digest);
      return record !== undefined && !account.losses.ofBlob(digest) && blobs.hasBytes(record);
    },
    async keepModule(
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
    },
  };
}
