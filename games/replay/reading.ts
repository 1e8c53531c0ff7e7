// One reading of a game, for `replay` and `replay --all` alike: gather its events, then judge what its module says.

import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../shared/failure.js';
import { MAX_KERNEL_TIME } from '../../shared/module/abi.js';
import { isIntegerUpTo } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { type Judgement, judgeFailure, judgeGame, Unverified } from '../../shared/receipt/judgement.js';
import { isRefuted } from '../../shared/receipt/record.js';
import { countingKeys, type Trust } from '../../shared/receipt/trust.js';
import { gatherSession, type SessionEvents } from '../../shared/session/events.js';
import type { Replay } from '../../shared/session/replay.js';
import type { VerifiedModule } from './module.js';
import type { GamePlace } from './sources.js';
import type { TrustFor } from './trust.js';

/** A conclusion may be stamped 5 s ahead, and its receipt comes 3 s after that stamp. */
const MAX_WAIT_SECONDS = 20;
/** A busy relay may be late. Evidence that was due longer ago is not coming. */
const MAX_OVERDUE_SECONDS = 10;
export const MAX_READINGS = 3;

/** `verdict` and `conclusions` are what the module says of the events that were read. `outcome` says what is known. */
export interface ReplayResult extends Replay, Omit<Judgement, 'dueAt'> {
  ruleSystem: { id: string; digest: string; publisher: string };
  /** Where the events were read. */
  source: { location: string; isTimingRelay: boolean };
  /** The key whose receipts both players agreed to go by, if they did. */
  timingKey?: string;
}

export interface Gathered {
  events: SessionEvents;
  trust: Trust;
  place: GamePlace;
  beganMs: number;
}

export async function gatherAt(
  place: GamePlace,
  id: string,
  check: SignatureCheck,
  trustFor: TrustFor,
  beganMs: number = Date.now(),
): Promise<Gathered> {
  const events = await gatherSession(id, place.source, check, async (game) =>
    countingKeys(game, await trustFor(game, place, beganMs)),
  );
  return {
    events,
    trust: await trustFor(events, place, beganMs, events.evidence.retirements),
    place,
    beganMs,
  };
}

/**
 * Puts what is known of the game beside what its module says. A record that a receipt refutes gets no verdict.
 * `againAtMs` is when to read the game again, by our clock, if its evidence is about to come.
 */
export async function judged(
  replaying: Promise<Replay>,
  { events, trust, place, beganMs }: Gathered,
  { digest, event, notes }: VerifiedModule,
): Promise<{ result: ReplayResult; againAtMs?: number }> {
  const replayed = await replaying.catch((error) => Promise.reject(judgeFailure(error, events, trust)));
  const { dueAt, ...judgement } = judgeGame(events, replayed, trust);
  if (isRefuted(judgement.vouching)) throw new Unverified(judgement.reason);
  const isTimingRelay = trust.readAt !== undefined;
  const result = {
    ...judgement,
    ...replayed,
    notes: [...notes, ...replayed.notes],
    ruleSystem: { id: event.id, digest, publisher: event.pubkey },
    source: { location: place.location, isTimingRelay },
    timingKey: events.timingKey,
  };
  const seconds = (dueAt ?? Number.NaN) - (trust.readAt ?? Number.NaN);
  const isComing = seconds <= MAX_WAIT_SECONDS && seconds >= -MAX_OVERDUE_SECONDS;
  return { result, againAtMs: isComing ? beganMs + 1000 * Math.max(seconds, 1) : undefined };
}

export function waitUntil(timeMs: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.max(timeMs - Date.now(), 0), undefined, { signal });
}

export function demandSeconds(at: number | undefined): void {
  if (at === undefined || isIntegerUpTo(at, MAX_KERNEL_TIME)) return;
  throw new Failure('usage', 'the time to judge at is in whole Unix seconds, not milliseconds');
}
