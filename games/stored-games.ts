// The games of a store, read without a server.

import { Readable } from 'node:stream';
import { asDamage, GameReader } from '../relay/read/game-reader.js';
import { Failure, messageOf } from '../shared/failure.js';
import { MAX_MODULE_BYTES } from '../shared/module/wasm-profile.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../shared/nostr/filter.js';
import { readAtMost } from '../shared/read-at-most.js';
import type { Stores } from '../storage/stores.js';
import { type Games, sessionFilter } from './replay/games.js';

const SESSIONS_PER_PAGE = 500;

export function readerOf({ log, account }: Stores): GameReader {
  return new GameReader({ log, losses: account.losses });
}

/** One session that cannot be read hides no other: the fault is thrown at the end. */
async function eachPage(
  stores: Stores,
  wire: WireFilter,
  take: (sessions: NostrEvent[]) => Promise<void>,
): Promise<void> {
  const { log, account } = stores;
  const [reader, filter] = [readerOf(stores), filterOf(wire)];
  const sessions: NostrEvent[] = [];
  let fault: unknown;
  const readAll = async function* (): AsyncGenerator<NostrEvent> {
    try {
      for await (const page of log.matches(filter, await log.head())) {
        for (const match of page) {
          try {
            yield* reader.read([match]);
          } catch (error) {
            fault ??= error;
          }
        }
      }
      for await (const _ of account.losses.screen(filter, Readable.from([])));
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
    source: readerOf(stores).source,
    pages: (take, only) => eachPage(stores, sessionFilter(only), take),
    async count(): Promise<number> {
      let count = 0;
      for await (const page of log.matches(filterOf(sessionFilter()), await log.head())) count += page.length;
      return count;
    },
    module: (digest) => readAtMost(blobs.read(digest), MAX_MODULE_BYTES).catch(() => undefined),
  };
}
