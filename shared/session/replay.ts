// Has a game's module judge its events: the moves that count, the verdict, and each conclusion.

import { Failure } from '../failure.js';
import { sha256Hex } from '../hex.js';
import {
  type Conclusion,
  type Description,
  MAX_KERNEL_TIME,
  type NaturalState,
  type NoVerdictReason,
  type Ongoing,
  type Ply,
  type Seat,
  type Verdict,
} from '../module/abi.js';
import type { Host } from '../module/host.js';
import { Kind } from '../nostr/kinds.js';
import { nonConforming, pairingOf, type SessionEvents } from './events.js';
import { Contradiction, isSameVerdict, Referee } from './referee.js';
import { firstTrueConclusion } from './screening.js';
import type { GameSession } from './session.js';
import { type Dropped, DroppedList } from './sifter.js';
import type { BySeat } from './tags.js';

/** Each check replays the whole game. A game has one or two conclusions, unless a player floods it. */
export const MAX_CHECKED_CONCLUSIONS = 100;
/** In all requests together. Sashité's largest session has 19,200 plies. */
const MAX_PLIES_SENT_FOR_CHECKS = 250_000;

/** A claim may be stamped 5 s ahead, and a ply 1 s back. So its signer need not have seen a ply of those seconds. */
const OVERTAKING_SECONDS = 6;
/** Of a game's last plies, so many are tried as the one that overtook a claim. */
export const OVERTAKING_PLIES = 4;

export interface PlayedMove {
  id: string;
  seat: Seat;
  step: number;
  move: string;
  /** The move offers a draw. */
  draw: boolean;
  at: number;
}

export interface CheckedConclusion {
  id: string;
  seat: Seat;
  at: number;
  claimed: Verdict;
  agrees: boolean;
  /** The earliest that agrees, which closes the session. */
  canonical: boolean;
  /** It would agree but for one move of the opponent's that may still have been on its way. It is no false claim. */
  overtaken?: true;
  /** The module's verdict for this signer at this time; or, in `noVerdict`, why it gives none. */
  expected?: Verdict;
  noVerdict?: NoVerdictReason;
}

/** What the module says of the events at hand. Whether those are the game is for `judgeGame` to say. */
export interface Replay {
  session: GameSession;
  /** The plies that count, in the order of play. */
  moves: PlayedMove[];
  /** Null while the game goes on. */
  verdict: Verdict | null;
  /** The second in which the verdict came about, and through what. */
  decided?: { at: number; by: 'move' | 'clock' | 'conclusion' };
  /** While the game goes on: where it stands, and what each player would get by concluding it now. */
  ongoing?: Ongoing & { ifConcludedBy: BySeat<Verdict | null> };
  conclusions: CheckedConclusion[];
  /** Conforming plies that the module passed over: illegal, resent, superseded or too late. */
  unplayed: PlayedMove[];
  /** Events that the module never saw. */
  dropped: Dropped[];
  /** How many events a flood has kept out of `conclusions`, `unplayed` and `dropped`. */
  unlisted?: { conclusions: number; unplayed: number; dropped: number };
  notes: string[];
}

export class Superseded extends Failure {
  constructor(rival: string) {
    super('failed', `this session does not count: its founding first led to ${rival}`);
  }
}

function tooMany(what: string): Failure {
  return new Failure('unavailable', `too many ${what} to tell which of them counts`);
}

function demandPlayable({ session, rivals }: SessionEvents, { game, positions }: Description): void {
  const pairing = pairingOf(session);
  if (session.game !== game) {
    throw nonConforming('session', session.id, `its game, ${session.game}, is not that of its Rule System`);
  }
  if (positions[pairing] !== session.position) {
    const reason = Object.hasOwn(positions, pairing)
      ? `its content is not the initial position of ${pairing}`
      : `its Rule System has no pairing ${pairing}`;
    throw nonConforming('session', session.id, reason);
  }
  const earlier = rivals.sorted();
  const hashed = earlier.length > 0 ? Object.entries(positions) : [];
  const digests = new Map(hashed.map(([name, position]) => [name, sha256Hex(position)]));
  const rival = earlier.find((other) => digests.get(other.pairing) === other.positionDigest);
  if (rival) throw new Superseded(rival.id);
  if (rivals.givenUp > 0) throw tooMany('sessions share its founding');
}

