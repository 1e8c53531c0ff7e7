// Pushes Rule Systems, their modules and their documents to somebody else's relay and blob server. Their `url` tags are never asked.

import { attempt } from '../client/network/attempt.js';
import { type Blob, type Uploader, uploadOptionsOf } from '../client/network/upload.js';
import { findServing } from '../client/rules/module-sources.js';
import { documentBlob, moduleBlob, reportBlob, storeAt } from '../publisher/publish/blobs.js';
import { type Delivery, deliver, withDelivery } from '../publisher/publish/delivery.js';
import { Failure } from '../shared/failure.js';
import { parseRuleSystem } from '../shared/module/rule-system.js';
import type { NostrEvent } from '../shared/nostr/event.js';
import { eventId } from '../shared/nostr/event.js';
import { Kind } from '../shared/nostr/kinds.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { parseServerUrl } from '../shared/server-url.js';
import type { Gap, Ledger } from './ledger.js';
import { reasonOf } from './pass.js';
import { inPortions } from './selection.js';

/** What there is to push. */
export interface Holdings {
  ruleSystems(): AsyncIterable<NostrEvent>;
  /** The true bytes of a module or a document, or why there are none. */
  module(digest: string): Promise<Uint8Array | Pick<Gap, 'state' | 'reason'>>;
}

export interface Destination extends Omit<Uploader, 'relays' | 'servers' | 'dryRun'> {
  relay: string;
  /** The origin of a Blossom server. */
  server: string;
}

/** A definite "no" is a gap, and the next one is tried. Anything else would only happen again, so it is thrown. */
function enterRefusal(ledger: Ledger, item: Gap['item'], id: string, failure: Failure): void {
  if (failure.kind === 'unavailable') throw failure;
  ledger.lacks({ item, state: 'refused', id, reason: failure.message });
}

type Role = 'module' | 'specification' | 'report';

function blobOf(role: Role, digest: string, bytes: Uint8Array): Blob | Promise<Blob> {
  if (role === 'module') return moduleBlob(digest, bytes);
  return role === 'report' ? reportBlob(bytes) : documentBlob(role, bytes);
}

async function pushBlobs(
  roles: Iterable<[digest: string, Role]>,
  holdings: Holdings,
  job: Uploader & Destination,
  ledger: Ledger,
): Promise<void> {
  for (const [digest, role] of roles) {
    const item = role === 'module' ? 'modules' : 'documents';
    const url = `${job.server}/${digest}${role === 'module' ? '.wasm' : ''}`;
    const { url: servedAt } = await findServing(digest, [url], uploadOptionsOf(job));
    const bytes = servedAt ? undefined : await holdings.module(digest);
    if (!bytes) ledger.got(item, digest, 'held');
    else if ('reason' in bytes) {
      // A document that the store never had may have been only hashed.
      if (item === 'modules' || bytes.state !== 'absent') ledger.lacks({ item, id: digest, ...bytes });
    } else {
      const outcome = await attempt(storeAt(job, job.server, await blobOf(role, digest, bytes)));
      if (outcome instanceof Failure) enterRefusal(ledger, item, digest, outcome);
      else ledger.got(item, digest, 'copied');
    }
  }
}

async function pushEvents(
  events: readonly NostrEvent[],
  job: Delivery & Destination,
  ledger: Ledger,
): Promise<void> {
  for (const some of inPortions(events)) {
    const filter = { kinds: [Kind.ruleSystem], ids: some.map(({ id }) => id), limit: some.length };
    // Only to spare the relay's rate limit, so a relay that does not answer this is sent them all.
    const answer = await attempt(job.readers.use(job.relay, (relay) => relay.query(filter)));
    const held = answer instanceof Failure ? [] : answer.events;
    for (const event of some) {
      if (held.some((copy) => copy.sig === event.sig && eventId(copy) === event.id)) {
        ledger.got('ruleSystems', event.id, 'held');
        continue;
      }
      const [failure] = await deliver(event, job);
      if (failure) enterRefusal(ledger, 'ruleSystems', event.id, failure);
      else ledger.got('ruleSystems', event.id, 'copied');
    }
  }
}

/** Enters in the ledger what the destination gave back. It is the only state, so the next run does the rest. */
export async function push(holdings: Holdings, destination: Destination, ledger: Ledger): Promise<void> {
  const events: NostrEvent[] = [];
  const [modules, documents] = [new Map<string, Role>(), new Map<string, Role>()];
  for await (const event of holdings.ruleSystems()) {
    const ruleSystem = parseRuleSystem(event);
    if (ruleSystem instanceof Refusal) continue;
    events.push(event);
    const { digest, spec, report } = ruleSystem;
    modules.set(digest, 'module');
    if (spec) documents.set(spec.digest, 'specification');
    if (report) documents.set(report.digest, 'report');
  }
  const job = { ...destination, relays: [destination.relay], servers: [destination.server], isCopy: true };
  const untilItFails = async (name: string, work: Promise<void>): Promise<void> => {
    const outcome = await attempt(work);
    if (outcome instanceof Failure) ledger.doubt(name, reasonOf(outcome, name));
  };
  // Modules first, so that a reader who finds the event finds its module too.
  await untilItFails(job.server, pushBlobs([...modules, ...documents], holdings, job, ledger));
  const delivering = withDelivery(job, (delivery) => pushEvents(events.reverse(), delivery, ledger));
  await untilItFails(parseServerUrl(job.relay).relay, delivering);
}
