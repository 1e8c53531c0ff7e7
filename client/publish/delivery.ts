// Sends the Rule System and the server list to the relays, and reads them back.

import { npubEncode } from 'nostr-tools/nip19';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { publicKeyOf, signEvent } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { attempt, combineFailures, failuresIn } from '../network/attempt.js';
import { type RelayClient, withRelay } from '../network/relay-client.js';
import { newestAuthentic, readServerList, withServers } from '../network/server-list.js';
import type { PublishJob } from './options.js';

/** A relay's rules forbid the event, so sending it again would not help. */
class PolicyFailure extends Failure {}

function remedyFor(message: string, event: NostrEvent): string {
  const [prefix] = message.split(':');
  if (prefix === 'pow') {
    const minimum = /minimum (?:difficulty )?(\d+)/.exec(message)?.[1] ?? 'N';
    return `mine more with --bits ${minimum} (and --again, if another relay took this one)`;
  }
  if (prefix === 'rate-limited') return 'wait a minute';
  if (prefix === 'auth-required') return 'it wants a login: give a key that it knows with --key';
  if (prefix === 'blocked' || prefix === 'restricted' || prefix === 'mute') {
    return `ask its operator to take kind ${event.kind} from ${npubEncode(event.pubkey)}, or leave that relay out`;
  }
  if (/created_at|timestamp|future|too (old|early|late)/.test(message)) return "check this computer's clock";
  return prefix === 'error' ? 'try again later' : 'tell its operator, or leave that relay out';
}

function refusalOf(url: string, event: NostrEvent, message: string): Failure {
  const what = event.kind === Kind.serverList ? 'server list' : 'Rule System';
  const text = `${url} refused the ${what} (${printable(message) || 'no reason given'}): ${remedyFor(message, event)}`;
  if (/^(rate-limited|error):/.test(message)) return new Failure('unavailable', text);
  return /^(blocked|restricted):/.test(message)
    ? new PolicyFailure('failed', text)
    : new Failure('failed', text);
}

async function holds(relay: RelayClient, { id }: NostrEvent): Promise<boolean> {
  return (await newestAuthentic((await relay.query({ ids: [id], limit: 1 })).events)) !== undefined;
}

/** What counts is that a new connection reads the event back: an OK may be lost, or be given for nothing. */
async function deliverTo(url: string, event: NostrEvent, job: PublishJob): Promise<void> {
  const answer = await attempt(withRelay(url, job, (relay) => relay.publish(event)));
  const held = await attempt(withRelay(url, job, (relay) => holds(relay, event)));
  if (held === true) return;
  if (answer instanceof Failure) throw answer;
  if (!answer.accepted) throw refusalOf(url, event, answer.message);
  if (held instanceof Failure) throw held;
  throw new Failure('failed', `${url} accepted the kind ${event.kind} event but does not give it back`);
}

/** By relay, why it does not hold the event; undefined where it does. */
export function deliver(event: NostrEvent, job: PublishJob): Promise<(Failure | undefined)[]> {
  return Promise.all(job.relays.map(async (url) => (await attempt(deliverTo(url, event, job))) ?? undefined));
}

/** Asks all of the job's relays at once. */
export async function askEveryRelay<T>(
  job: PublishJob,
  question: (relay: RelayClient) => Promise<T>,
): Promise<{ answers: T[]; failures: Failure[] }> {
  const outcomes = await Promise.all(job.relays.map((url) => attempt(withRelay(url, job, question))));
  return {
    answers: outcomes.filter((outcome) => !(outcome instanceof Failure)) as T[],
    failures: failuresIn(outcomes),
  };
}

export interface ListOutcome {
  /** What another run may mend. */
  failures: Failure[];
  warnings: string[];
}

/** Adds the job's servers to the newest kind 10063 list on any relay, and gives every relay the result. */
export async function updateServerList(job: PublishJob): Promise<ListOutcome> {
  const { secretKey, publisher, servers } = job;
  if (servers.length === 0) return { failures: [], warnings: [] };
  const { answers, failures: unread } = await askEveryRelay(job, (relay) => readServerList(relay, publisher));
  if (unread.length > 0) {
    // The list that could not be read may be the newest, and a new version would replace it.
    return { failures: [combineFailures(unread, 'The server list was left as it is')], warnings: [] };
  }
  let list = await newestAuthentic(answers.filter((answer) => answer !== undefined));
  const next = withServers(list, servers);
  if (next && (!secretKey || publicKeyOf(secretKey) !== publisher)) {
    const warning = `only the publisher's key can add to its kind 10063 list; add with your signer: ${servers.join(' ')}`;
    return { failures: [], warnings: [warning] };
  }
  if (job.dryRun) return { failures: [], warnings: [] };
  if (next && secretKey) list = signEvent(next, secretKey);
  const failures = list ? failuresIn(await deliver(list, job)) : [];
  return {
    failures: failures.filter((failure) => !(failure instanceof PolicyFailure)),
    warnings: failures.filter((failure) => failure instanceof PolicyFailure).map(({ message }) => message),
  };
}
