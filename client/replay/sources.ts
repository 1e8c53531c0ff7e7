// Gathers a game's events from a relay.

import { Failure } from '../../shared/failure.js';
import { type NostrEvent, tagValue } from '../../shared/nostr/event.js';
import { checkAuthenticity, hasValidSignature, type SignatureCheck } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { tryServerUrl } from '../../shared/server-url.js';
import { type EventSource, gatherSession, type SessionEvents } from '../../shared/session/events.js';
import { attempt, combineFailures } from '../network/attempt.js';
import { queryAll } from '../network/paged-query.js';
import { type RelayClient, type RelayOptions, withRelay } from '../network/relay-client.js';

/** A long game has hundreds of signatures, and this checks them several times faster than plain JavaScript. */
export async function loadSignatureCheck(): Promise<SignatureCheck> {
  const curve = await import('tiny-secp256k1');
  return (event) => hasValidSignature(event, curve);
}

export function isSameRelay(one: string, other: string | undefined): boolean {
  const address = tryServerUrl(one)?.relay;
  return address !== undefined && address === tryServerUrl(other ?? '')?.relay;
}

/** One missing ply changes the verdict, so an answer that may be partial is no answer. */
function sourceOn(relay: RelayClient): EventSource {
  return async (filter) => {
    if (filter.ids) return (await relay.query(filter)).events;
    const { events, gaps, discarded } = await queryAll(relay, filter);
    const doubt = gaps[0] ?? (discarded[0] && `it sent an unusable event: ${discarded[0].reason}`);
    if (doubt === undefined) return events;
    throw new Failure(
      'unavailable',
      `${printable(relay.url.relay)} may not have given the whole game: ${doubt}`,
    );
  };
}

async function sessionOn(relay: RelayClient, id: string): Promise<NostrEvent> {
  const [event] = (await relay.query({ ids: [id] })).events;
  if (event && !(await checkAuthenticity(event))) return event;
  const fault = event ? 'sent a false copy of' : 'does not hold';
  throw new Failure('unavailable', `${printable(relay.url.relay)} ${fault} ${id}`);
}

/** The session's timing relay if it is among `relays`, else the first that holds the session. */
async function chooseRelay(id: string, relays: readonly string[], options: RelayOptions): Promise<string> {
  const failures: Failure[] = [];
  for (const url of relays) {
    const session = await attempt(withRelay(url, options, (relay) => sessionOn(relay, id)));
    options.signal?.throwIfAborted();
    if (session instanceof Failure) failures.push(session);
    else return relays.find((other) => isSameRelay(other, tagValue(session, 'timing_relay'))) ?? url;
  }
  throw combineFailures(failures, 'Nothing was replayed.');
}

/** Reads the whole game from one relay: a second one could add plies that the timing relay never took. */
export async function gatherFromRelays(
  id: string,
  relays: readonly string[],
  options: RelayOptions,
): Promise<{ events: SessionEvents; relay: string }> {
  const url = await chooseRelay(id, relays, options);
  const checkSignature = await loadSignatureCheck();
  const events = await withRelay(url, options, (relay) => gatherSession(id, sourceOn(relay), checkSignature));
  return { events, relay: url };
}
