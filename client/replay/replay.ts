import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { MAX_KERNEL_TIME } from '../../shared/module/abi.js';
import { withHost } from '../../shared/module/worker.js';
import { isIntegerUpTo, type NostrEvent } from '../../shared/nostr/event.js';
import { type EventReference, parseEventReference } from '../../shared/nostr/identifiers.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { printable } from '../../shared/printable.js';
import { timingRelayOf } from '../../shared/receipt/selection.js';
import {
  allowsVerdict,
  inLightOfReceipts,
  type TrustedKeys,
  type Vouching,
  vouchFor,
} from '../../shared/receipt/vouching.js';
import { namesRelay } from '../../shared/server-url.js';
import { gatherSession, type SessionEvents } from '../../shared/session/events.js';
import { type Replay, replaySession } from '../../shared/session/replay.js';
import { Sifter } from '../../shared/session/sifter.js';
import { Damaged, type EventSource } from '../../shared/session/source.js';
import { processSandbox } from '../modules/sandbox.js';
import { relaysToAsk } from '../network/relay-list.js';
import type { AtHand, VerifyOptions } from '../verify/check.js';
import { openGameFile } from './file.js';
import { trustedKeys } from './keys.js';
import { type VerifiedModule, verifiedModule } from './module.js';
import { loadSignatureCheck, withGameRelay } from './sources.js';

export interface ReplayOptions extends Omit<VerifyOptions, 'id'> {
  /** The id of the Game Session: hex, `note` or `nevent`, whose relay hints are used too. A `file` with one game needs none. */
  session?: string;
  /** A bundle, or JSON lines that hold the game's events; `-` is standard input. Relays then serve only the Rule System. */
  file?: string;
  /** The time, in Unix seconds, at which an unfinished game is judged. This machine's by default. */
  at?: number;
  /** Public keys (hex or npub). One of them must have signed a receipt that covers the conclusion. */
  witnesses?: readonly string[];
}

export interface ReplayResult extends Replay {
  ruleSystem: { id: string; digest: string; publisher: string };
  /** Where the events were read. Unless that is the timing relay, their times are taken on trust. */
  source: { location: string; isTimingRelay: boolean };
  /** Who vouches for the game, and up to when. */
  vouching: Vouching;
}

interface Gathered {
  events: SessionEvents;
  source: ReplayResult['source'];
  atHand: AtHand;
}

/** Stands between a replay and its source. */
export type Tap = (source: EventSource, checkSignature: SignatureCheck) => EventSource;

/** `relay` is the address of the place, if it is a relay. */
export function placeOf(location: string, events: SessionEvents, relay?: string): ReplayResult['source'] {
  return {
    location,
    isTimingRelay: relay !== undefined && namesRelay(relay)(timingRelayOf(events.session)),
  };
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
  options: ReplayOptions,
  tap: Tap,
): Promise<Gathered> {
  const { file, allowPrivate, signal, timeoutMs } = options;
  const check = await loadSignatureCheck();
  if (file !== undefined) {
    const { session, source, module } = await openGameFile(file, reference?.id, signal);
    const events = await gatherSession(session, tap(source, check), check);
    const atHand = { event: await ruleSystemIn(source, events.session.rules, check), module: () => module };
    return {
      events,
      atHand,
      source: placeOf(file === '-' ? 'standard input' : file, events),
    };
  }
  if (!reference) throw new Failure('usage', "give a session's id, or a --file that holds one game");
  const { named, relays } = relaysToAsk(options.relays, reference.relays);
  if (relays.length === 0) throw new Failure('usage', 'name a relay (--relay) or a file of events (--file)');
  const relayOptions = { guard: { named, allowPrivate }, signal, timeoutMs };
  return withGameRelay(reference.id, relays, relayOptions, async (source, location) => {
    const events = await gatherSession(reference.id, tap(source, check), check);
    return {
      events,
      atHand: {},
      source: placeOf(location, events, location),
    };
  });
}

/** Adds what is known of the game's source, receipts and rules to what the module has said, or takes the verdict back. */
export function resultOf(
  replayed: Replay,
  { events, source }: Omit<Gathered, 'atHand'>,
  module: VerifiedModule,
  keys: TrustedKeys,
): ReplayResult {
  const vouching = vouchFor(events, replayed, keys);
  if (!allowsVerdict(vouching, replayed, keys)) throw new Failure('unavailable', vouching.text);
  const trust =
    `the events came from ${printable(source.location)}, not from the timing relay ` +
    `${printable(timingRelayOf(events.session))}, so their times and their completeness are taken on trust`;
  const isKnown = source.isTimingRelay || vouching.status === 'vouched';
  const notes = [...(isKnown ? [] : [trust]), ...module.notes, ...replayed.notes];
  const { digest, event } = module;
  return {
    ...replayed,
    notes,
    ruleSystem: { id: event.id, digest, publisher: event.pubkey },
    source,
    vouching,
  };
}

export function demandSeconds(at: number | undefined): void {
  if (at === undefined || isIntegerUpTo(at, MAX_KERNEL_TIME)) return;
  throw new Failure('usage', 'the time to judge at is in whole Unix seconds, not milliseconds');
}

/** `replay`, for a caller that keeps what was read. */
export async function replayWithModule(
  options: ReplayOptions,
  tap: Tap = (source) => source,
): Promise<{ result: ReplayResult; module: VerifiedModule }> {
  const { at } = options;
  demandSeconds(at);
  const reference = options.session === undefined ? undefined : parseEventReference(options.session);
  const keysFor = trustedKeys(options);
  const { events, source, atHand } = await gather(reference, options, tap);
  const keys = await keysFor(events, source.isTimingRelay ? source.location : undefined);
  const id = events.session.rules;
  const module = await verifiedModule({ id, relays: reference?.relays ?? [] }, options, atHand);
  const replayed = await withHost(processSandbox(options), module.bytes, (host) =>
    replaySession(host, events, at ?? unixSeconds()),
  ).catch((error: unknown) => Promise.reject(inLightOfReceipts(error, events, keys)));
  return { result: resultOf(replayed, { events, source }, module, keys), module };
}

/**
 * Recomputes a game's verdict from its events and its verified module. A false conclusion is a result.
 * It rejects with a `Failure`: `failed` if the session or its Rule System does not conform, `unavailable` if
 * events or the module are missing, the module gives no answer, a receipt that counts is broken, or none of the
 * `witnesses` vouches for the conclusion.
 */
export async function replay(options: ReplayOptions): Promise<ReplayResult> {
  try {
    return (await replayWithModule(options)).result;
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error;
  }
}
