// For games that come straight from their timing relay: copies its receipts, and has the archive sign as witness.

import { npubEncode } from 'nostr-tools/nip19';
import { hasTrueId } from '../../relay/true-id.js';
import { allOf } from '../../shared/at-once.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { gapsOfTimer } from '../../shared/receipt/format.js';
import { checkRecord, isRefuted, type Vouching } from '../../shared/receipt/record.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import { firstKeys, whyNoTimer } from '../../shared/receipt/trust.js';
import type { FoundedSession } from '../../shared/session/events.js';
import { Damaged } from '../../shared/session/source.js';
import { type Offered, type OfferedReceipts, worthKeeping } from '../source/offered-receipts.js';
import type { Source } from '../source/source.js';
import type { Timing } from '../source/timing.js';
import { type HeldGame, readHeldGames } from '../store/held-game.js';
import type { Witness } from '../store/witness.js';
import type { SourceFinding } from '../watch/alarms.js';

/** A conclusion that is stamped further ahead than this is not waited for. */
const MAX_WAIT_SECONDS = 60;
/** After a window has closed: for the relay's clock, and for an event that it has taken and not yet stored. */
const MARGIN_SECONDS = 5;

/** What the source has given for a portion of games, in this order, so that each is no older than the one before. */
export interface Witnessing {
  source: Source;
  witness: Witness;
  timing: Timing;
  offered: OfferedReceipts;
  /** The events that both sides hold. */
  seen: ReadonlySet<string>;
}

export interface Witnessed {
  /** The sessions whose conclusion is too recent to be witnessed. */
  tooRecent: Set<string>;
  /** The games that leave nothing to do, each with its play and its receipts. */
  settled: Map<FoundedSession, string[]>;
}

/** It asks the source nothing. A game that is not `whole` is only searched for receipts that contradict each other. */
export async function copyReceipts(
  job: Witnessing,
  terms: readonly FoundedSession[],
  whole: ReadonlySet<FoundedSession>,
): Promise<Witnessed> {
  const outcome: Witnessed = { tooRecent: new Set(), settled: new Map() };
  const games = await readSound(job.source, terms);
  const findings = games.flatMap((game) => findContradiction(job, game) ?? []);
  if (findings.length > 0) await job.source.watch.enter(findings);
  await allOf(games.filter((game) => whole.has(game.terms)).map((game) => witnessGame(job, game, outcome)));
  return outcome;
}

/** Leaves out, as gaps, the games that the archive's own store has damaged. */
async function readSound(source: Source, games: readonly FoundedSession[]): Promise<HeldGame[]> {
  const { store, ledger } = source;
  try {
    return await readHeldGames(store, games, (event) => store.wasChecked(event) && hasTrueId(event));
  } catch (error) {
    if (!(error instanceof Damaged)) throw error;
    const sound: HeldGame[] = [];
    if (games.length > 1) for (const game of games) sound.push(...(await readSound(source, [game])));
    else
      ledger.lacks({ item: 'receipts', state: 'refused', id: games[0]?.session.id, reason: error.message });
    return sound;
  }
}

async function witnessGame(job: Witnessing, game: HeldGame, outcome: Witnessed): Promise<void> {
  const { source, witness, timing, seen } = job;
  const { terms, events, receipts, others } = game;
  const { id } = terms.session;
  const wanted = newAmong(job, game);
  const checked = await checkAndKeep(job, game, wanted);
  if (!checked) return;
  const witnessedUntil = receipts.find(({ key }) => key === witness.key.pubkey)?.until ?? -1;
  const play = events.filter(({ kind }) => kind !== Kind.gameSession);
  const later = play.filter(({ created_at }) => created_at > witnessedUntil);
  const soon = Math.floor(timing.askedAtMs / 1000) + MAX_WAIT_SECONDS;
  const isShown = events.every((event) => seen.has(event.id));
  let isCurrent = later.length === 0;
  if (wanted.length > 0 || later.some(({ created_at }) => created_at <= soon)) {
    if (!mayWitness(job, terms)) return;
    if (isShown) isCurrent = await sign(job, game, checked.record, outcome.tooRecent);
    else
      source.ledger.note(
        `the game ${id} was not witnessed: the archive holds an event that its timing relay lacks`,
      );
  }
  if (!isCurrent || !isShown || !checked.areAllKept) return;
  const timers = job.offered.of(id).filter(({ key }) => timerKeysOf(terms, timing).includes(key));
  outcome.settled.set(terms, [...others, ...[...play, ...receipts, ...timers].map((one) => one.id)]);
}

/** The key that both players named, or else that of a relay which has a window. */
export function timerKeysOf(game: FoundedSession, relay: Timing): readonly string[] {
  return firstKeys(game, { relay });
}

function offeredFor({ offered }: Witnessing, { session }: FoundedSession): Offered[] {
  return offered.of(session.id).filter(({ timingRelay }) => timingRelay === timingRelayOf(session));
}