async function isOvertaken(referee: Referee, claim: Conclusion): Promise<boolean> {
  const seen = referee.plies.filter(({ created_at }) => created_at <= claim.created_at);
  const unseen = seen
    .slice(-OVERTAKING_PLIES)
    .filter(
      ({ signer, created_at }) =>
        signer !== claim.signer && created_at >= claim.created_at - OVERTAKING_SECONDS,
    );
  // A move that was sent twice is one move.
  const moveOf = ({ step, content, draw }: Ply): string => `${step} ${draw} ${content}`;
  for (const move of new Set(unseen.map(moveOf))) {
    const rest = seen.filter((ply) => !unseen.includes(ply) || moveOf(ply) !== move);
    referee.pliesSent += rest.length;
    if ('conforming' in (await referee.over(rest).check(claim))) return true;
  }
  return false;
}

async function check(referee: Referee, conclusion: Conclusion): Promise<CheckedConclusion> {
  const answer = await referee.check(conclusion);
  const { id, signer, created_at: at, result, status } = conclusion;
  const agrees = 'conforming' in answer;
  const claimed = { result, status };
  const checked = { id, seat: referee.seatOf(signer), at, claimed, agrees, canonical: false };
  if ('no_verdict' in answer) return { ...checked, noVerdict: answer.no_verdict };
  const expected = agrees ? answer.conforming : answer.wrong.expected;
  if (agrees !== isSameVerdict(expected, claimed)) throw new Contradiction();
  const overtaken = !agrees && (await isOvertaken(referee, conclusion));
  return { ...checked, expected, ...(overtaken && { overtaken }) };
}

function mayCheckMore(referee: Referee, checked: readonly CheckedConclusion[]): boolean {
  return checked.length < MAX_CHECKED_CONCLUSIONS && referee.pliesSent < MAX_PLIES_SENT_FOR_CHECKS;
}

/** Checks conclusions into `checked` up to the first true one, which it gives. A flood is searched instead. */
async function findCanonical(
  referee: Referee,
  conclusions: readonly Conclusion[],
  checked: CheckedConclusion[],
): Promise<Conclusion | undefined> {
  for (const [index, next] of conclusions.entries()) {
    const isFlood = !mayCheckMore(referee, checked);
    const conclusion = isFlood ? await firstTrueConclusion(referee, conclusions.slice(index)) : next;
    if (!conclusion) return undefined;
    const result = await check(referee, conclusion);
    checked.push({ ...result, canonical: result.agrees });
    if (result.agrees) return conclusion;
    if (isFlood) throw new Contradiction();
  }
  return undefined;
}

/** The verdict stands by now, so a conclusion that later plies keep from being checked is only left out. */
async function checkLater(
  referee: Referee,
  later: readonly Conclusion[],
  checked: CheckedConclusion[],
  closedAt: number,
): Promise<void> {
  const hasLatePlies = referee.reach < MAX_KERNEL_TIME || (referee.plies.at(-1)?.created_at ?? 0) > closedAt;
  try {
    for (const conclusion of later) {
      if (!mayCheckMore(referee, checked)) return;
      checked.push(await check(referee, conclusion));
    }
  } catch (error) {
    if (!hasLatePlies || !(error instanceof Failure) || error instanceof Contradiction) throw error;
  }
}

/** Divides the plies into those of the chain and the rest. */
function divide(referee: Referee, chain: NaturalState['chain']): Pick<Replay, 'moves' | 'unplayed'> {
  const rest = new Map<string, PlayedMove>();
  for (const { id, signer, step, content, draw, created_at } of referee.plies) {
    rest.set(id, { id, seat: referee.seatOf(signer), step, move: content, draw, at: created_at });
  }
  const moves = chain.map(({ id }) => {
    const move = rest.get(id);
    if (!move) throw new Contradiction();
    rest.delete(id);
    return move;
  });
  return { moves, unplayed: [...rest.values()] };
}

async function withProspects(
  referee: Referee,
  ongoing: Ongoing,
  now: number,
): Promise<NonNullable<Replay['ongoing']>> {
  // Clients stamp a little ahead of the clock, and the last move must still count.
  const cutoff = Math.max(now, ongoing.anchor);
  const ifConcludedBy = {
    first: await referee.verdictAt('first', cutoff),
    second: await referee.verdictAt('second', cutoff),
  };
  return { ...ongoing, ifConcludedBy };
}

