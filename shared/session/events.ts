// Gathers what a replay needs of a game's events, in bounded memory however many there are.

import { Failure } from '../failure.js';
import { sha256Hex } from '../hex.js';
import type { Conclusion, Ply } from '../module/abi.js';
import type { NostrEvent } from '../nostr/event.js';
import type { WireFilter } from '../nostr/filter.js';
import { Kind } from '../nostr/kinds.js';
import { hasValidSignature, type SignatureCheck } from '../nostr/signature.js';
import { type Evidence, gatherReceipts } from '../receipt/evidence.js';
import type { Stamped } from '../receipt/format.js';
import { isCovered } from '../receipt/selection.js';
import { Earliest } from './earliest.js';
import { demandConsent, type Founding, readFounding } from './founding.js';
import { foundingOf, type GameSession, readConclusion, readGameSession, readPly } from './session.js';
import { DroppedList, Sifter, tryReading } from './sifter.js';
import type { EventSource } from './source.js';
import { marked, NonConforming, timingKeyOf } from './tags.js';

/** More than fit into one request to a module. */
const MAX_KEPT_PLIES = 130_000;
/** Each step below this is a group of its own, so that a flood at a step that cannot count costs no other. */
const GROUPED_STEPS = 512;
const MAX_KEPT_CONCLUSIONS = 200_000;
const MAX_KEPT_RIVALS = 200_000;
const MAX_KEPT_SELECTED = 200_000;
/** More than the window in which a timing relay takes stamps. */
const MAX_SKEW_SECONDS = 10;

/** An earlier session of the same founding. */
interface Rival {
  id: string;
  created_at: number;
  pairing: string;
  positionDigest: string;
}

/** A session that conforms to its founding. */
export interface FoundedSession {
  session: GameSession;
  founding: Founding;
  /** The player who signed the session. */
  founder: string;
  /** The players whose own challenge or session is at hand. */
  consenting: string[];
  /** The timing key in each player's own founding event, as far as those are at hand. */
  namedKeys: (string | undefined)[];
  /** The key whose receipts both players have agreed to go by. One player's word is worth nothing. */
  timingKey?: string;
  /** What a reader should know, one line each. */
  notes: string[];
}

/** A session as far as it can be read without its module. */
export interface SessionEvents extends FoundedSession {
  /** The first with a true initial position supersedes this session. */
  rivals: Earliest<Rival>;
  /** Grouped by step. */
  plies: Earliest<Ply>;
  conclusions: Earliest<Conclusion>;
  dropped: DroppedList;
  evidence: Evidence;
}

/** The fault is in the session or its founding, and not in their source. */
export class NoGame extends Failure {}

export function nonConforming(what: string, id: string, reason: string): NoGame {
  return new NoGame('failed', `the ${what} ${id} does not conform: ${reason}`);
}

export function pairingOf({ variants }: GameSession): string {
  return `${variants.first}/${variants.second}`;
}

/** Asking by author keeps a stranger's flood from crowding out the game. */
export function playFilter({ id, players }: GameSession): WireFilter {
  return { kinds: [Kind.ply, Kind.conclusion], authors: Object.values(players), '#e': [id] };
}

export function rivalFilter({ session, founding }: FoundedSession): WireFilter {
  const { id, founders } = founding;
  return { kinds: [Kind.gameSession], authors: founders, '#e': [id], until: session.createdAt };
}

export function readPlay(event: NostrEvent, session: GameSession): Ply | Conclusion {
  return event.kind === Kind.ply ? readPly(event, session) : readConclusion(event, session);
}

export function emptyRecord(founded: FoundedSession): SessionEvents {
  return {
    ...founded,
    rivals: new Earliest(MAX_KEPT_RIVALS),
    plies: new Earliest(MAX_KEPT_PLIES),
    conclusions: new Earliest(MAX_KEPT_CONCLUSIONS),
    dropped: new DroppedList(),
    evidence: { receipts: [], retirements: [], selected: new Earliest<Stamped>(MAX_KEPT_SELECTED) },
  };
}

export function keepPlay({ plies, conclusions }: SessionEvents, play: Ply | Conclusion): void {
  if ('step' in play) plies.add(play, Math.min(play.step, GROUPED_STEPS));
  else conclusions.add(play);
}

/** For the events without which there is no session. */
function essential<T>(what: string, event: NostrEvent, read: (event: NostrEvent) => T): T {
  const value = tryReading(event, read);
  if (value instanceof NonConforming) throw nonConforming(what, event.id, value.message);
  return value;
}

/** Gives the authentic event with that id, if there is one. */
export type FindEvent = (id: string) => Promise<NostrEvent | undefined>;

