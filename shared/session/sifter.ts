// Sorts what a source gives into sound events, dropped ones and signs of damage.

import { eventId, type NostrEvent } from '../nostr/event.js';
import { filterOf, matchesFilter, type WireFilter } from '../nostr/filter.js';
import { type SignatureCheck, WRONG_ID, WRONG_SIGNATURE } from '../nostr/signature.js';
import { Damaged, type EventSource, type Unreadable } from './source.js';
import { NonConforming } from './tags.js';

export interface Dropped {
  id: string;
  kind: number;
  reason: string;
}

export const MAX_LISTED_DROPPED = 1000;
/** For each query. An id that is forgotten no longer excuses a false copy. */
const MAX_REMEMBERED_IDS = 400_000;
const MAX_FALSE_COPIES = 100_000;

/** The first few dropped events, and the number of the rest. */
export class DroppedList {
  constructor(
    readonly listed: Dropped[] = [],
    public unlisted: number = 0,
  ) {}

  add(dropped: Dropped): void {
    if (this.listed.length < MAX_LISTED_DROPPED) this.listed.push(dropped);
    else this.unlisted++;
  }
}

function damageOf({ id, reason }: Unreadable): Damaged {
  const what = id === undefined ? 'an unusable event came' : `the event ${id} was found only as a false copy`;
  return new Damaged(`${what}: ${reason}`);
}

export class Sifter {
  readonly dropped: DroppedList = new DroppedList();

  constructor(
    private readonly source: EventSource,
    private readonly checkSignature: SignatureCheck,
  ) {}

  /**
   * Hands `keep` what `read` makes of each authentic match. A false copy beside its true event is dropped. One
   * that stands alone may be all that is left of a winning move, so it throws `Damaged`.
   */
  async sift<T>(wire: WireFilter, read: (event: NostrEvent) => T, keep: (value: T) => void): Promise<void> {
    const filter = filterOf(wire);
    const sound = new Set<string>();
    const copies: Unreadable[] = [];
    const suspect = (copy: Unreadable): void => {
      if (copies.push(copy) > MAX_FALSE_COPIES) throw damageOf(copy);
    };
    const reject = ({ id, kind }: NostrEvent, hash: string, reason: string): void => {
      this.dropped.add({ id, kind, reason });
      suspect({ id, hash, reason });
    };

    await this.source(wire, async (found) => {
      if ('reason' in found) return suspect(found);
      const { id, kind } = found;
      const hash = eventId(found);
      if (hash !== id) return reject(found, hash, WRONG_ID.reason);
      if (sound.has(id)) return;
      // The id vouches for the text, so an event that cannot count needs no costly signature check.
      if (matchesFilter(filter, found)) {
        const value = tryReading(found, read);
        if (value instanceof NonConforming) this.dropped.add({ id, kind, reason: value.message });
        else if (await this.checkSignature(found)) keep(value);
        else return reject(found, hash, WRONG_SIGNATURE.reason);
      }
      if (sound.size < MAX_REMEMBERED_IDS) sound.add(id);
    });
    const alone = copies.find(({ id = '', hash = '' }) => !sound.has(id) && !sound.has(hash));
    if (alone) throw damageOf(alone);
  }

  /** The authentic event with that id. */
  async find(id: string): Promise<NostrEvent | undefined> {
    let found: NostrEvent | undefined;
    await this.sift(
      { ids: [id] },
      (event) => event,
      (event) => {
        found = event;
      },
    );
    return found;
  }
}

export function tryReading<T>(event: NostrEvent, read: (event: NostrEvent) => T): T | NonConforming {
  try {
    return read(event);
  } catch (error) {
    if (error instanceof NonConforming) return error;
    throw error;
  }
}
