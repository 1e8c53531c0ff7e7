import { BlobFailure } from '../blossom/store/failure.js';
import type { CopyAnswer, CopyOptions, MirrorTarget } from '../client/mirror/target.js';
import { Note } from '../relay/store/notes.js';
import { storedEvents } from '../relay/store/queries.js';
import { type CopyContext, copyEvents } from '../relay/write/copies.js';
import { ANSWERS } from '../relay/write/pipeline.js';
import { Failure, messageOf } from '../shared/failure.js';
import type { SetRecord } from '../shared/negentropy/set.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../shared/nostr/filter.js';
import { Refusal } from '../shared/nostr/refusal.js';
import type { Stores } from './stores.js';

export interface TargetOptions extends Omit<CopyContext, 'log' | 'quota'> {
  eventQuotaBytes: number;
}

/** The quota's reserve is for direct writes, so a mirror that runs full locks out no publisher and no game. */
export function storeTarget({ log, blobs, account }: Stores, options: TargetOptions): MirrorTarget {
  const context = {
    ...options,
    log,
    losses: account.losses,
    quota: { bytes: options.eventQuotaBytes, reserveBytes: 0 },
  };
  const noteOrigins = (events: readonly NostrEvent[], origin: string | undefined): Promise<void> =>
    log.setNotes(new Map(events.map(({ id }) => [Note.origin + id, origin])));

  // The note comes first, so that no kill leaves a session without one.
  async function copy(
    events: readonly NostrEvent[],
    { origin, areTimedPlay }: CopyOptions = {},
  ): Promise<CopyAnswer[]> {
    if (origin !== undefined) await noteOrigins(events, origin);
    const answers = await copyEvents(events, { ...context, areTimedPlay });
    for (const [index, event] of origin === undefined ? [] : events.entries()) {
      if (answers[index] instanceof Refusal && !(await log.has(event.id)))
        await noteOrigins([event], undefined);
    }
    // Holding a later version of a server list, or its author's request to delete it, is no gap.
    return answers.map((answer) =>
      answer === ANSWERS.superseded || answer === ANSWERS.deleted ? 'duplicate' : answer,
    );
  }

  return {
    has: async (id) => !account.losses.lists(id) && log.has(id),
    async *records(filter: WireFilter): AsyncGenerator<SetRecord[]> {
      yield* log.scan(filterOf(filter), await log.head());
    },
    events: (filter) => storedEvents(log, filter),
    copy: (events, how) =>
      copy(events, how).catch((cause: unknown) => {
        throw new Failure('unavailable', `the event store failed: ${messageOf(cause)}`, { cause });
      }),
    async hasModule(digest: string): Promise<boolean> {
      const record = await blobs.stat(digest);
      return record !== undefined && blobs.hasBytes(record);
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
