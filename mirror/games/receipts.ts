// For games that come straight from their timing relay: copies its receipts, and has the archive sign as witness.

import { npubEncode } from 'nostr-tools/nip19';
import { eventId } from '../../shared/nostr/event.js';
import { filterOf } from '../../shared/nostr/filter.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { gapsOfTimer } from '../../shared/receipt/format.js';
import { checkRecord, isRefuted, type Vouching } from '../../shared/receipt/record.js';
import { isCovered, parentOf, timingRelayOf } from '../../shared/receipt/selection.js';
import { firstKeys, whyNoTimer } from '../../shared/receipt/trust.js';
import { type FoundedSession, playFilter } from '../../shared/session/events.js';
import { Damaged } from '../../shared/session/source.js';
import {
  type Offered,
  type OfferedReceipts,
  readReceipts,
  worthKeeping,
} from '../source/offered-receipts.js';
import { readLacking, type Take } from '../source/read.js';
import type { Source } from '../source/source.js';
import type { Timing } from '../source/timing.js';
import { type HeldEvent, heldEvents, heldReceipts } from '../store/held-game.js';
import { holdsAny } from '../store/store.js';
import type { Witness } from '../store/witness.js';
import { copyPlay } from './play.js';

/** A conclusion that is stamped further ahead than this is not waited for. */
const MAX_WAIT_SECONDS = 60;
/** After a window has closed: for the relay's clock, and for an event that it has taken and not yet stored. */
const MARGIN_SECONDS = 5;

export interface Witnessing {
  source: Source;
  witness: Witness;
  /** Read before the games are read again, so its time is past by then. */
  timing: Timing;
}

/** For one portion of games that are held. Gives the sessions whose conclusion is too recent to be witnessed. */
export async function copyReceipts(job: Witnessing, games: readonly FoundedSession[]): Promise<Set<string>> {
  const { source, timing } = job;
  const offered = await readReceipts(
    source,
    new Map(games.map((game) => [game.session.id, keysOf(game, timing)])),
  );
  const due: FoundedSession[] = [];
  for (const game of games) {
    const hasReceipts = (await newAmong(job, offered, game)).length > 0;
    if (!hasReceipts && !(await hasNews(job, game))) continue;
    if (mayWitness(job, game) || hasReceipts) due.push(game);
    else await checkAndKeep(job, game, []);
  }
  // Read again, now that the receipts are in hand and the time to be witnessed is past.
  const seen = new Set<string>();
  const tooRecent = new Set<string>();
  for (const game of due.length > 0 ? await readAgain(source, due, seen) : []) {
    const { id } = game.session;
    const held = await checkAndKeep(job, game, await newAmong(job, offered, game));
    if (!held || !mayWitness(job, game)) continue;
    if (!held.events.every((event) => seen.has(event.id)))
      source.ledger.note(
        `the game ${id} was not witnessed: the archive holds an event that its timing relay lacks`,
      );
    else if (await sign(job, game, held.events, held.record)) tooRecent.add(id);
  }
  return tooRecent;
}

/** The key that both players named, or else that of a relay which has a window. */
function keysOf(game: FoundedSession, relay: Timing): readonly string[] {
  return firstKeys(game, { relay });
}

/** Another key's receipt that looked ahead would close the game to second-hand moves. */
async function newAmong(
  { source, timing }: Witnessing,
  offered: OfferedReceipts,
  game: FoundedSession,
): Promise<Offered[]> {
  const { session } = game;
  const keys = keysOf(game, timing);
  const wanted = offered
    .of(session.id)
    .filter(({ timingRelay }) => timingRelay === timingRelayOf(session))
    .filter(({ key, until }) => keys.includes(key) || until * 1000 <= timing.askedAtMs);
  return wanted.length === 0 ? [] : worthKeeping(wanted, await heldReceipts(source.store, session.id), keys);
}

/** Whether the archive holds a move or a conclusion that it has not witnessed, and may soon. */
async function hasNews(
  { source, witness, timing }: Witnessing,
  { session }: FoundedSession,
): Promise<boolean> {
  const { log } = source.store;
  const last = (await heldReceipts(source.store, session.id)).find(({ key }) => key === witness.key.pubkey);
  const [since, until] = [(last?.until ?? -1) + 1, Math.floor(timing.askedAtMs / 1000) + MAX_WAIT_SECONDS];
  for await (const page of log.scan(filterOf({ ...playFilter(session), since, until }), await log.head()))
    if (page.length > 0) return true;
  return false;
}

/** Says why not, if so. */
function mayWitness({ source, timing }: Witnessing, game: FoundedSession): boolean {
  const why = whyNoTimer(game, timing);
  if (why) source.ledger.note(`the archive does not sign for games of ${source.address}: ${why}`);
  return !why;
}

