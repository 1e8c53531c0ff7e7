// All the games of one place, and a relay as such a place.

import { setImmediate } from 'node:timers/promises';
import { connectRelay, type RelayOptions, withRelay } from '../../client/network/connect.js';
import type { RelayClient } from '../../client/network/relay/client.js';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { fetchInformation } from '../../client/network/relay-information.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { printable } from '../../shared/printable.js';
import type { EventSource } from '../../shared/session/source.js';
import { announcedWithheld } from '../../shared/session/withheld.js';
import { type GamePlace, sayIfDamaged, sourceOn } from './sources.js';

export interface Games extends GamePlace {
  /**
   * Hands on every session, unchecked, a page at a time, and waits for `take`. With `rules`, only those that name one
   * of these Rule Systems. If some may be missing, it throws a `Failure` once it has given all that it could.
   */
  pages(take: (sessions: NostrEvent[]) => Promise<void>, only?: { rules?: string[] }): Promise<void>;
  /** How many sessions there are, if that is known. Only for showing progress. */
  count(): Promise<number | undefined>;
  /** The sessions that the place says it withholds, which `pages` leaves out. */
  withheld?(): Promise<string[]>;
}

/** The connection ended during a query, which need not be the fault of the game that it was for. */
export class CutOff extends Failure {}

export function sessionFilter({ rules }: { rules?: string[] } = {}): WireFilter {
  return { kinds: [Kind.gameSession], ...(rules && { '#e': rules }) };
}

/** Games are read on a socket of their own, which is opened again if one of them ends it. */
export async function withGamesOn<T>(
  url: string,
  options: RelayOptions,
  work: (games: Games) => Promise<T>,
): Promise<T> {
  let reader: Promise<RelayClient> | undefined;
  const connect = (): Promise<RelayClient> => {
    const opening = connectRelay(url, options);
    const forget = (): void => {
      reader = undefined;
    };
    void opening.then(({ closed }) => closed).then(forget, forget);
    return opening;
  };
  const source: EventSource = async (filter, take) => {
    reader ??= connect();
    const own = reader;
    await sourceOn(await own)(filter, take).catch(async (error: unknown) => {
      // By the next turn, a socket that has ended is forgotten.
      await setImmediate();
      if (reader !== own) throw new CutOff('unavailable', messageOf(error));
      sayIfDamaged(error);
    });
  };
  try {
    return await withRelay(url, options, (lister) =>
      work({
        location: url,
        relay: url,
        source,
        count: () => lister.count(sessionFilter()),
        async withheld(): Promise<string[]> {
          const request = {
            ...options.guard,
            signal: options.signal,
            totalTimeoutMs: options.timeoutMs ?? 30_000,
          };
          return announcedWithheld(await fetchInformation(lister.url, request).catch(() => undefined));
        },
        async pages(take, only): Promise<void> {
          const [gap] = (await queryPages(lister, sessionFilter(only), take)).gaps;
          if (gap) throw new Failure('unavailable', `${printable(url)} may hold more games: ${gap}`);
        },
      }),
    );
  } finally {
    (await reader?.catch(() => undefined))?.close();
  }
}
