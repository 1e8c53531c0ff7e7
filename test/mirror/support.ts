import { onTestFinished } from 'vitest';
import { mirror } from '../../mirror/pass.js';
import type { MirrorSettings } from '../../mirror/settings.js';
import { openMirrorStore } from '../../mirror/store/store.js';
import { SignaturePool } from '../../relay/signatures/pool.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { storedEvents } from '../../relay/store/queries.js';
import { NegentropySetBuilder, type SetRecord } from '../../shared/negentropy/set.js';
import { type NostrEvent, newestFirst, tagValue } from '../../shared/nostr/event.js';
import type { WireFilter } from '../../shared/nostr/filter.js';
import { receiptTemplate, tallyOf } from '../../shared/receipt/format.js';
import { openStores, type StoreOptions, type Stores } from '../../storage/stores.js';
import { collect, wasmModule } from '../blossom/support.js';
import { type Account, account, ruleSystem, ruleSystemTags, sha256, sign } from '../support/events.js';
import type { signedGame } from '../support/game.js';
import { scratchDirectory } from '../support/scratch.js';

export const alice = account('alice');
export const bob = account('bob');
export const NONE = { copied: 0, held: 0, refused: 0, missing: 0, absent: 0 };
export const PATIENT = { timeout: 20_000, interval: 20 };

interface Publication {
  author?: Account;
  game?: string;
  urls?: string[];
  created_at?: number;
}

/** A Rule System with a module of its own. */
export function published(label: string, { author = alice, game, urls = [], created_at }: Publication = {}) {
  const bytes = wasmModule(label);
  const digest = sha256(bytes);
  const tags = [...ruleSystemTags(digest, game), ...urls.map((url) => ['url', url])];
  return { event: ruleSystem(author, { tags, created_at }), bytes, digest };
}

export type Published = ReturnType<typeof published>;

export const serverList = (author: Account, servers: string[], created_at?: number) =>
  sign(author, { kind: 10063, tags: servers.map((server) => ['server', server]), created_at });

/** Puts events into a store unchecked. */
export const store = ({ log }: Stores, events: NostrEvent[]) =>
  log.append(
    events.map((event) => ({ event, json: JSON.stringify(event) })),
    NO_QUOTA,
  );

export async function stock(stores: Stores, items: Published[]) {
  await Promise.all(items.map(({ bytes }) => stores.blobs.put(bytes)));
  await store(
    stores,
    items.map(({ event }) => event),
  );
}

export const heldIds = async ({ log }: Stores, filter: WireFilter = {}) =>
  (await collect(storedEvents(log, filter))).map(({ id }) => id).sort();

export const sortedIds = (events: { id: string }[]) => events.map(({ id }) => id).sort();

/** Real stores, and a pass of the mirror into them. */
export async function testMirror(options: Partial<StoreOptions> = {}, eventQuotaBytes = Infinity) {
  const stores = await openStores({ data: scratchDirectory(), ...options });
  const signatures = new SignaturePool();
  onTestFinished(async () => void (await Promise.all([stores.close(), signatures.close()])));
  const takesSessionEvents = options.role === 'archive';
  const copying = { checkSignature: signatures.check, eventQuotaBytes };
  const target = await openMirrorStore(stores, { ...copying, takesSessionEvents });
  const run = (sources: string[], settings: Partial<MirrorSettings> = {}) =>
    mirror({ sources, selection: {}, store: target, ...settings });
  return { stores, target, run };
}

export function setOf(records: SetRecord[]) {
  const builder = new NegentropySetBuilder();
  for (const record of records.toSorted(newestFirst)) builder.add(record);
  return builder.finish();
}

/** Events that only a store would take: no signature, and `perSecond` of them in each second. */
export const unsigned = (count: number, perSecond = 7): NostrEvent[] =>
  Array.from({ length: count }, (_, index) => ({
    id: sha256(`event ${index}`),
    pubkey: alice.pubkey,
    created_at: 1_700_000_000 + Math.floor(index / perSecond),
    kind: 1,
    tags: [],
    content: '',
    sig: '0'.repeat(128),
  }));

/** Says that the game had these events, up to the last one's time. */
export function receiptOf(
  game: ReturnType<typeof signedGame>,
  signer: Account,
  events = game.events,
  time?: number,
) {
  const covered = events.filter(({ kind }) => kind !== 3420);
  const until = time ?? Math.max(...covered.map(({ created_at }) => created_at));
  const timingRelay = tagValue(game.session, 'timing_relay') ?? '';
  const claim = { session: game.session.id, timingRelay, until, ...tallyOf(covered, until) };
  return sign(signer, receiptTemplate({ ...claim, role: 'timer', gaps: [] }));
}
