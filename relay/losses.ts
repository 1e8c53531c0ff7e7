// How the relay learns of permanent events that its store has lost, and hands them back.

import { Failure } from '../shared/failure.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import type { Filter } from '../shared/nostr/filter.js';
import type { SignatureCheck } from '../shared/nostr/signature.js';
import type { DamagedEvent } from './store/damaged-event.js';

/** A scan has come to the place of a permanent event that the store has lost. */
export class LostEvent extends Failure {
  constructor() {
    super('failed', 'this relay has lost an event that may match, so its answer would be incomplete');
  }
}

/** What the relay is told of the events that its store once held and now lacks. */
export interface Losses {
  /** Whether the event's loss is on record. This asks no store. */
  lists(id: string): boolean;
  /**
   * Stores the event if the store can show that it once held it, and has no sound copy. No window, policy or quota
   * applies to it a second time. The caller has checked its id. `address` is whose turn the lookup takes.
   */
  takeBack(event: NostrEvent, checkSignature: SignatureCheck, address?: string): Promise<boolean>;
  /** Tells of damage that a reader has met, so that it goes on record. */
  notice(damage: DamagedEvent): void;
  /** Whether events are lost of which nothing is known, and that may belong to a game that began at this second. */
  mayLackEventsFrom(time: number): boolean;
  /** Hands on the pages of a scan, and throws `LostEvent` where a lost event may have stood. */
  screen<Head extends { created_at: number }>(
    filter: Filter,
    pages: AsyncIterable<Head[]>,
    /** To pass over lost events that merely mention the games which the filter names. */
    only?: 'parts',
  ): AsyncIterable<Head[]>;
}
