// What a store has to push to another relay.

import { buffer } from 'node:stream/consumers';
import { Note, readNote } from '../../relay/store/notes.js';
import { storedEvents } from '../../relay/store/queries.js';
import { messageOf } from '../../shared/failure.js';
import { type NostrEvent, tagValues } from '../../shared/nostr/event.js';
import type { Stores } from '../../storage/stores.js';
import type { Gap } from '../ledger.js';
import type { Holdings } from '../push.js';
import { isSelected, ruleSystemFilters, type Selection } from '../selection.js';

/** What the operator withholds from readers is not handed to another server either. `gaps` are those of filling the store. */
export function holdingsOf({ log, blobs }: Stores, selection: Selection, gaps: readonly Gap[]): Holdings {
  async function isWithheld(...names: string[]): Promise<boolean> {
    for (const name of names) {
      for (const list of ['event', 'blob']) {
        if ((await readNote(log, `${Note.moderationList}${list}/${name}`)) !== undefined) return true;
      }
    }
    return false;
  }

  return {
    async *ruleSystems(): AsyncGenerator<NostrEvent> {
      for (const filter of ruleSystemFilters(selection)) {
        for await (const event of storedEvents(log, filter)) {
          if (isSelected(event, selection) && !(await isWithheld(event.id, ...tagValues(event, 'x'))))
            yield event;
        }
      }
    },
    async module(digest: string): ReturnType<Holdings['module']> {
      if (await isWithheld(digest)) return { state: 'absent', reason: 'the store withholds it' };
      if (!(await blobs.stat(digest))) {
        const { state = 'absent', reason = 'the store does not hold it' } =
          gaps.find(({ id }) => id === digest) ?? {};
        return { state, reason };
      }
      return buffer(blobs.read(digest)).catch((error: unknown) => ({
        state: 'missing',
        reason: messageOf(error),
      }));
    },
  };
}
