import type { Readable } from 'node:stream';
import { relaysToAsk } from '../../client/network/relay-list.js';
import type { AtHand } from '../../client/rules/check.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { MAX_KERNEL_TIME } from '../../shared/module/abi.js';
import { withHost } from '../../shared/module/worker.js';
import { isIntegerUpTo, type NostrEvent } from '../../shared/nostr/event.js';
import { type EventReference, parseEventReference } from '../../shared/nostr/identifiers.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import {
  isDoubt,
  type Judgement,
  judgeFailure,
  judgeGame,
  Unverified,
} from '../../shared/receipt/judgement.js';
import { isRefuted } from '../../shared/receipt/record.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import { countingKeys, type Trust } from '../../shared/receipt/trust.js';
import { namesRelay } from '../../shared/server-url.js';
import { gatherSession, type SessionEvents } from '../../shared/session/events.js';
import { type Replay, replaySession } from '../../shared/session/replay.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, type EventSource } from '../../shared/session/source.js';
import { openGameFile } from './file.js';
import { type VerifiedModule, verifiedModule } from './module.js';
import { loadSignatureCheck, withGameRelay } from './sources.js';
import {
  MAX_READINGS,
  nextReadingMs,
  type Reading,
  type TrustFor,
  type TrustOptions,
  trustFrom,
  waitUntil,
} from './trust.js';

export interface ReplayOptions extends TrustOptions {
  /** The id of the Game Session: hex, `note` or `nevent`, whose relay hints are used too. A `file` with one game needs none. */
  session?: string;
  /** A bundle, or JSON lines that hold the game's events; `-` is standard input. Relays then serve only the Rule System. */
  file?: string;
  /** The time, in Unix seconds, at which an unfinished game is judged. This machine's by default. */
  at?: number;
}

export interface ReplayRequest extends ReplayOptions {
  /** What `-` reads, in place of this process's standard input. */
  stdin?: Readable;
}

/** `verdict` and `conclusions` are what the module says of the events that were read. `outcome` says what is known. */
export interface ReplayResult extends Replay, Omit<Judgement, 'dueAt'> {
  ruleSystem: { id: string; digest: string; publisher: string };
  /** Where the events were read. */
  source: { location: string; isTimingRelay: boolean };
  /** The key whose receipts both players agreed to go by, if they did. */
  timingKey?: string;
}

/** Stands between a replay and its source. */
export type Tap = (source: EventSource, checkSignature: SignatureCheck) => EventSource;

export interface GamePlace extends Reading {
  location: string;
  source: EventSource;
}

export interface Gathered {
  events: SessionEvents;
  trust: Trust;
  place: GamePlace;
}

export async function gatherAt(
  place: GamePlace,
  id: string,
  check: SignatureCheck,
  trustFor: TrustFor,
): Promise<Gathered> {
  const events = await gatherSession(id, place.source, check, async (game) =>
    countingKeys(game, await trustFor(game, place)),
  );
  return { events, trust: await trustFor(events, place), place };
}

/** A false copy of the Rule System hides no move, and the cache or a relay may have the true one. */
export function ruleSystemIn(
  source: EventSource,
  id: string,
  check: SignatureCheck,
): Promise<NostrEvent | undefined> {
  return new Sifter(source, check).find(id).catch((error: unknown) => {
    if (error instanceof Damaged) return undefined;
    throw error;
  });
}

