// Which games a source may speak for. An address can change hands, and a relay has several, so its key decides too.

import { isIP } from 'node:net';
import { npubEncode } from 'nostr-tools/nip19';
import { hostnameOf, isLoopbackHost, reachOf } from '../../client/network/address-guard.js';
import { ClosedFailure } from '../../client/network/relay/refusals.js';
import type { EventLog } from '../../relay/store/event-log.js';
import { Note, notesUnder, readNote, writeNote } from '../../relay/store/notes.js';
import { findStoredEvent, storedEvents } from '../../relay/store/queries.js';
import { type NostrEvent, tagValue, tagValues } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { namesTimer } from '../../shared/receipt/addresses.js';
import { retirementFilter } from '../../shared/receipt/retirement.js';
import { parentOf, timingRelayOf } from '../../shared/receipt/selection.js';
import { holdsKey } from '../../shared/receipt/trust.js';
import { namesRelay, tryServerUrl } from '../../shared/server-url.js';
import { type FoundedSession, gatherTerms, NoGame } from '../../shared/session/events.js';
import { marked, timingKeyOf } from '../../shared/session/tags.js';
import type { Source } from '../source/source.js';
import { isTimedBy } from '../source/timing.js';
import { heldReceipts } from '../store/held-game.js';
import { keepRetirements } from '../store/retirements.js';
import { holdsAny, type MirrorStore } from '../store/store.js';

/** A reading that speaks against a game is repeated after this, since the key may have changed or the fault passed. */
const RECHECK_MS = 5000;
const MAX_RETIREMENTS = 500;

/** So that the archive knows this relay again at another address, and knows when another has taken this one. */
async function recordKey({ store: { log }, address }: Source, key: string): Promise<void> {
  const known = (await readNote(log, Note.timerAt + key))?.split(' ') ?? [];
  if (!known.some(namesRelay(address)))
    await writeNote(log, Note.timerAt + key, [...known, address].join(' '));
}

/** Gives a look-up, for one batch, of the keys that the archive has seen at an address. */
function recordedKeys(log: EventLog): (address: string) => Promise<string[]> {
  const byAddress = new Map<string, string[]>();
  return async (address) => {
    const keys = byAddress.get(address) ?? [];
    for await (const [key, addresses] of byAddress.has(address) ? [] : notesUnder(log, Note.timerAt))
      if (addresses.split(' ').some(namesRelay(address))) keys.push(key);
    byAddress.set(address, keys);
    return keys;
  };
}

/** A session's is the key that both players named. A challenge alone makes no game, so its own word will do. */
async function keyNamedBy(log: EventLog, event: NostrEvent): Promise<string | undefined> {
  if (event.kind !== Kind.gameSession) return timingKeyOf(event);
  try {
    return (await gatherTerms(event, (id) => findStoredEvent(log, id))).timingKey;
  } catch (error) {
    if (!(error instanceof NoGame)) throw error;
    return undefined;
  }
}

/** Gives a test, for one batch, of whether the source is the timer of a founding or a session, here or before a move. */
export function timedBySource(source: Source): (event: NostrEvent) => Promise<boolean> {
  const { store, settings } = source;
  const keysAt = recordedKeys(store.log);
  let recording: Promise<void> | undefined;
  return async (event) => {
    const { key, whereabouts = [] } = await source.timing();
    if (isTimedBy(event, source.address)) {
      if (key) recording ??= recordKey(source, key);
      await recording;
      return true;
    }
    const [address, another] = tagValues(event, 'timing_relay');
    if (address === undefined || another !== undefined || whereabouts.length === 0) return false;
    const keys = [
      await keyNamedBy(store.log, event),
      ...(await keysAt(address)),
      ...(settings.selection.witnesses ?? []),
    ];
    return namesTimer(address, source.address, whereabouts, keys);
  };
}

/**
 * Gives a test, for one batch, of whether the source may add to what the archive holds of a session's founding. If a held
 * game has a timer's key, only a relay with that key may. A rival session would change that game too.
 */
