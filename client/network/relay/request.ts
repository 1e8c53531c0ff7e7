// One REQ, asked once. client.ts decides what to do about a refusal.

import type { Failure } from '../../../shared/failure.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../../shared/nostr/filter.js';
import { formatBytes } from '../../../shared/printable.js';
import { type Discarded, screenAnswer } from './discarded.js';
import { ClosedFailure } from './refusals.js';
import { type RelaySocket, textIn } from './socket.js';

/** NIP-67: whether the relay has sent all that it holds, or holds some back until a login. */
export type EoseHint = 'finish' | 'more' | 'auth' | undefined;

export interface QueryAnswer {
  /** Well formed and matching the filter. Ids and signatures are not checked. */
  events: NostrEvent[];
  /** What the relay sent that is malformed or was not asked for. */
  discarded: Discarded[];
  hint: EoseHint;
}

export interface RequestHandlers {
  /** Well formed and matching a filter. The id and the signature are not checked. */
  onEvent(event: NostrEvent): void;
  onDiscard?(discarded: Discarded): void;
  onEose?(hint: EoseHint): void;
  /** CLOSED, or the end of the connection. Nothing follows it. */
  onError(failure: Failure): void;
}

export type TakePortion = (events: NostrEvent[]) => unknown;

const MAX_EVENTS = 100_000;
export const MAX_QUERY_BYTES = 128 * 1024 * 1024;
const PORTION_BYTES = 512 * 1024;
/** A query may take this many timeouts in all, so that a trickle of events cannot hold it for ever. */
const TIMEOUTS_PER_QUERY = 8;

/** `auth` outranks the others, which then speak only of what we may see. */
function hintOf(hints: unknown): EoseHint {
  return Array.isArray(hints)
    ? (['auth', 'more', 'finish'] as const).find((hint) => hints.includes(hint))
    : undefined;
}

/** Gives the function that closes it. */
export function openSubscription(
  socket: RelaySocket,
  wireFilters: readonly WireFilter[],
  handlers: RequestHandlers,
  afterEvent?: (frameBytes: number) => void,
): () => void {
  const filters = wireFilters.map(filterOf);
  const id = socket.newId();
  let active = true;
  const end = (): void => {
    active = false;
    stopListening();
    stopWatching();
  };
  const stop = (): void => {
    if (active) socket.send(['CLOSE', id]);
    end();
  };
  const fail = (failure: Failure): void => {
    if (!active) return;
    end();
    handlers.onError(failure);
  };
  const stopWatching = socket.watchRequest((notice) => {
    socket.send(['CLOSE', id]);
    fail(new ClosedFailure(socket.url.relay, notice));
  });
  const stopListening = socket.listen({
    onEnd: fail,
    onFrame: ([type, subscription, payload], bytes) => {
      if (subscription !== id || !active) return;
      stopWatching();
      if (type === 'EOSE') handlers.onEose?.(hintOf(payload));
      if (type === 'CLOSED') fail(new ClosedFailure(socket.url.relay, textIn(payload)));
      if (type !== 'EVENT') return;
      const found = screenAnswer(payload, filters);
      if ('reason' in found) handlers.onDiscard?.(found);
      else handlers.onEvent(found);
      afterEvent?.(bytes);
    },
  });
  socket.send(['REQ', id, ...wireFilters]);
  return stop;
}

/** Reads up to EOSE, within bounds on time and size. */
export async function readAnswer(
  socket: RelaySocket,
  filter: WireFilter,
  takePortion: TakePortion | undefined,
  maxEvents: number = MAX_EVENTS,
): Promise<QueryAnswer> {
  const answer: QueryAnswer = { events: [], discarded: [], hint: undefined };
  const totalMs = socket.timeoutMs * TIMEOUTS_PER_QUERY;
  let bytes = 0;
  let beganAtMs = performance.now();
  let heardAtMs = beganAtMs;
  let taking: Promise<void> | undefined;
  await new Promise<void>((resolve, reject) => {
    const settle = (failure?: unknown): void => {
      clearTimeout(timer);
      stop();
      if (failure) reject(failure);
      else resolve();
    };
    const giveUp = (reason: string): void => settle(socket.failure(reason));
    const handOver = async (): Promise<void> => {
      bytes = 0;
      await socket.pauseFor(() => takePortion?.(answer.events.splice(0)));
      // The time that we took is not the relay's.
      heardAtMs = beganAtMs = performance.now();
      taking = undefined;
    };
    const handlers: RequestHandlers = {
      onEvent: (event) => answer.events.push(event),
      onDiscard: (discarded) => answer.discarded.push(discarded),
      onEose: (hint) => {
        answer.hint = hint;
        settle();
      },
      onError: settle,
    };
    const stop = openSubscription(socket, [filter], handlers, (frameBytes) => {
      heardAtMs = performance.now();
      bytes += frameBytes;
      if (bytes > MAX_QUERY_BYTES) giveUp(`one answer is over ${formatBytes(MAX_QUERY_BYTES)}`);
      else if (answer.events.length + answer.discarded.length > maxEvents) {
        giveUp(`one answer has over ${maxEvents} events`);
      } else if (takePortion && !taking && bytes > PORTION_BYTES && answer.events.length > 0) {
        taking = handOver();
        taking.catch(settle);
      }
    });
    const watch = (): void => {
      const nowMs = performance.now();
      const leftMs = taking ? socket.timeoutMs : heardAtMs + socket.timeoutMs - nowMs;
      if (leftMs <= 0) settle(socket.silence('REQ'));
      else if (!taking && nowMs - beganAtMs >= totalMs)
        giveUp(`a query did not end within ${totalMs / 1000} s`);
      else timer = setTimeout(watch, leftMs);
    };
    let timer = setTimeout(watch, socket.timeoutMs);
  }).finally(() => taking);
  return answer;
}
