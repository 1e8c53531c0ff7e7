// Takes a game from a place that did not time it: only what a named key vouches for, and only if it spoils nothing.

import { ClosedFailure } from '../../client/network/relay/refusals.js';
import type { GameStore } from '../../relay/read/game-reader.js';
import { findStoredEvent, storedEvents } from '../../relay/store/queries.js';
import { type NostrEvent, weightOf } from '../../shared/nostr/event.js';
import { Kind } from '../../shared/nostr/kinds.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { formatBytes } from '../../shared/printable.js';
import type { Receipt } from '../../shared/receipt/format.js';
import { checkRecord, isRefuted, MAX_LISTED_LATER } from '../../shared/receipt/record.js';
import { isCovered, parentOf, timingRelayOf } from '../../shared/receipt/selection.js';
import { oldestFirst } from '../../shared/session/earliest.js';
import {
  type FoundedSession,
  gatherTerms,
  NoGame,
  playFilter,
  rivalFilter,
} from '../../shared/session/events.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, type EventSource, MAX_KEPT_BYTES } from '../../shared/session/source.js';
import { type Offered, worthKeeping } from '../source/offered-receipts.js';
import { isTimedBy } from '../source/timing.js';
import { type HeldEvent, heldEvents, heldReceipts } from '../store/held-game.js';
import { notRetired } from '../store/retirements.js';
import { keepGame, type MirrorStore } from '../store/store.js';

/** A relay's window lets a move arrive after another with a slightly later stamp. */
const OUT_OF_ORDER_SECONDS = 6;

export interface Offer {
  /** Its id must be true. */
  session: NostrEvent;
  /** The latest first. */
  receipts: readonly Offered[];
  /** The named keys: those whose receipts count for this game. */
  keysFor(game: FoundedSession): readonly string[] | Promise<readonly string[]>;
  /** The receipts are the store's own, so what they cover was in its past before. */
  isOwn?: boolean;
  source: EventSource;
}

/** What the store lacks of a game, up to its last receipt of a named key. */
interface Vouched {
  game: FoundedSession;
  keys: readonly string[];
  /** In an order in which a copy that is cut short has no game, or one without its conclusion. */
  stages: NostrEvent[][];
  receipts: NostrEvent[];
  /** The ids of the game's events that were held before, without its receipts. */
  held: string[];
  /** The events after the last receipt's time, which are left where they are. */
  later: HeldEvent[];
  hasConclusion: boolean;
}

export interface Taken extends Vouched {
  state: 'taken';
  copied: NostrEvent[];
}

/** Nothing was stored, unless the store filled up before the end. */
export interface NotTaken {
  state: 'no-game' | 'unvouched' | 'refused';
  reason: string;
}

class Refused extends Error {}
class Unvouched extends Error {}

/** Whether a relay's refusal is about the events asked for: one is withheld, lost or damaged. */
export function isAboutEvents(error: unknown): error is ClosedFailure {
  return error instanceof ClosedFailure && /^(blocked|restricted):|damaged/.test(error.reason);
}

/** For what `examine` throws about the game. A failure of the source or the store is thrown on. */
export function notTaken(error: unknown): NotTaken {
  if (error instanceof NoGame) return { state: 'no-game', reason: error.message };
  if (error instanceof Unvouched) return { state: 'unvouched', reason: error.message };
  if (error instanceof Refused || error instanceof Damaged || isAboutEvents(error))
    return { state: 'refused', reason: error.message };
  throw error;
}

const isConclusion = ({ kind }: HeldEvent): boolean => kind === Kind.conclusion;

/** The game's events that the archive lacks: authentic up to `until`, and after it only noted. */
async function readNew(
  sifter: Sifter,
  game: FoundedSession,
  held: readonly HeldEvent[],
  until: number,
): Promise<{ added: NostrEvent[]; later: HeldEvent[] }> {
  const known = new Set(held.map(({ id }) => id));
  const added: NostrEvent[] = [];
  const later: HeldEvent[] = [];
  let bytes = 0;
  const keep = (event: NostrEvent): void => {
    const { id, created_at, kind } = event;
    if (!isCovered(event, game) || known.has(id)) return;
    known.add(id);
    if (created_at <= until) added.push(event);
    else if (later.length < MAX_LISTED_LATER) later.push({ id, created_at, kind });
    bytes += created_at <= until ? weightOf(event) : 0;
    if (bytes > MAX_KEPT_BYTES) throw new Refused(`its events take over ${formatBytes(MAX_KEPT_BYTES)}`);
  };
  for (const filter of [rivalFilter(game), playFilter(game.session)])
    await sifter.sift(filter, (event) => event, keep);
  return { added: added.sort(oldestFirst), later };
}

/** Up to this second the archive's own record stands, whoever vouches for another. */
function settledUntil(held: readonly HeldEvent[], receipts: readonly Receipt[]): number {
  const latest = receipts.reduce((time, { until }) => Math.max(time, until), -1);
  return held
    .filter(({ kind }) => kind !== Kind.gameSession)
    .reduce(
      (time, event) =>
        Math.max(time, event.created_at - (isConclusion(event) ? 0 : OUT_OF_ORDER_SECONDS + 1)),
      latest,
    );
}

