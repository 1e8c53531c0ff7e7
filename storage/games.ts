// The games of a store, read without a server.

import { Readable } from 'node:stream';
import { type Games, sessionFilter } from '../client/replay/games.js';
import { LostEvent } from '../relay/losses.js';
import { DamagedEvent } from '../relay/store/damaged-event.js';
import type { EventLog, Match, StoredEvent } from '../relay/store/event-log.js';
import { readInPortions } from '../relay/store/queries.js';
import { Failure, messageOf } from '../shared/failure.js';
import { parseJson } from '../shared/json.js';
import { MAX_MODULE_BYTES } from '../shared/module/wasm-profile.js';
import { type NostrEvent, parseEvent } from '../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../shared/nostr/filter.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { readAtMost } from '../shared/read-at-most.js';
import { Damaged } from '../shared/session/source.js';
import type { Stores } from './stores.js';

const SESSIONS_PER_PAGE = 500;

function eventIn({ json }: StoredEvent): NostrEvent {
  const event = parseEvent(parseJson(json));
  if (event instanceof Refusal) throw new Damaged(event.reason);
  return event;
}

/** It throws where a record is lost or damaged, since a game without it could have another verdict. */
async function* matchesIn({ log, account }: Stores, wire: WireFilter): AsyncGenerator<Match[]> {
  const filter = filterOf(wire);
  yield* log.matches(filter, await log.head());
  // Screening the pages themselves would hide all that are older than the loss.
  yield* account.losses.screen<Match>(filter, Readable.from([]));
}

async function* eventsOf(log: EventLog, matches: readonly Match[]): AsyncGenerator<NostrEvent> {
  for await (const portion of readInPortions(log, matches)) yield* portion.map(eventIn);
}

function asDamage(error: unknown): unknown {
  if (error instanceof LostEvent) return new Damaged('the store has lost an event that may belong to it');
  return error instanceof DamagedEvent ? new Damaged(error.message) : error;
}

async function eachPage(
  stores: Stores,
  wire: WireFilter,
  take: (sessions: NostrEvent[]) => Promise<void>,
): Promise<void> {
  const sessions: NostrEvent[] = [];
  let fault: unknown;
  const readAll = async function* (): AsyncGenerator<NostrEvent> {
    try {
      for await (const page of matchesIn(stores, wire)) {
        for (const match of page) {
          try {
            yield* eventsOf(stores.log, [match]);
          } catch (error) {
            fault ??= error;
          }
        }
      }
    } catch (error) {
      fault ??= error;
    }
  };
  for await (const session of readAll()) {
    if (sessions.push(session) === SESSIONS_PER_PAGE) await take(sessions.splice(0));
  }
  await take(sessions);
  if (fault) throw new Failure('unavailable', `the store may hold more games: ${messageOf(asDamage(fault))}`);
}

export function gamesIn(stores: Stores): Games {
  const { log, blobs } = stores;
  return {
    location: stores.description.events,
    async source(filter, take): Promise<void> {
      try {
        for await (const page of matchesIn(stores, filter))
          for await (const event of eventsOf(log, page)) await take(event);
      } catch (error) {
        throw asDamage(error);
      }
    },
    pages: (take, only) => eachPage(stores, sessionFilter(only), take),
    async count(): Promise<number> {
      let count = 0;
      for await (const page of log.matches(filterOf(sessionFilter()), await log.head())) count += page.length;
      return count;
    },
    module: (digest) => readAtMost(blobs.read(digest), MAX_MODULE_BYTES).catch(() => undefined),
  };
}
