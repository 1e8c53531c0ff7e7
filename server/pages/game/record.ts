// Reads a game from the store: a bounded part for its page, and all of it for its download.

import { setTimeout as sleep } from 'node:timers/promises';
import { LostEvent } from '../../../relay/losses.js';
import { GameReader, type StoredTerms, Withheld } from '../../../relay/read/game-reader.js';
import { DamagedEvent } from '../../../relay/store/damaged-event.js';
import type { Conclusion } from '../../../shared/module/abi.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf, type WireFilter } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { receiptFilter } from '../../../shared/receipt/format.js';
import { retirementFilter } from '../../../shared/receipt/retirement.js';
import { timingRelayOf } from '../../../shared/receipt/selection.js';
import { demandTimingRelay, NoGame, playFilter, rivalFilter } from '../../../shared/session/events.js';
import type { PlayedMove } from '../../../shared/session/replay.js';
import { type GameSession, readConclusion, readPly } from '../../../shared/session/session.js';
import { Sifter } from '../../../shared/session/sifter.js';
import { Damaged, sourceOver } from '../../../shared/session/source.js';
import { newestMatch, visibleEvents } from '../reading.js';
import { PageRefusal, type Visit } from '../visit.js';
import { OldestFirst } from './oldest-first.js';

/** A game of Sanki has at most 600 moves. */
const MAX_SHOWN_PLIES = 1000;
const MAX_SHOWN_CONCLUSIONS = 10;
/** A stamp may be 5 s ahead, and its receipt comes 3 s after it. A visit may be silent for 15 s. */
const MAX_RECEIPT_WAIT_MS = 12_000;

export interface GameRecord extends StoredTerms {
  /** The Rule System, if this server has it. */
  rules: NostrEvent | undefined;
}

/** The earliest of some events, oldest first. */
export interface Part<T> {
  items: T[];
  isWhole: boolean;
}

function withheld(): PageRefusal {
  return new PageRefusal(451, 'Withheld', 'The operator withholds this game. It has not been deleted.');
}

/** Any other error is the store's, and must not be blamed on the game. */
function refuse(error: unknown): never {
  if (error instanceof Withheld) throw withheld();
  if (!(error instanceof NoGame)) throw error;
  throw new PageRefusal(422, 'Not a readable game', `It cannot be replayed, because ${error.message}.`);
}

/** Found by the store, or in what it gave. */
export function isDamage(error: unknown): boolean {
  return error instanceof DamagedEvent || error instanceof LostEvent || error instanceof Damaged;
}

export function readerFor({ parts, address }: Visit): GameReader {
  const { log, losses, moderation } = parts.relay.context;
  return new GameReader({ log, losses, isWithheld: (id) => moderation.isWithheld(id) }, address);
}

async function* wholeAnswer(visit: Visit, wire: WireFilter): AsyncGenerator<NostrEvent> {
  try {
    for await (const event of readerFor(visit).events(wire)) {
      await visit.turn();
      yield event;
    }
  } catch (error) {
    refuse(error);
  }
}

/** Signatures were checked on the way in, and the browser checks them again. */
function sifterOver(events: AsyncIterable<NostrEvent>): Sifter {
  return new Sifter(sourceOver(events), () => true);
}

async function gather(visit: Visit, id: string): Promise<GameRecord> {
  const reader = readerFor(visit);
  const terms = await reader.terms(id);
  if (!terms) throw new PageRefusal(404, 'No such game', 'This server holds no game session with that id.');
  demandTimingRelay(terms.session);
  return { ...terms, rules: await reader.find(terms.session.rules, Kind.ruleSystem) };
}

export function readGame(visit: Visit, id: string): Promise<GameRecord> {
  return gather(visit, id).catch(refuse);
}

async function earliest<T>(
  visit: Visit,
  session: GameSession,
  kind: number,
  read: (event: NostrEvent, session: GameSession) => T,
  max: number,
): Promise<Part<T>> {
  const items: T[] = [];
  const filter = { ...playFilter(session), kinds: [kind] };
  const reading = new OldestFirst(visit, filter);
  await sifterOver(reading.events(() => items.length > max)).sift(
    filter,
    (event) => read(event, session),
    (item) => items.push(item),
  );
  return { items: items.slice(0, max), isWhole: reading.isWhole && items.length <= max };
}

/** The earliest, in the order of their turns. Only a replay tells which of them count. */
export async function publishedMoves(visit: Visit, session: GameSession): Promise<Part<PlayedMove>> {
  const { items, isWhole } = await earliest(visit, session, Kind.ply, readPly, MAX_SHOWN_PLIES);
  const moves = items.map(({ id, signer, step, content: move, draw, created_at: at }): PlayedMove => {
    return { id, seat: signer === session.players.first ? 'first' : 'second', step, move, draw, at };
  });
  return { items: moves.sort((a, b) => a.step - b.step || a.seat.localeCompare(b.seat)), isWhole };
}

export function earliestConclusions(visit: Visit, session: GameSession): Promise<Part<Conclusion>> {
  return earliest(visit, session, Kind.conclusion, readConclusion, MAX_SHOWN_CONCLUSIONS);
}

/** A saved game never gets a later receipt. A conclusion often follows the last move, and so comes during the first wait. */
export async function awaitLastReceipt(visit: Visit, session: GameSession): Promise<void> {
  const { relay } = visit.parts;
  if (!relay.times(timingRelayOf(session))) return;
  let awaited = 0;
  for (const kinds of [[Kind.ply, Kind.conclusion], [Kind.conclusion]]) {
    const stamp = (await newestMatch(visit, { ...playFilter(session), kinds }))?.created_at ?? 0;
    const waitMs = stamp > awaited ? relay.receipts.msUntilDue(stamp) : 0;
    // A timer may fire a little early.
    if (waitMs > 0 && waitMs <= MAX_RECEIPT_WAIT_MS)
      await sleep(waitMs + 20, undefined, { signal: visit.signal });
    await visit.turn();
    awaited = stamp;
  }
}

/** All that a replay reads. The founding comes last, so that a download that was cut short gives no verdict. */
export async function* gameEvents(visit: Visit, id: string): AsyncGenerator<NostrEvent> {
  const record = await readGame(visit, id);
  const [session, ...founding] = record.foundingEvents;
  yield session as NostrEvent;
  if (record.rules) yield record.rules;
  await visit.parts.relay.receipts.ask([id], visit.address, () => !visit.signal.aborted);
  const signers = new Set([record.timingKey ?? []].flat());
  for await (const { event } of visibleEvents(visit, filterOf(receiptFilter([id])))) {
    signers.add(event.pubkey);
    yield event;
  }
  for await (const { event } of visibleEvents(visit, filterOf(retirementFilter([...signers])))) yield event;
  for await (const rival of wholeAnswer(visit, rivalFilter(record))) if (rival.id !== id) yield rival;
  yield* wholeAnswer(visit, playFilter(record.session));
  yield* founding.reverse();
}