/** An earlier session of the same founding would take the place of a game that has been played. */
async function demandNoUsurper(
  added: readonly NostrEvent[],
  { session, founding }: FoundedSession,
  { log }: GameStore,
): Promise<void> {
  const earliest = added.find(({ kind }) => kind === Kind.gameSession);
  if (!earliest) return;
  const siblings = {
    kinds: [Kind.gameSession],
    authors: founding.founders,
    '#e': [founding.id],
    since: earliest.created_at,
  };
  for await (const sibling of storedEvents(log, siblings)) {
    // One that names another relay is no game, and anyone may have brought it in through that relay.
    if (parentOf(sibling) !== founding.id || !isTimedBy(sibling, timingRelayOf(session))) continue;
    const kinds = [Kind.ply, Kind.conclusion, Kind.receipt];
    for await (const _ of storedEvents(log, { kinds, '#e': [sibling.id], limit: 1 })) {
      throw new Refused(
        `its session ${earliest.id} would take the place of ${sibling.id}, which the store holds`,
      );
    }
  }
}

/** Makes every check, and stores nothing. */
export async function examine(
  offer: Offer,
  store: GameStore & { checkSignature: SignatureCheck },
): Promise<Vouched> {
  const sifter = new Sifter(offer.source, store.checkSignature);
  const foundings: NostrEvent[] = [];
  const heldFoundings: string[] = [];
  const game = await gatherTerms(offer.session, async (id) => {
    const held = await findStoredEvent(store.log, id);
    const event = held ?? (await sifter.find(id));
    if (held) heldFoundings.push(id);
    else if (event) foundings.unshift(event);
    return event;
  });
  const timingRelay = timingRelayOf(game.session);
  const given = await offer.keysFor(game);
  const keys = await notRetired(store.log, given);
  const receipts = await heldReceipts(store, game.session.id);
  const offered = offer.receipts.filter((receipt) => receipt.timingRelay === timingRelay);
  const named = [...offered, ...receipts].filter(({ key }) => keys.includes(key));
  if (named.length === 0 && keys.length < given.length)
    throw new Refused('the key that vouches for it is retired');
  if (named.length === 0) throw new Unvouched('no receipt of a named key vouches for it');

  const until = Math.max(...named.map((receipt) => receipt.until));
  const held = await heldEvents(store, game);
  const isDone =
    held.some(isConclusion) && !isRefuted(checkRecord({ receipts: named, selected: held, keys }));
  const { added, later } = isDone ? { added: [], later: [] } : await readNew(sifter, game, held, until);
  const all = [...held, ...added].sort(oldestFirst);
  const record = checkRecord({ receipts: [...offered, ...receipts], selected: all, keys });
  if (isRefuted(record))
    throw new Refused(record.text + (held.length > 0 ? ', with those that the store holds' : ''));
  const isHeld = held.some(({ id }) => id === game.session.id);
  if (!all.some(({ id }) => id === game.session.id))
    throw new Refused('its receipt does not cover its session');
  const [first] = added;
  if (isHeld && !offer.isOwn && first && first.created_at <= settledUntil(held, receipts)) {
    throw new Refused(`it would put ${first.id} into the past of a game that the archive holds`);
  }
  await demandNoUsurper(added, game, store);

  // Other keys' receipts travel on for readers who trust them. One that looked further would close the game to later moves.
  const timerKeys = [game.timingKey, ...named.map(({ timerKey }) => timerKey)].flatMap((key) => key ?? []);
  const matching = new Set(record.receipts.flatMap(({ id, matches }) => (matches ? id : [])));
  const wanted = offered.filter(
    (receipt) => matching.has(receipt.id) && (receipt.until <= until || timerKeys.includes(receipt.key)),
  );
  const ofKind = (wanted: number): NostrEvent[] => added.filter(({ kind }) => kind === wanted);
  return {
    game,
    keys,
    stages: [foundings, ofKind(Kind.ply), ofKind(Kind.conclusion), ofKind(Kind.gameSession)],
    receipts: worthKeeping(wanted, receipts, [...keys, ...timerKeys]).map(({ event }) => event),
    held: [...heldFoundings, ...held.map(({ id }) => id)],
    later,
    hasConclusion: all.some(isConclusion),
  };
}

/** `originOf` gives the chain of origin, and is asked only if the session is new. A failing source or store throws. */
export async function takeSecondHand(
  offer: Offer,
  store: MirrorStore,
  originOf: (timingRelay: string) => string[] | Promise<string[]>,
): Promise<Taken | NotTaken> {
  try {
    const vouched = await examine(offer, store);
    const { game, keys, stages, receipts, held } = vouched;
    const origin = held.includes(game.session.id) ? undefined : await originOf(timingRelayOf(game.session));
    const refusal = await keepGame(store, stages, origin);
    if (refusal) throw new Refused(String(refusal));
    const copied = stages.flat();
    for (const receipt of receipts) {
      if (await store.witness?.keep(receipt, game)) copied.push(receipt);
      else if (keys.includes(receipt.pubkey))
        throw new Refused(`its events are held, but its receipt ${receipt.id} was not kept`);
    }
    return { ...vouched, state: 'taken', copied };
  } catch (error) {
    return notTaken(error);
  }
}
