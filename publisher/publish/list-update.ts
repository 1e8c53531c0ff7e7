// Adds servers to the publisher's server list. A new list replaces the old one everywhere, so the old one is sought well.

import { combineFailures, failuresIn } from '../../client/network/attempt.js';
import { isRefusedFor } from '../../client/network/relay/refusals.js';
import {
  newestAuthentic,
  readRelayList,
  readServerList,
  withServers,
  writeRelaysIn,
} from '../../client/network/server-list.js';
import { uploadOptionsOf } from '../../client/network/upload.js';
import { Failure } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { askEveryRelay, type Delivery, deliver, PolicyFailure, withDelivery } from './delivery.js';
import type { PublishJob } from './options.js';

interface ListOutcome {
  /** What another run may mend. */
  failures: Failure[];
  warnings: string[];
}

/** What each relay of a job said when it was asked for a list. */
type Answers = readonly (NostrEvent | Failure | undefined)[];

const MAX_OWN_RELAYS = 8;
const LEFT = 'The server list was left as it is';

/** The relay's rules keep such lists off it. */
const isBarred = (answer: unknown): boolean => isRefusedFor('policy', answer);

function newestIn(answers: Answers): Promise<NostrEvent | undefined> {
  return newestAuthentic(answers.flatMap((answer) => (answer && !(answer instanceof Failure) ? answer : [])));
}

/** A relay that did not show its list gets none, since ours would replace it unseen. */
function answering(job: Delivery, answers: Answers): Delivery {
  return { ...job, relays: job.relays.filter((_, index) => !(answers[index] instanceof Failure)) };
}

const messagesOf = (outcomes: readonly unknown[]): string[] =>
  failuresIn(outcomes).map(({ message }) => message);

/**
 * @param named What the job's relays hold.
 * @param own The publisher's other relays, whose faults are only warnings, since the user did not choose them now.
 * @param hasReadOwn Whether one of the publisher's relays is among those that have answered.
 */
async function update(
  job: PublishJob & Delivery,
  named: Answers,
  own: Delivery,
  hasReadOwn: boolean,
): Promise<ListOutcome> {
  const { signer, publisher, servers } = job;
  const owned = await askEveryRelay(own, (relay) => readServerList(relay, publisher));
  const warnings = messagesOf([...named, ...owned]).map((reason) => `no server list was read: ${reason}`);
  const done = (...more: string[]): ListOutcome => ({ failures: [], warnings: [...warnings, ...more] });
  const [takers, ownTakers] = [answering(job, named), answering(own, owned)];
  if (takers.relays.length + ownTakers.relays.length === 0) return done(`${LEFT}.`);
  let list = await newestIn([...named, ...owned]);
  const next = withServers(list, servers);
  if (next && own.relays.length > 0 && ownTakers.relays.length === 0 && !hasReadOwn) {
    return done(`${LEFT}: none of the relays in the publisher's relay list (NIP-65) could be read.`);
  }
  if (next && signer?.pubkey !== publisher) {
    return done(
      `only the publisher's key can add to its kind 10063 list; add with your signer: ${servers.join(' ')}`,
    );
  }
  if (job.dryRun) return done();
  if (next) list = await signer?.sign(next);
  if (!list) return done();
  const [outcomes, ownOutcomes] = await Promise.all([
    deliver(list, takers),
    next ? deliver(list, ownTakers) : [],
  ]);
  const refusals = outcomes.filter((outcome) => outcome instanceof PolicyFailure);
  const failures = failuresIn(outcomes).filter((failure) => !(failure instanceof PolicyFailure));
  return { ...done(...messagesOf([...refusals, ...ownOutcomes])), failures };
}

/** Extends the newest kind 10063 list on the job's relays and the publisher's own (NIP-65), and gives them the result. */
export async function updateServerList(job: PublishJob & Delivery): Promise<ListOutcome> {
  const { publisher } = job;
  if (job.servers.length === 0) return { failures: [], warnings: [] };
  const lists = await askEveryRelay(job, (relay) => readServerList(relay, publisher));
  const relayLists = await askEveryRelay(job, (relay) => readRelayList(relay, publisher));
  const unread = failuresIn([...lists, ...relayLists]).filter((failure) => !isBarred(failure));
  if (unread.length > 0) return { failures: [combineFailures(unread, LEFT)], warnings: [] };

  const listed = writeRelaysIn(await newestIn(relayLists));
  const namesOf = (relays: readonly string[]): string[] => relays.map((url) => parseServerUrl(url).relay);
  const [named, read] = [namesOf(job.relays), namesOf(answering(job, lists).relays)];
  const others = listed.filter(({ relay }) => !named.includes(relay)).slice(0, MAX_OWN_RELAYS);
  const hasReadOwn = listed.some(({ relay }) => read.includes(relay));
  const ownJob = { ...job, relays: others.map(({ address }) => address), guard: uploadOptionsOf(job) };
  return withDelivery(ownJob, (own) => update(job, lists, own, hasReadOwn));
}
