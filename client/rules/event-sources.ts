// Finds a Rule System on the relays, and its module on the blob servers.

import { setMaxListeners } from 'node:events';
import { Failure } from '../../shared/failure.js';
import { linkedAbort } from '../../shared/linked-abort.js';
import type { RuleSystem } from '../../shared/module/rule-system.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { attempt } from '../network/attempt.js';
import { type RelayOptions, withRelay } from '../network/connect.js';
import type { FetchOptions } from '../network/guarded-fetch.js';
import type { RelayClient } from '../network/relay/client.js';
import { findById } from '../network/relay/find-by-id.js';
import type { RelayPool } from '../network/relay-pool.js';
import { newestAuthentic, readServerList, serversIn } from '../network/server-list.js';
import { type FetchedModule, fetchModule, moduleCandidates } from './module-sources.js';

export interface RuleSources {
  /** Those that the user named are in `fetching.named`; any other is held to the address guard. */
  relays: readonly string[];
  fetching: FetchOptions;
  /** Without it, each question opens a socket of its own. */
  pool?: RelayPool;
  /** Told of each relay and server that did not help. */
  passOver(url: string, reason: string): void;
}

/** Copies that a relay may send for one id before a true one. */
const MAX_COPIES = 8;

export function relayOptionsOf(fetching: FetchOptions, signal: AbortSignal | undefined): RelayOptions {
  return { guard: fetching, timeoutMs: fetching.idleTimeoutMs, signal };
}

/** Gives undefined, having said why, if the relay fails. */
export async function ask<T>(
  url: string,
  { fetching, pool, passOver }: RuleSources,
  signal: AbortSignal | undefined,
  question: (relay: RelayClient) => Promise<T>,
): Promise<T | undefined> {
  const answer = await attempt(
    pool?.use(url, question) ?? withRelay(url, relayOptionsOf(fetching, signal), question),
  );
  if (!(answer instanceof Failure)) return answer;
  const { relay: name } = parseServerUrl(url);
  const reason = answer.message.replace(name, '').replace(/^:? /, '');
  if (!signal?.aborted)
    passOver(name, answer.kind === 'usage' ? `${reason}; name it with --relay to use it` : reason);
  return undefined;
}

export async function authenticCopy(relay: RelayClient, id: string): Promise<NostrEvent> {
  const { events, discarded } = await findById(relay, { ids: [id] }, [Kind.ruleSystem]);
  let fault = discarded[0]?.reason;
  for (const event of events.slice(0, MAX_COPIES)) {
    fault = (await checkAuthenticity(event))?.reason;
    if (fault === undefined) return event;
  }
  throw new Failure('unavailable', fault ? `it sent a false copy: ${fault}` : 'it does not hold the event');
}

/** Asks all relays at once, and takes the first copy whose id and signature hold. */
export async function findEvent(id: string, sources: RuleSources): Promise<NostrEvent | undefined> {
  const { signal } = sources.fetching;
  const done = linkedAbort(signal);
  setMaxListeners(0, done.signal);
  const copies = await Promise.all(
    sources.relays.map(async (url) => {
      const copy = await ask(url, sources, done.signal, (relay) => authenticCopy(relay, id));
      if (copy) done.abort();
      return copy;
    }),
  ).finally(done.release);
  signal?.throwIfAborted();
  return copies.find((copy) => copy !== undefined);
}

/** The servers on the newest of the publisher's lists that the relays hold. */
export async function listedServers(publisher: string, sources: RuleSources): Promise<string[]> {
  const lists = await Promise.all(
    sources.relays.map((url) =>
      ask(url, sources, sources.fetching.signal, (relay) => readServerList(relay, publisher)),
    ),
  );
  return serversIn(await newestAuthentic(lists.filter((list) => list !== undefined)));
}

/** Tries the `url` tags; only if they fail are the relays asked for the publisher's server list. */
export async function findModule(
  publisher: string,
  ruleSystem: RuleSystem,
  sources: RuleSources,
): Promise<FetchedModule | undefined> {
  const tryAll = async (candidates: string[]): Promise<FetchedModule | undefined> => {
    const { found, passedOver } = await fetchModule(ruleSystem.digest, candidates, sources.fetching);
    for (const { url, reason } of passedOver) sources.passOver(url, reason);
    return found;
  };
  const tagged = moduleCandidates(ruleSystem, [], []);
  const found = await tryAll(tagged);
  if (found) return found;

  const servers = await listedServers(publisher, sources);
  return tryAll(moduleCandidates(ruleSystem, servers, sources.relays).filter((url) => !tagged.includes(url)));
}
