// The games of a store, read without a server.

import { Readable } from 'node:stream';
import { asDamage, GameReader } from '../relay/read/game-reader.js';
import { readKeyRing } from '../relay/receipts/key-ring.js';
import { serverKeyOf } from '../relay/receipts/notary.js';
import { storedEvents } from '../relay/store/queries.js';
import { readTimedAddresses } from '../relay/timer/addresses.js';
import { hasMovedAway } from '../relay/timer/move.js';
import { Failure, messageOf } from '../shared/failure.js';
import { MAX_MODULE_BYTES } from '../shared/module/wasm-profile.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../shared/nostr/filter.js';
import { Kind } from '../shared/nostr/kinds.js';
import { publicKeyOf } from '../shared/nostr/signature.js';
import { readAtMost } from '../shared/read-at-most.js';
import { readReceipt } from '../shared/receipt/format.js';
import { timingRelayOf } from '../shared/receipt/selection.js';
import type { Trust } from '../shared/receipt/trust.js';
import { namesRelay } from '../shared/server-url.js';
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

/** A store of an earlier release has no list of them, but its own receipts name each one. */
async function timedAddresses({ log }: Stores, key: string): Promise<(address: string) => boolean> {
  const addresses = new Set<string>();
  try {
    for (const address of await readTimedAddresses(log)) addresses.add(address);
    for await (const event of storedEvents(log, { kinds: [Kind.receipt], authors: [key] })) {
      const receipt = readReceipt(event);
      if (receipt?.role === 'timer') addresses.add(receipt.timingRelay);
    }
  } catch {
    // A damaged receipt must not cost other games their verdict. With fewer addresses, less is said.
  }
  return namesRelay(...addresses);
}

export async function gamesIn(stores: Stores): Promise<Games> {
  const { log, blobs } = stores;
  const secret = await stores.key.read().catch(() => undefined);
  const key = secret && publicKeyOf(secret);
  const ring = secret && (await readKeyRing(log, serverKeyOf(secret)).catch(() => undefined));
  // The games of a store that has moved away go on elsewhere.
  const isTiming = log.role === 'timing' && !(await hasMovedAway(log).catch(() => true));
  let isOwnAddress: Promise<(address: string) => boolean> | undefined;
  return {
    location: stores.description.events,
    source: readerOf(stores).source,
    // A timing store may also hold games that were timed elsewhere, and those may have gone on.
    async storeFor({ session, timingKey }): Promise<Trust['store']> {
      if (!isTiming || key === undefined) return { key, isTimer: false };
      if (timingKey !== undefined)
        return { key, isTimer: [key, ...(ring?.earlier ?? [])].includes(timingKey) };
      isOwnAddress ??= timedAddresses(stores, key);
      return { key, isTimer: (await isOwnAddress)(timingRelayOf(session)) };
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
