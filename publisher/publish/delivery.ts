// Sends events to the relays, and reads them back.

import { setTimeout as sleep } from 'node:timers/promises';
import { npubEncode } from 'nostr-tools/nip19';
import { attempt } from '../../client/network/attempt.js';
import type { RelayOptions } from '../../client/network/connect.js';
import type { RelayClient } from '../../client/network/relay/client.js';
import { causeOf } from '../../client/network/relay/refusals.js';
import { RelayPool } from '../../client/network/relay-pool.js';
import { RETRY_MS } from '../../client/network/retry-waits.js';
import { newestAuthentic } from '../../client/network/server-list.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { printable } from '../../shared/printable.js';
import { parseServerUrl } from '../../shared/server-url.js';

/** Where events go, and the two sockets to each relay over which they go and come back. */
export interface Delivery {
  relays: readonly string[];
  writers: RelayPool;
  readers: RelayPool;
  signal?: AbortSignal;
  retryMs?: number;
  /** The events are other people's, and cannot be made again. */
  isCopy?: boolean;
}

/** A relay's rules forbid the event, so sending it again would not help. */
export class PolicyFailure extends Failure {}

/** Some relays say OK first and store later. The first wait is a quarter of `retryMs`, and it doubles. */
const READ_BACK_WAITS: readonly number[] = [0.25, 0.5, 1, 2];

/** Gives `work` the job with its sockets, which are opened when they are needed, and closes them after it. */
export async function withDelivery<Job extends RelayOptions & { relays: readonly string[] }, T>(
  job: Job,
  work: (job: Job & Delivery) => Promise<T>,
): Promise<T> {
  const [writers, readers] = [new RelayPool(job), new RelayPool(job)];
  try {
    return await work({ ...job, writers, readers });
  } finally {
    writers.close();
    readers.close();
  }
}

function remedyFor(message: string, event: NostrEvent): string {
  const cause = message.startsWith('mute:') ? 'policy' : causeOf(message);
  if (cause === 'work') {
    // rulekeep says "minimum 24", nostream "10<24", and NIP-01's example "less than 24".
    const minimum = /(?:minimum (?:difficulty )?|<\s*|less than )(\d+)/.exec(message)?.[1] ?? 'N';
    return event.kind === Kind.serverList
      ? 'a server list is not mined, so send one with another client'
      : `mine more with --bits ${minimum} (and --again, if another relay took this one)`;
  }
  if (cause === 'rate') return 'wait a minute';
  if (cause === 'login') return 'it wants a login: give a key that it knows with --key';
  if (cause === 'policy') {
    return `ask its operator to take kind ${event.kind} from ${npubEncode(event.pubkey)}, or leave that relay out`;
  }
  if (cause === 'clock') return "check this computer's clock; a relay may also refuse an event for its age";
  return cause === 'fault' ? 'try again later' : 'tell its operator, or leave that relay out';
}

function refusalOf(url: string, event: NostrEvent, message: string, isCopy?: boolean): Failure {
  const isList = event.kind === Kind.serverList;
  const what = isList ? 'server list' : 'Rule System';
  const cause = causeOf(message);
  const remedy = isCopy && cause === 'work' ? 'ask its operator to import it' : remedyFor(message, event);
  const text = `${url} refused the ${what} (${printable(message) || 'no reason given'}): ${remedy}`;
  if (cause === 'rate' || cause === 'fault') return new Failure('unavailable', text);
  const isPolicy = cause === 'policy' || (isList && cause === 'work');
  return isPolicy ? new PolicyFailure('failed', text) : new Failure('failed', text);
}

/** The author and the kind are for relays that answer no filter without them. */
async function holds(relay: RelayClient, { id, pubkey, kind }: NostrEvent): Promise<boolean> {
  const { events } = await relay.query({ ids: [id], authors: [pubkey], kinds: [kind], limit: 1 });
  return (await newestAuthentic(events)) !== undefined;
}

/** What counts is that another connection reads the event back: an OK may be lost, or be given for nothing. */
async function deliverTo(address: string, event: NostrEvent, job: Delivery): Promise<void> {
  const url = parseServerUrl(address).relay;
  const answer = await attempt(job.writers.use(address, (relay) => relay.publish(event)));
  const readBack = (): Promise<boolean | Failure> =>
    attempt(job.readers.use(address, (relay) => holds(relay, event)));
  let held = await readBack();
  if (held === true) return;
  if (answer instanceof Failure) throw answer;
  if (!answer.accepted) throw refusalOf(url, event, answer.message, job.isCopy);
  for (const share of READ_BACK_WAITS) {
    if (held !== false) break;
    await sleep(share * (job.retryMs ?? RETRY_MS), undefined, { signal: job.signal });
    held = await readBack();
  }
  if (held instanceof Failure) throw held;
  if (!held)
    throw new Failure('failed', `${url} accepted the kind ${event.kind} event but does not give it back`);
}

/** By relay, why it does not hold the event; undefined where it does. */
export function deliver(event: NostrEvent, job: Delivery): Promise<(Failure | undefined)[]> {
  return Promise.all(job.relays.map(async (url) => (await attempt(deliverTo(url, event, job))) ?? undefined));
}

/** Asks all of the job's relays at once. The outcomes are in their order. */
export function askEveryRelay<T>(
  job: Delivery,
  question: (relay: RelayClient) => Promise<T>,
): Promise<(T | Failure)[]> {
  return Promise.all(job.relays.map((url) => attempt(job.writers.use(url, question))));
}
