// Waits for the answer to an offer, by a clock that may jump.

import type { NostrEvent } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import type { Founding } from '../../shared/session/founding.js';
import type { Rules } from './api.js';
import { type Context, PRESSING_SILENCE_MS, TICK_MS } from './context.js';
import { playableSession, sessionsFilter } from './sessions.js';

/** The first wanted match, stored or yet to come, or undefined once `isTooLate` and the relay holds none. */
export async function firstMatch(
  { connection }: Context,
  filter: WireFilter,
  isWanted: (event: NostrEvent) => unknown,
  isTooLate: () => boolean,
  signal?: AbortSignal,
): Promise<NostrEvent | undefined> {
  const outcome: { event?: NostrEvent; error?: unknown; wake?: () => void } = {};
  const stop = connection.subscribe(filter, {
    onEvent: (event) => {
      if (isWanted(event)) outcome.event ??= event;
      outcome.wake?.();
    },
    onError: (error) => Object.assign(outcome, { error }),
  });
  try {
    while (!outcome.event) {
      signal?.throwIfAborted();
      if (outcome.error) throw outcome.error;
      if (connection.isOnline && isTooLate()) return (await connection.query(filter)).find(isWanted);
      // An answer starts a clock, so a socket that has died must be found out soon.
      void connection.link.check(PRESSING_SILENCE_MS);
      await connection.link.waitFor(TICK_MS, (wake) => {
        outcome.wake = wake;
        return {};
      });
    }
    return outcome.event;
  } finally {
    stop();
  }
}

export function sessionOf(
  context: Context,
  founding: Founding,
  rules: Rules,
  isTooLate: () => boolean,
  signal?: AbortSignal,
): Promise<NostrEvent | undefined> {
  const isPlayable = (event: NostrEvent): unknown => playableSession(event, founding, rules);
  return firstMatch(context, sessionsFilter(founding), isPlayable, isTooLate, signal);
}
