// Where a game's events are read, and a relay as such a place.

import { attempt, combineFailures } from '../../client/network/attempt.js';
import { type RelayOptions, withRelay } from '../../client/network/connect.js';
import { ClosedFailure, type RelayClient } from '../../client/network/relay/client.js';
import type { Discarded } from '../../client/network/relay/discarded.js';
import { findById } from '../../client/network/relay/find-by-id.js';
import { queryPages } from '../../client/network/relay/paged-query.js';
import { Failure } from '../../shared/failure.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { SESSION_KINDS } from '../../shared/nostr/kinds.js';
import { hasValidSignature, type SignatureCheck } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import type { Trust } from '../../shared/receipt/trust.js';
import { namesRelay } from '../../shared/server-url.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, type EventSource } from '../../shared/session/source.js';

export interface GamePlace {
  location: string;
  source: EventSource;
  /** Its address, if the place is a relay. */
  relay?: string;
  /** If the place is the reader's own store: its key, and whether it times that game. */
  storeFor?(game: FoundedSession): Promise<Trust['store']>;
  /** The place's own copy of a module, unchecked. */
  module?(digest: string): Uint8Array | undefined | Promise<Uint8Array | undefined>;
}

/** A long game has hundreds of signatures, and this checks them several times faster than plain JavaScript. */
export async function loadSignatureCheck(): Promise<SignatureCheck> {
  const curve = await import('tiny-secp256k1');
  return (event) => hasValidSignature(event, curve);
}

/** One missing ply changes the verdict, so an answer that may be partial is no answer. */
export function sourceOn(relay: RelayClient): EventSource {
  return async (filter, take) => {
    const takeAll = async (found: readonly (NostrEvent | Discarded)[]): Promise<void> => {
      for (const one of found) await take(one);
    };
    const { events, gaps, discarded } = filter.ids
      ? { gaps: [], ...(await findById(relay, filter, SESSION_KINDS)) }
      : { events: [], ...(await queryPages(relay, filter, takeAll, { takesPortions: true })) };
    await takeAll([...events, ...discarded.filter(({ signedAt }) => signedAt === undefined)]);
    if (gaps.length === 0) return;
    const doubt = `${printable(relay.url.relay)} may not have given the whole game: ${gaps[0]}`;
    throw discarded.some(({ signedAt }) => signedAt === undefined)
      ? new Damaged(doubt)
      : new Failure('unavailable', doubt);
  };
}

export function sayIfDamaged(error: unknown): never {
  throw error instanceof ClosedFailure && /\b(damaged|lost an event)\b/.test(error.reason)
    ? new Damaged(error.message)
    : error;
}

async function sessionOn(relay: RelayClient, id: string): Promise<NostrEvent> {
  const event = await new Sifter(sourceOn(relay), hasValidSignature).find(id);
  if (event) return event;
  throw new Failure('unavailable', `${printable(relay.url.relay)} does not hold ${id}`);
}

/**
 * The session's timing relay alone, if it is among `relays` and has the session. Else each that has it, which is asked
 * only when its turn comes. It gives at least one, or throws.
 */
export async function* relaysWithGame(
  id: string,
  relays: readonly string[],
  options: RelayOptions,
): AsyncGenerator<string> {
  const failures = new Map<string, Failure>();
  const sessionAt = async (url: string): Promise<NostrEvent | undefined> => {
    const found =
      failures.get(url) ?? (await attempt(withRelay(url, options, (relay) => sessionOn(relay, id))));
    options.signal?.throwIfAborted();
    if (!(found instanceof Failure)) return found;
    failures.set(url, found);
    return undefined;
  };
  for (const url of relays) {
    const session = await sessionAt(url);
    if (!session) continue;
    const timer = relays.find((other) => namesRelay(other)(tagValue(session, 'timing_relay')));
    if (timer && (timer === url || (await sessionAt(timer)))) return yield timer;
    yield url;
  }
  if (failures.size < relays.length) return;
  const all = [...failures.values()];
  const advice = all.some(({ kind }) => kind === 'usage') ? '; name a relay with --relay to use it' : '';
  throw combineFailures(all, `Nothing was replayed${advice}.`);
}

/** Reads the whole game from one relay: a second one could add plies that the timing relay never took. */
export function withGameRelay<T>(
  url: string,
  options: RelayOptions,
  work: (source: EventSource) => Promise<T>,
): Promise<T> {
  return withRelay(url, options, (relay) => work(sourceOn(relay))).catch(sayIfDamaged);
}
