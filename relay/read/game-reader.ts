// The one reader of stored games. A game without one of its events could have another verdict, so each answer is whole
// or throws: `Damaged` where the store has lost or spoilt a match, and `Withheld` where the operator hides one.

import { Failure } from '../../shared/failure.js';
import { parseJson } from '../../shared/json.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../shared/nostr/filter.js';
import { Kind, PRIVATE_KINDS } from '../../shared/nostr/kinds.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { type FoundedSession, gatherTerms } from '../../shared/session/events.js';
import { Damaged, type EventSource } from '../../shared/session/source.js';
import { type Losses, LostEvent } from '../losses.js';
import { DamagedEvent } from '../store/damaged-event.js';
import type { LogNotes, LogReader } from '../store/event-log.js';
import { readInPortions, type Sized } from '../store/queries.js';
import { whole } from './roll-call.js';

export interface GameStore {
  log: LogNotes & LogReader;
  losses?: Losses;
  isWithheld?(id: string): boolean;
}

export class Withheld extends Failure {
  constructor() {
    super('unavailable', 'the operator withholds an event of this game');
  }
}

export interface StoredTerms extends FoundedSession {
  /** The session, then its founding and what that names. */
  foundingEvents: NostrEvent[];
}

/** Passes on a failure of the store that is no damage. */
export function asDamage(error: unknown): unknown {
  if (error instanceof LostEvent) return new Damaged('the store has lost an event that may belong to it');
  return error instanceof Failure && error.kind === 'failed' ? new Damaged(error.message) : error;
}

export class GameReader {
  /** `address` is whose turn the reads take. */
  constructor(
    private readonly store: GameStore,
    private readonly address: string = '',
  ) {}

  readonly source: EventSource = async (filter, take) => {
    for await (const event of this.events(filter)) await take(event);
  };

  /** Newest first. */
  async *events(wire: WireFilter): AsyncGenerator<NostrEvent> {
    const { log, isWithheld } = this.store;
    const filter = filterOf(wire);
    try {
      const upTo = await log.head();
      const pages = log.scan(filter, upTo, this.address);
      for await (const page of whole(this.store, filter, upTo, pages, this.address)) {
        if (page.some(({ id }) => isWithheld?.(id))) throw new Withheld();
        // A session may name any id as its founding.
        yield* this.read(page.filter(({ kind }) => !PRIVATE_KINDS.includes(kind)));
      }
    } catch (error) {
      if (error instanceof DamagedEvent) this.store.losses?.notice(error);
      throw asDamage(error);
    }
  }

  /** The events of these records. It gives way to the relay's other work between them. */
  async *read(records: readonly Sized[]): AsyncGenerator<NostrEvent> {
    const { log } = this.store;
    for await (const portion of readInPortions(log, records, this.address)) {
      for (const { json } of portion) {
        if (log.slices.isSpent()) await log.slices.next(this.address);
        const event = parseEvent(parseJson(json));
        if (event instanceof Refusal) throw new Damaged(event.reason);
        yield event;
      }
    }
  }

  async find(id: string, kind?: number): Promise<NostrEvent | undefined> {
    const kinds = kind === undefined ? undefined : [kind];
    for await (const event of this.events({ ids: [id], kinds })) return event;
    return undefined;
  }

  /** Nothing, if no such session is stored. Throws `NoGame` if it does not conform to a stored founding. */
  async terms(id: string): Promise<StoredTerms | undefined> {
    const session = await this.find(id, Kind.gameSession);
    if (!session) return undefined;
    const foundingEvents = [session];
    const terms = await gatherTerms(session, async (wanted) => {
      const event = await this.find(wanted);
      if (event) foundingEvents.push(event);
      return event;
    });
    return { ...terms, foundingEvents };
  }
}