/** Another key's receipt that looked ahead would close the game to second-hand moves. */
function newAmong(job: Witnessing, { terms, receipts }: HeldGame): Offered[] {
  const keys = timerKeysOf(terms, job.timing);
  const wanted = offeredFor(job, terms).filter(
    ({ key, until }) => keys.includes(key) || until * 1000 <= job.timing.askedAtMs,
  );
  return worthKeeping(wanted, receipts, keys);
}

/** Held against the archive's events, and against the source's, which may be fewer. */
function findContradiction(
  job: Witnessing,
  { terms, events, receipts }: HeldGame,
): SourceFinding | undefined {
  const keys = timerKeysOf(terms, job.timing);
  const offered = offeredFor(job, terms);
  const signed = [...receipts, ...offered].filter(({ key }) => keys.includes(key));
  if (signed.length < 2 || !signed.some(({ id }) => offered.some((one) => one.id === id))) return undefined;
  for (const selected of [events, events.filter(({ id }) => job.seen.has(id))]) {
    const { contradiction: pair, text: reason } = checkRecord({ selected, keys, receipts: signed });
    const receipt = offered.find(({ id }) => pair?.includes(id))?.event;
    if (receipt) return { what: 'receipt', id: terms.session.id, reason, events: pair, receipt };
  }
  return undefined;
}

/** Says why not, if so. */
function mayWitness({ source, timing }: Witnessing, game: FoundedSession): boolean {
  const why = whyNoTimer(game, timing);
  if (why) source.ledger.note(`the archive does not sign for games of ${source.address}: ${why}`);
  return !why;
}

/**
 * Holds the copy against its receipts, and gives nothing if it is refuted. The timer's own receipt is kept
 * even if it does not match, since it then shows that the relay has lost an event or lied.
 */
async function checkAndKeep(
  { source, witness, timing }: Witnessing,
  game: HeldGame,
  offered: readonly Offered[],
): Promise<{ record: Vouching; areAllKept: boolean } | undefined> {
  const { ledger } = source;
  const { terms, events, receipts: held } = game;
  const { id } = terms.session;
  let areAllKept = true;
  const record = checkRecord({
    selected: events,
    keys: timerKeysOf(terms, timing),
    receipts: [...held, ...offered],
  });
  const checked = new Map(record.receipts.map((receipt) => [receipt.id, receipt]));
  let lacksEvidence = held.every((one) => !checked.get(one.id)?.counts || checked.get(one.id)?.matches);
  for (const { event } of offered) {
    const { counts, matches } = checked.get(event.id) ?? {};
    if (matches && (await witness.keep(event, terms, game))) ledger.got('receipts', event.id, 'copied');
    else if (matches && counts) {
      areAllKept = false;
      ledger.lacks({ item: 'receipts', state: 'refused', id: event.id, reason: 'there is no room for it' });
    } else if (counts && lacksEvidence) lacksEvidence = (await source.keep('receipts', [event])).length === 0;
  }
  if (!isRefuted(record)) return { record, areAllKept };
  ledger.lacks({ item: 'sessionEvents', state: 'absent', id, reason: record.text });
  return undefined;
}

/**
 * A relay that signs receipts lists its outages there, so the archive says no more than those do, and passes the
 * outages on. Gives whether all is covered. `tooRecent` gets the game if a later look may cover its conclusion.
 */
async function sign(
  { source: { ledger }, witness, timing }: Witnessing,
  game: HeldGame,
  { receipts, by }: Vouching,
  tooRecent: Set<string>,
): Promise<boolean> {
  const { session, timingKey } = game.terms;
  const { id } = session;
  const now = Math.floor(timing.askedAtMs / 1000);
  const past = now - (timing.windowSeconds ?? 0) - 1 - MARGIN_SECONDS;
  // Whoever gets its address may announce its key, and say that it signs nothing.
  const closed =
    timing.signsReceipts || timingKey !== undefined || by ? Math.min(past, by?.until ?? -1) : past;
  const gaps = receipts.filter(({ counts }) => counts).flatMap(gapsOfTimer);
  const signed =
    closed >= 0 ? await witness.sign(id, closed, { timerKey: timing.key, gaps }, game) : 'unsigned';
  if (signed !== 'unsigned')
    ledger.note(`the archive signs as witness with the key ${npubEncode(witness.key.pubkey)}`);
  const ends = game.events.flatMap(({ kind, created_at }) =>
    kind === Kind.conclusion && created_at > closed ? created_at : [],
  );
  // The relay may be a little late with its receipt.
  if (ends.some((at) => past - MAX_WAIT_SECONDS <= at && at <= now + MAX_WAIT_SECONDS)) tooRecent.add(id);
  else if (ends.some((at) => at <= past))
    ledger.note(`the end of the game ${id} was not witnessed: its timing relay has signed no receipt for it`);
  return signed === 'current';
}