/** Gives the games that are whole, with their rival sessions. `seen` gets the events that both sides hold. */
async function readAgain(
  source: Source,
  games: readonly FoundedSession[],
  seen: Set<string>,
): Promise<FoundedSession[]> {
  const byId = new Map(games.map(({ session }) => [session.id, session]));
  const incomplete = await copyPlay(source, byId.keys(), async (id) => byId.get(id), seen);
  const takeRivals: Take = async (events) => {
    const rivals = events.filter((event) => games.some((game) => isCovered(event, game)));
    const options = { areTimedPlay: true, origin: [source.address] };
    for (const { id } of await source.keep('sessionEvents', rivals, options)) seen.add(id);
    // A false copy beside its true event hides nothing.
    for (const rival of rivals)
      if (!(await holdsAny(source.store, rival.id, eventId(rival)))) incomplete.add(parentOf(rival) ?? '');
  };
  const filter = { kinds: [Kind.gameSession], '#e': [...new Set(games.map(({ founding }) => founding.id))] };
  const { held, lacking } = await readLacking(source, 'sessionEvents', filter, takeRivals, true);
  for (const id of held) seen.add(id);
  if (lacking.some((names) => !names.some((id) => seen.has(id)))) return [];
  return games.filter(({ session, founding }) => !incomplete.has(session.id) && !incomplete.has(founding.id));
}

/**
 * Holds the copy against its receipts, and gives nothing if it is damaged or refuted. The timer's own receipt is kept
 * even if it does not match, since it then shows that the relay has lost an event or lied.
 */
async function checkAndKeep(
  { source, witness, timing }: Witnessing,
  game: FoundedSession,
  offered: readonly Offered[],
): Promise<{ events: HeldEvent[]; record: Vouching } | undefined> {
  const { store, ledger } = source;
  const { id } = game.session;
  const events = await heldEvents(store, game).catch((error: unknown) => {
    if (!(error instanceof Damaged)) throw error;
    ledger.lacks({ item: 'receipts', state: 'refused', id, reason: error.message });
  });
  if (!events) return undefined;
  const held = await heldReceipts(store, id);
  const record = checkRecord({
    selected: events,
    keys: keysOf(game, timing),
    receipts: [...held, ...offered],
  });
  const checked = new Map(record.receipts.map((receipt) => [receipt.id, receipt]));
  let lacksEvidence = held.every((one) => !checked.get(one.id)?.counts || checked.get(one.id)?.matches);
  for (const { event } of offered) {
    const { counts, matches } = checked.get(event.id) ?? {};
    if (matches && (await witness.keep(event, game))) ledger.got('receipts', event.id, 'copied');
    else if (matches && counts)
      ledger.lacks({ item: 'receipts', state: 'refused', id: event.id, reason: 'there is no room for it' });
    else if (counts && lacksEvidence) lacksEvidence = (await source.keep('receipts', [event])).length === 0;
  }
  if (!isRefuted(record)) return { events, record };
  ledger.lacks({ item: 'sessionEvents', state: 'absent', id, reason: record.text });
  return undefined;
}

/**
 * A relay that signs receipts lists its outages there, so the archive says no more than those do, and passes the
 * outages on. Gives whether a conclusion is left that a later look may cover.
 */
async function sign(
  { source: { ledger }, witness, timing }: Witnessing,
  { session: { id }, timingKey }: FoundedSession,
  events: readonly HeldEvent[],
  { receipts, by }: Vouching,
): Promise<boolean> {
  const now = Math.floor(timing.askedAtMs / 1000);
  const past = now - (timing.windowSeconds ?? 0) - 1 - MARGIN_SECONDS;
  const closed = timing.signsReceipts || timingKey !== undefined ? Math.min(past, by?.until ?? -1) : past;
  const gaps = receipts.filter(({ counts }) => counts).flatMap(gapsOfTimer);
  if (closed >= 0 && (await witness.sign(id, closed, { timerKey: timing.key, gaps })) !== 'unsigned')
    ledger.note(`the archive signs as witness with the key ${npubEncode(witness.key.pubkey)}`);
  const ends = events.flatMap(({ kind, created_at }) =>
    kind === Kind.conclusion && created_at > closed ? created_at : [],
  );
  // The relay may be a little late with its receipt.
  if (ends.some((at) => past - MAX_WAIT_SECONDS <= at && at <= now + MAX_WAIT_SECONDS)) return true;
  if (ends.some((at) => at <= past))
    ledger.note(`the end of the game ${id} was not witnessed: its timing relay has signed no receipt for it`);
  return false;
}