export function guardOfHeldGames(source: Source): (session: NostrEvent) => Promise<boolean> {
  const { store, ledger } = source;
  const keysAt = recordedKeys(store.log);
  const timers = new Map<string, string[]>();
  return async (session) => {
    const founding = parentOf(session) ?? '';
    const named = await keyInOffer(store.log, founding);
    const recorded = await keysAt(tagValue(session, 'timing_relay') ?? '');
    const timing = await source.timing();
    if ([named ?? [], recorded].flat().every((key) => holdsKey(timing, key))) return true;
    const keys = timers.get(founding) ?? (await timersOfHeldGames(store, founding, recorded));
    timers.set(founding, keys);
    if (keys.length === 0 || keys.some((key) => holdsKey(timing, key))) return true;
    const { fault, ...announced } = await source.timing(RECHECK_MS);
    if (keys.some((key) => holdsKey(announced, key))) return true;
    if (fault) ledger.doubt(source.address, `its key, which held games need, could not be read: ${fault}`);
    else ledger.stray(session.id, `it is timed by the key ${keys[0]}, which the source does not have`);
    return false;
  };
}

/** The key that the first held challenge behind a founding names, if any. */
async function keyInOffer(log: EventLog, id: string): Promise<string | undefined> {
  const founding = await findStoredEvent(log, id);
  if (founding?.kind !== Kind.pairing) return founding && timingKeyOf(founding);
  for (const offerId of marked(founding, 'e', 'open_challenge').slice(0, 2)) {
    const offer = await findStoredEvent(log, offerId);
    if (offer) return timingKeyOf(offer);
  }
  return undefined;
}

/** The key that both players named, or else those of the `recorded` ones that have signed as timer. */
async function timersOfHeldGames(
  store: MirrorStore,
  founding: string,
  recorded: string[],
): Promise<string[]> {
  const sessions: string[] = [];
  for await (const session of storedEvents(store.log, { kinds: [Kind.gameSession], '#e': [founding] })) {
    if (parentOf(session) !== founding) continue;
    const named = await keyNamedBy(store.log, session);
    if (named) return [named];
    sessions.push(session.id);
  }
  const receipts = sessions.length > 0 ? await heldReceipts(store, ...sessions) : [];
  return recorded.filter((one) => receipts.some(({ key, role }) => key === one && role === 'timer'));
}

/** Such an address means nothing outside one network, so no relay can be asked whether it is its own. */
function isLocalName(address: string): boolean {
  const http = tryServerUrl(address)?.http;
  if (http === undefined) return false;
  const url = new URL(http);
  return isLoopbackHost(url) || (isIP(hostnameOf(url)) !== 0 && reachOf(hostnameOf(url)) !== 'public');
}

/**
 * Whether the source's own `key` counts for a game that names another address. Any relay can sign as the timer of any
 * game, so its word alone must not let it speak for another's.
 */
export async function hasTimed(
  { settings, store }: Source,
  game: FoundedSession,
  key: string,
): Promise<boolean> {
  const { session, timingKey } = game;
  if (timingKey !== undefined) return timingKey === key;
  const address = timingRelayOf(session);
  if (!isLocalName(address) || namesRelay(...settings.sources)(address)) return false;
  if (!(await holdsAny(store, session.id))) return true;
  return (await heldReceipts(store, session.id)).some((receipt) => receipt.key === key);
}

/** Runs `work` between two looks at the source's retirements: the second is for keys whose receipts it has brought. */
export async function withRetirements(source: Source, work: () => Promise<void>): Promise<void> {
  const { relay, store, ledger, settings } = source;
  const { events } = await relay
    .query({ ...retirementFilter(), limit: MAX_RETIREMENTS })
    .catch((error: unknown) => {
      if (!(error instanceof ClosedFailure)) throw error;
      return { events: [] };
    });
  const keep = async (): Promise<void> => {
    for (const { pubkey } of await keepRetirements(store, events, settings.selection.witnesses))
      ledger.note(`the key ${npubEncode(pubkey)} has been retired, so its receipts no longer count`);
  };
  await keep();
  await work();
  await keep();
}
