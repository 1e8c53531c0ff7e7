// What is known of a game. It starts from "unverified", and says more only on evidence: the record is complete, both
// players took part, and the timer was there. Every command and page takes its word and its exit code from here.

import { EXIT_CODES, Failure } from '../failure.js';
import type { SessionEvents } from '../session/events.js';
import { isSameVerdict } from '../session/referee.js';
import { type CheckedConclusion, type Replay, Superseded } from '../session/replay.js';
import { SEATS } from '../session/tags.js';
import { gapsOfTimer } from './format.js';
import type { Gap } from './gaps.js';
import { interruptionOfClaim, interruptionOfVerdict } from './interruption.js';
import { checkRecord, isRefuted, type Vouching } from './record.js';
import { countingKeys, firstKeys, type Trust, timerOf, whyNoTimer } from './trust.js';

/** After a window has closed: for the second that is under way, and for an event that is taken and not yet stored. */
const SETTLING_SECONDS = 2;

export const DOUBTS = ['unverified', 'not-started', 'interrupted'] as const;
export type Doubt = (typeof DOUBTS)[number];
/** Short of a doubt: `disputed` if a claim is false, else `confirmed` if there is a true one, else `unconcluded`. */
export type Outcome = 'confirmed' | 'disputed' | 'unconcluded' | Doubt;

export interface Judgement {
  outcome: Outcome;
  /** One line for people: what the outcome rests on, or what is missing. */
  reason: string;
  /** The verdict is the game's result. False claims beside it take nothing from that. */
  isConfirmed: boolean;
  /** The ids of the conclusions that are known to be false. No other may be called so. */
  falseClaims: string[];
  /** Who vouches for the game, and up to when. */
  vouching: Vouching;
  /** By the timing relay's clock, when reading again should bring the evidence that is missing. */
  dueAt?: number;
}

/** How far the events at hand are known to be the whole game. */
interface Completeness {
  vouching: Vouching;
  until: number;
  gaps: Gap[];
  /** What that rests on, or else why it is not known. */
  text: string;
  /** The events are all that the game has so far. */
  isCurrent: boolean;
}

export function isDoubt(outcome: string): outcome is Doubt {
  return DOUBTS.includes(outcome as Doubt);
}

export function exitCodeOf(outcome: Outcome): number {
  if (isDoubt(outcome)) return EXIT_CODES.unavailable;
  return outcome === 'disputed' ? EXIT_CODES.failed : 0;
}

/** As a headline, such as `Not started`. */
export function wordFor(outcome: Outcome): string {
  return outcome.charAt(0).toUpperCase() + outcome.slice(1).replace('-', ' ');
}

/**
 * Whether a claim gives the game's verdict, and not before its time. A module checks each claim as if nobody had
 * concluded, so it may agree with a win on time after a resignation, and deny the winner's echo of that resignation.
 */
export function statesVerdict({ verdict, conclusions }: Replay, { claimed, at }: CheckedConclusion): boolean {
  return isSameVerdict(claimed, verdict) && conclusions.some((one) => one.canonical && one.at <= at);
}

/** `upTo` is the last second that matters, and `closedAt` the stamp of the canonical conclusion. */
function completenessOf(events: SessionEvents, trust: Trust, upTo: number, closedAt?: number): Completeness {
  const { receipts, retirements, selected, doubt } = events.evidence;
  const { named, onTrust, store, readAt } = trust;
  const record = { receipts, selected: selected.sorted(), horizon: selected.horizon(), closedAt, doubt };
  const retired = [...(trust.retired ?? []), ...retirements.map(({ pubkey }) => pubkey)];
  const vouching = checkRecord({ ...record, keys: countingKeys(events, trust), retired });
  // Whoever speaks for a game with a retired key may be its thief.
  const timer = firstKeys(events, trust).some((key) => retired.includes(key))
    ? undefined
    : timerOf(events, trust);
  const silence = trust.relay && !named?.length && whyNoTimer(events, trust.relay);
  const matching = vouching.receipts.filter(({ counts, matches }) => matches && (counts || onTrust));
  // A store that has only adopted a game lists a break over all of it, which its first timer's receipt outweighs.
  const first = matching.filter(({ key }) => firstKeys(events, trust).includes(key));
  const telling = first.some(({ until }) => until >= upTo) ? first : matching;
  const timers = [events.timingKey, timer?.key, store?.isTimer && store.key];
  for (const { role, key } of receipts) if (role === 'timer') timers.push(key);
  const found = {
    vouching,
    until: Math.max(-1, ...matching.map(({ counts, until }) => (counts ? until : -1))),
    gaps: telling.flatMap((receipt) => (timers.includes(receipt.key) ? gapsOfTimer(receipt) : receipt.gaps)),
    text:
      vouching.text +
      (silence && !vouching.by ? `; the timing relay's word does not count, since ${silence}` : ''),
    isCurrent: !named?.length && (store?.isTimer === true || (timer !== undefined && readAt !== undefined)),
  };
  if (isRefuted(vouching)) return { ...found, until: -1, isCurrent: false };
  // A break over a game's very founding says that the signer has no record of timing it, as if it had no receipt.
  const recorded = found.gaps.filter(
    ({ kind, from }) => kind !== 'break' || from > events.founding.createdAt,
  );
  const needsTrust = found.until < upTo || recorded.length < found.gaps.length;
  if (onTrust && needsTrust && vouching.receipts.every(({ matches }) => matches)) {
    const text = 'the times and the completeness of the events are taken on trust';
    return { vouching, until: Number.POSITIVE_INFINITY, gaps: recorded, text, isCurrent: true };
  }
  const signsNothing = timer && !timer.signsReceipts && events.timingKey === undefined && !vouching.by;
  if (!signsNothing || !found.isCurrent || readAt === undefined) return found;
  const until = readAt - timer.windowSeconds - SETTLING_SECONDS;
  const read = until < upTo ? 'its window is still open' : 'its outages are unknown';
  return {
    ...found,
    until,
    text: `the game was read from its timing relay, which signs no receipts; ${read}`,
  };
}