/** Also gives the challenges that the players have signed: the founding itself, or those that it pairs. */
async function gatherFounding(
  session: NostrEvent,
  find: FindEvent,
  notes: string[],
): Promise<[Founding, NostrEvent[]]> {
  const { id } = essential('session', session, foundingOf);
  const event = await find(id);
  if (!event) throw new NoGame('unavailable', `the founding ${id} was not found`);
  const founding = essential('founding', event, readFounding);
  const challenges = event.kind === Kind.directChallenge ? [event] : [];
  for (const challengeId of marked(event, 'e', 'open_challenge')) {
    const challenge = await find(challengeId);
    // A relay takes any other event once the game is under way, so a loser could hold one back to void the game with.
    if (
      challenge?.kind !== Kind.openChallenge ||
      challenge.created_at > session.created_at + MAX_SKEW_SECONDS
    ) {
      notes.push(`the open challenge ${challengeId} was not found: a player's consent is unchecked`);
      continue;
    }
    essential('open challenge', challenge, () => demandConsent(challenge, event));
    if (challenges[0]?.pubkey === challenge.pubkey)
      throw nonConforming('founding', id, 'its challenges have one signer');
    challenges.push(challenge);
  }
  return [founding, challenges];
}

/** Reads a session against its founding. Throws `NoGame` if one does not conform or the founding is missing. */
export async function gatherTerms(event: NostrEvent, find: FindEvent): Promise<FoundedSession> {
  const notes: string[] = [];
  const [founding, challenges] = await gatherFounding(event, find, notes);
  const session = essential('session', event, () => readGameSession(event, founding));
  const namedKeys = (founding.kind === Kind.pairing ? challenges : [...challenges, event]).map(timingKeyOf);
  const [one, other] = namedKeys;
  const consenting = [...new Set([event, ...challenges].map(({ pubkey }) => pubkey))];
  if ('relay' in session.timing && !session.timing.relay.startsWith('wss://')) {
    notes.push("the timing relay is not a wss:// address, so Sashité's clients would refuse this game");
  }
  if (session.start > session.createdAt) {
    const delay = session.start - session.createdAt;
    notes.push(
      `start_at starts the clocks ${delay} s late; a client that ignores it may reach another verdict`,
    );
  }
  return {
    session,
    founding,
    founder: event.pubkey,
    consenting,
    namedKeys,
    timingKey: one === other ? one : undefined,
    notes,
  };
}

export function demandTimingRelay({ id, timing }: GameSession): void {
  if ('relay' in timing) return;
  throw new NoGame(
    'unavailable',
    `the session ${id} is timed by a timestamper, and only relays are supported`,
  );
}

async function gatherRivals(
  terms: FoundedSession,
  sifter: Sifter,
  see: (event: NostrEvent) => NostrEvent,
): Promise<Earliest<Rival>> {
  const { session, founding } = terms;
  const rivals = new Earliest<Rival>(MAX_KEPT_RIVALS);
  const keep = (other: GameSession): void => {
    const { id, createdAt, position } = other;
    const pairing = pairingOf(other);
    if (createdAt === session.createdAt && id >= session.id) return;
    // Both cannot start right, and if this session does not, it fails for that.
    if (pairing === pairingOf(session) && position !== session.position) return;
    rivals.add({ id, created_at: createdAt, pairing, positionDigest: sha256Hex(position) });
  };
  await sifter.sift(rivalFilter(terms), (event) => readGameSession(see(event), founding), keep);
  return rivals;
}

/**
 * Reads a session, its founding, its plies, its conclusions and its receipts. Throws a `Failure`: `failed` if the session
 * or its founding does not conform, `unavailable` if one of them is missing, the record is damaged or the
 * source fails. `keysFor` says whose receipts must not be crowded out.
 */
export async function gatherSession(
  id: string,
  source: EventSource,
  checkSignature: SignatureCheck = hasValidSignature,
  keysFor: (game: FoundedSession) => Promise<readonly string[]> = async () => [],
): Promise<SessionEvents> {
  const sifter = new Sifter(source, checkSignature);
  const event = await sifter.find(id);
  if (!event) throw new Failure('unavailable', `the session ${id} was not found`);
  if (event.kind !== Kind.gameSession) {
    throw new Failure('usage', `${id} is of kind ${event.kind}, and a game session is ${Kind.gameSession}`);
  }
  const terms = await gatherTerms(event, (wanted) => sifter.find(wanted));
  const { session } = terms;
  demandTimingRelay(session);
  const record = { ...emptyRecord(terms), dropped: sifter.dropped };
  // Receipts come first, so that the game is read as it stands after their time.
  Object.assign(record.evidence, await gatherReceipts(session, await keysFor(terms), source, checkSignature));
  const see = (one: NostrEvent): NostrEvent => {
    if (isCovered(one, terms)) record.evidence.selected.add({ id: one.id, created_at: one.created_at });
    return one;
  };
  record.rivals = await gatherRivals(terms, sifter, see);
  await sifter.sift(
    playFilter(session),
    (one) => readPlay(see(one), session),
    (one) => keepPlay(record, one),
  );
  return record;
}