/** The module names no second for a loss on time, so it is searched for, over the moves that count. */
async function flagFall(
  referee: Referee,
  { moves, verdict, session }: Standing,
  latest: number,
): Promise<number> {
  const counted = new Set(moves.map(({ id }) => id));
  const brief = referee.over(referee.plies.filter(({ id }) => counted.has(id)));
  // The loser might take a standing offer of a draw instead.
  const winner = verdict && verdict.result.first < 50 ? 'second' : 'first';
  let [from, to] = [session.start, latest];
  while (from < to) {
    const middle = Math.floor((from + to) / 2);
    if ((await brief.verdictAt(winner, middle))?.status === 'timeout') to = middle;
    else from = middle + 1;
  }
  return to;
}

async function decisionOf({ referee, standing, isTerminal }: Refereed): Promise<Replay['decided']> {
  const { verdict, moves, conclusions, session } = standing;
  if (!verdict) return undefined;
  const lastMoveAt = moves.reduce((time, { at }) => Math.max(time, at), session.start);
  const at = isTerminal ? lastMoveAt : (conclusions.find(({ canonical }) => canonical)?.at ?? lastMoveAt);
  if (verdict.status === 'timeout') return { at: await flagFall(referee, standing, at), by: 'clock' };
  return { at, by: isTerminal ? 'move' : 'conclusion' };
}

/** A replay without the parts that cost more passes over the game. */
export type Standing = Omit<Replay, 'ongoing' | 'decided'> & { ongoing?: Ongoing };

interface Refereed {
  referee: Referee;
  standing: Standing;
  /** The moves end the game by themselves. */
  isTerminal: boolean;
}

/**
 * Has the session's module judge its events. The caller has checked that `host` runs the module of the
 * session's Rule System. `now`, in Unix seconds, bears only on `ongoing.ifConcludedBy`.
 * Throws a `Failure` if the session does not count, its events are too many or the module gives no answer.
 */
export async function replaySession(host: Host, events: SessionEvents, now: number): Promise<Replay> {
  const refereed = await refereeGame(host, events);
  const { ongoing, ...rest } = refereed.standing;
  if (ongoing) return { ...rest, ongoing: await withProspects(refereed.referee, ongoing, now) };
  return { ...rest, decided: await decisionOf(refereed) };
}

/** As `replaySession`, for those who judge a game again after each move. */
export async function standingOf(host: Host, events: SessionEvents): Promise<Standing> {
  return (await refereeGame(host, events)).standing;
}

async function refereeGame(host: Host, events: SessionEvents): Promise<Refereed> {
  const description = await host.describe();
  demandPlayable(events, description);
  const { session } = events;
  const lastStep = description.max_step;
  const dropped = new DroppedList([...events.dropped.listed], events.dropped.unlisted);
  const reason = `its step is above the game's last, ${lastStep}`;
  const plies = events.plies.sorted().filter(({ id, step }) => {
    if (step > lastStep) dropped.add({ id, kind: Kind.ply, reason });
    return step <= lastStep;
  });
  const referee = new Referee(host, session, plies, events.plies.horizon(lastStep));

  const all = events.conclusions.sorted();
  const conclusions: CheckedConclusion[] = [];
  const first = await findCanonical(referee, all, conclusions);
  if (!first && events.conclusions.givenUp > 0) throw tooMany('conclusions were published');
  const canonical = first && (await referee.confirm(first));
  const { chain, end } = await referee.naturalState(canonical?.cutoff ?? MAX_KERNEL_TIME);
  if (first) await checkLater(referee, all.slice(all.indexOf(first) + 1), conclusions, first.created_at);

  const unchecked = events.conclusions.count() - conclusions.length;
  const unlisted = { conclusions: unchecked, unplayed: events.plies.givenUp, dropped: dropped.unlisted };
  const standing = {
    session,
    ...divide(referee, chain),
    verdict: canonical?.verdict ?? ('terminal' in end ? end.terminal.verdict : null),
    ...(!canonical && 'ongoing' in end && { ongoing: end.ongoing }),
    conclusions,
    dropped: dropped.listed,
    ...(Object.values(unlisted).some((count) => count > 0) && { unlisted }),
    notes:
      unchecked > 0 ? [...events.notes, `${unchecked} later conclusions were not checked`] : events.notes,
  };
  return { referee, standing, isTerminal: 'terminal' in end };
}
