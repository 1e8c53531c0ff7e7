// Pushes Rule Systems, their modules and their documents to somebody else's relay and blob server. Their `url` tags are never asked.

import { buffer } from 'node:stream/consumers';
import { attempt } from '../client/network/attempt.js';
import { type Uploader, uploadOptionsOf } from '../client/network/upload.js';
import { findServing } from '../client/rules/module-sources.js';
import { type BlobRole, blobOf, storeAt } from '../publisher/publish/blobs.js';
import { type Delivery, deliver, withDelivery } from '../publisher/publish/delivery.js';
import { Note, readNote } from '../relay/store/notes.js';
import { Failure, messageOf } from '../shared/failure.js';
import { parseRuleSystem } from '../shared/module/rule-system.js';
import { eventId, type NostrEvent, tagValues } from '../shared/nostr/event.js';
import { Kind } from '../shared/nostr/kinds.js';
import { Refusal } from '../shared/nostr/refusal.js';
import { parseServerUrl } from '../shared/server-url.js';
import type { Stores } from '../storage/stores.js';
import type { CopyGap, Ledger } from './ledger.js';
import { inPortions, type Selection, selectedIn } from './selection.js';

export interface Destination extends Omit<Uploader, 'relays' | 'servers' | 'dryRun'> {
  relay: string;
  /** The origin of a Blossom server. */
  server: string;
}

/** A definite "no" is a gap, and the next one is tried. Anything else would only happen again, so it is thrown. */
function enterRefusal(ledger: Ledger, item: CopyGap['item'], id: string, failure: Failure): void {
  if (failure.kind === 'unavailable') throw failure;
  ledger.lacks({ item, state: 'refused', id, reason: failure.message });
}

/** What the operator withholds from readers is not handed to another server either. */
async function isWithheld({ log }: Stores, ...names: string[]): Promise<boolean> {
  for (const key of names.flatMap((name) => [`event/${name}`, `blob/${name}`])) {
    if ((await readNote(log, Note.moderationList + key)) !== undefined) return true;
  }
  return false;
}

/** The true bytes of a module or a document, or why there are none. */
async function bytesOf(
  stores: Stores,
  digest: string,
  gaps: readonly CopyGap[],
): Promise<Uint8Array | Pick<CopyGap, 'state' | 'reason'>> {
  if (await isWithheld(stores, digest)) return { state: 'absent', reason: 'the store withholds it' };
  if (await stores.blobs.stat(digest))
    return buffer(stores.blobs.read(digest)).catch((error) => ({
      state: 'missing',
      reason: messageOf(error),
    }));
  const { state = 'absent', reason = 'the store does not hold it' } =
    gaps.find(({ id }) => id === digest) ?? {};
  return { state, reason };
}

async function pushBlobs(
  roles: Iterable<[digest: string, BlobRole]>,
  stores: Stores,
  gaps: readonly CopyGap[],
  job: Uploader & Destination,
  ledger: Ledger,
): Promise<void> {
  for (const [digest, role] of roles) {
    const item = role === 'module' ? 'modules' : 'documents';
    const url = `${job.server}/${digest}${role === 'module' ? '.wasm' : ''}`;
    const { url: servedAt } = await findServing(digest, [url], uploadOptionsOf(job));
    const bytes = servedAt ? undefined : await bytesOf(stores, digest, gaps);
    if (!bytes) ledger.got(item, digest, 'held');
    else if ('reason' in bytes) {
      // A document that the store never had may have been only hashed.
      if (item === 'modules' || bytes.state !== 'absent') ledger.lacks({ item, id: digest, ...bytes });
    } else {
      const outcome = await attempt(storeAt(job, job.server, await blobOf(role, bytes)));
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

/**
 * Enters in the ledger what the destination gave back. It is the only state, so the next run does the rest. `gaps` are
 * those of the pass that filled the store, and say why it lacks a blob.
 */
export async function push(
  stores: Stores,
  selection: Selection,
  destination: Destination,
  ledger: Ledger,
  gaps: readonly CopyGap[] = [],
): Promise<void> {
  const events: NostrEvent[] = [];
  const [modules, documents] = [new Map<string, BlobRole>(), new Map<string, BlobRole>()];
  for await (const event of selectedIn(stores.log, selection)) {
    const ruleSystem = parseRuleSystem(event);
    if (ruleSystem instanceof Refusal || (await isWithheld(stores, event.id, ...tagValues(event, 'x'))))
      continue;
    events.push(event);
    const { digest, spec, report } = ruleSystem;
    modules.set(digest, 'module');
    if (spec) documents.set(spec.digest, 'specification');
    if (report) documents.set(report.digest, 'report');
  }
  const job = { ...destination, relays: [destination.relay], servers: [destination.server], isCopy: true };
  // Modules first, so that a reader who finds the event finds its module too.
  await ledger.doubtIfFails(job.server, pushBlobs([...modules, ...documents], stores, gaps, job, ledger));
  const delivering = withDelivery(job, (delivery) => pushEvents(events.reverse(), delivery, ledger));
  await ledger.doubtIfFails(parseServerUrl(job.relay).relay, delivering);
}