/** A challenge is not enough: one can be paired ten times, or be taken up with a start that is far away. */
function absentSeat(
  { session, founder, plies, conclusions }: SessionEvents,
  upTo: number,
): string | undefined {
  const signed = [...plies.sorted(), ...conclusions.sorted()].filter(
    ({ created_at }) => session.start <= created_at && created_at <= upTo,
  );
  const signers = new Set([founder, ...signed.map(({ signer }) => signer)]);
  return SEATS.find((seat) => !signers.has(session.players[seat]));
}

/** It does no I/O, so it may be asked again with other trust. */
export function judgeGame(events: SessionEvents, replay: Replay, trust: Trust): Judgement {
  const { verdict, moves, conclusions } = replay;
  const closing = conclusions.find(({ canonical }) => canonical);
  // A game with neither a verdict nor a claim may have gone on at any time since.
  const stamps = (closing ? [closing] : [...conclusions, ...(verdict ? moves : [])]).map(({ at }) => at);
  const upTo = stamps.length > 0 ? Math.max(...stamps, events.session.createdAt) : Number.POSITIVE_INFINITY;
  const { vouching, until, gaps, text, isCurrent } = completenessOf(events, trust, upTo, closing?.at);
  const doubted = (outcome: Doubt, reason: string): Judgement => ({
    outcome,
    reason,
    isConfirmed: false,
    falseClaims: [],
    vouching,
  });

  if (until < upTo && !(isCurrent && stamps.length === 0)) {
    const lack =
      vouching.status === 'partial' && !closing ? '; nothing shows that the game did not go on' : '';
    const window = isCurrent ? timerOf(events, trust)?.windowSeconds : undefined;
    const dueAt = window === undefined ? undefined : upTo + window + SETTLING_SECONDS + 1;
    return { ...doubted('unverified', text + lack), dueAt };
  }
  const absent = absentSeat(events, closing?.at ?? Number.POSITIVE_INFINITY);
  if (absent)
    return doubted('not-started', `the ${absent} player has signed nothing in this game since its start`);
  const denied = conclusions.filter(
    (one) => !one.agrees && !one.overtaken && one.at <= until && !statesVerdict(replay, one),
  );
  const excuses = denied.map((claim) => interruptionOfClaim(replay, claim, gaps));
  const interruption = verdict ? interruptionOfVerdict(replay, gaps) : excuses.find(Boolean);
  if (interruption) return doubted('interrupted', interruption);

  const falseClaims = denied.filter((_, index) => !excuses[index]).map(({ id }) => id);
  return {
    outcome: falseClaims.length > 0 ? 'disputed' : closing ? 'confirmed' : 'unconcluded',
    reason: until < upTo ? 'the game is under way at its timing relay' : text,
    isConfirmed: verdict !== null,
    falseClaims,
    vouching,
  };
}

/** A record is not known to be the game, so no verdict is given at all. */
export class Unverified extends Failure {
  constructor(readonly reason: string) {
    super('unavailable', `unverified: ${reason}`);
  }
}

/** What to throw for a replay's error. A backdated rival makes a true session look false, so that needs evidence too. */
export function judgeFailure(error: unknown, events: SessionEvents, trust: Trust): unknown {
  if (!(error instanceof Superseded)) return error;
  const { createdAt } = events.session;
  const { until, text, isCurrent } = completenessOf(events, trust, createdAt);
  return until >= createdAt || isCurrent
    ? error
    : new Unverified(`an earlier session may take the place of this one, but ${text}`);
}