async function gather(
  reference: EventReference | undefined,
  options: ReplayRequest,
  trustFor: TrustFor,
  tap: Tap,
): Promise<Gathered & { atHand?: AtHand }> {
  const { file, allowPrivate, signal, timeoutMs } = options;
  const check = await loadSignatureCheck();
  if (file !== undefined) {
    const { session, source, module } = await openGameFile(file, reference?.id, options);
    const place = {
      location: file === '-' ? 'standard input' : file,
      source: tap(source, check),
      beganMs: Date.now(),
    };
    const gathered = await gatherAt(place, session, check, trustFor);
    const event = await ruleSystemIn(source, gathered.events.session.rules, check);
    return { ...gathered, atHand: { event, module: () => module } };
  }
  if (!reference) throw new Failure('usage', "give a session's id, or a --file that holds one game");
  const { named, relays } = relaysToAsk(options.relays, reference.relays);
  if (relays.length === 0) throw new Failure('usage', 'name a relay (--relay) or a file of events (--file)');
  const relayOptions = { guard: { named, allowPrivate }, signal, timeoutMs };
  return withGameRelay(reference.id, relays, relayOptions, (source, relay) =>
    gatherAt(
      { location: relay, relay, source: tap(source, check), beganMs: Date.now() },
      reference.id,
      check,
      trustFor,
    ),
  );
}

export interface Judged {
  result: ReplayResult;
  /** When to read the game again, if its evidence is about to come. */
  againAtMs?: number;
}

/** Puts what is known of the game beside what its module says. A record that a receipt refutes gets no verdict. */
export async function judged(
  replaying: Promise<Replay>,
  { events, trust, place }: Gathered,
  { digest, event, notes }: VerifiedModule,
): Promise<Judged> {
  const replayed = await replaying.catch((error: unknown) =>
    Promise.reject(judgeFailure(error, events, trust)),
  );
  const { dueAt, ...judgement } = judgeGame(events, replayed, trust);
  if (isRefuted(judgement.vouching)) throw new Unverified(judgement.reason);
  const result = {
    ...judgement,
    ...replayed,
    notes: [...notes, ...replayed.notes],
    ruleSystem: { id: event.id, digest, publisher: event.pubkey },
    source: {
      location: place.location,
      isTimingRelay: namesRelay(timingRelayOf(events.session))(place.relay),
    },
    timingKey: events.timingKey,
  };
  return { result, againAtMs: nextReadingMs(dueAt, trust, place) };
}

export function demandSeconds(at: number | undefined): void {
  if (at === undefined || isIntegerUpTo(at, MAX_KERNEL_TIME)) return;
  throw new Failure('usage', 'the time to judge at is in whole Unix seconds, not milliseconds');
}

/** `replay`, for a caller that keeps what was read. */
export async function replayWithModule(
  options: ReplayRequest,
  tap: Tap = (source) => source,
): Promise<{ result: ReplayResult; module: VerifiedModule }> {
  const { at } = options;
  demandSeconds(at);
  const reference = options.session === undefined ? undefined : parseEventReference(options.session);
  const trustFor = trustFrom(options);
  let module: VerifiedModule | undefined;
  for (let readings = 1; ; readings++) {
    const { atHand = {}, ...gathered } = await gather(reference, options, trustFor, tap);
    const { events } = gathered;
    module ??= await verifiedModule(
      { id: events.session.rules, relays: reference?.relays ?? [] },
      options,
      atHand,
    );
    const replaying = withHost(processSandbox(options), module.bytes, (host) =>
      replaySession(host, events, at ?? unixSeconds()),
    );
    const { result, againAtMs } = await judged(replaying, gathered, module);
    if (againAtMs === undefined || readings === MAX_READINGS) return { result, module };
    await waitUntil(againAtMs, options.signal);
  }
}

/**
 * Recomputes a game's verdict from its events and its verified module, and says in `outcome` what is known of it.
 * It rejects with a `Failure`: `failed` if the session or its Rule System does not conform, `unavailable` if
 * events or the module are missing, the module gives no answer, a receipt that counts is broken, or `witnesses` are
 * named and the game is in doubt.
 */
export async function replay(options: ReplayOptions): Promise<ReplayResult> {
  try {
    const { result } = await replayWithModule(options);
    if (options.witnesses && isDoubt(result.outcome))
      throw new Failure('unavailable', `${result.outcome}: ${result.reason}`);
    return result;
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error;
  }
}
