// Replays one game, from a file or a relay.

import type { Readable } from 'node:stream';
import { attempt } from '../../client/network/attempt.js';
import type { RelayOptions } from '../../client/network/connect.js';
import { relaysToAsk } from '../../client/network/relay-list.js';
import { rememberMirrors, withKnownMirrors } from '../../client/rules/known-mirrors.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import type { Host } from '../../shared/module/host.js';
import { withHost } from '../../shared/module/worker.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { type EventReference, parseEventReference } from '../../shared/nostr/identifiers.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { isDoubt } from '../../shared/receipt/judgement.js';
import { type Replay, replaySession } from '../../shared/session/replay.js';
import type { GameSession } from '../../shared/session/session.js';
import type { EventSource } from '../../shared/session/source.js';
import { openGameFile } from './file.js';
import { ruleSystemIn, type VerifiedModule, verifiedModule } from './module.js';
import {
  demandSeconds,
  type Gathered,
  gatherAt,
  judged,
  MAX_READINGS,
  type ReplayResult,
  waitUntil,
} from './reading.js';
import { type GamePlace, loadSignatureCheck, relaysWithGame, withGameRelay } from './sources.js';
import { type TrustFor, type TrustOptions, trustFrom } from './trust.js';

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

/** For a caller that needs more of the source or the module, while they are open. */
export interface Taps {
  /** What was read so far is given up for the game as another relay has it. */
  onOtherRelay?(): void;
  /** Stands between the replay and its source. */
  onSource?(source: EventSource, checkSignature: SignatureCheck): EventSource;
  onGathered?(source: EventSource, session: GameSession, checkSignature: SignatureCheck): Promise<void>;
  onReplayed?(host: Host, replay: Replay): Promise<void>;
}

interface Replayed {
  result: ReplayResult;
  module: VerifiedModule;
}

function relayOptionsOf({ relays, allowPrivate, signal, timeoutMs }: ReplayRequest): RelayOptions {
  return { guard: { named: relaysToAsk(relays, []).named, allowPrivate }, signal, timeoutMs };
}

/** From the relay, or else from the file, which may have the game's Rule System too. */
async function gather(
  reference: EventReference | undefined,
  relay: string | undefined,
  options: ReplayRequest,
  trustFor: TrustFor,
  { onSource = (source) => source, onGathered }: Taps,
): Promise<Gathered & { ruleSystem?: NostrEvent }> {
  const { file } = options;
  const check = await loadSignatureCheck();
  const gatherFrom = async (place: GamePlace, id: string): Promise<Gathered> => {
    const gathered = await gatherAt({ ...place, source: onSource(place.source, check) }, id, check, trustFor);
    await onGathered?.(place.source, gathered.events.session, check);
    return gathered;
  };
  if (file !== undefined) {
    const { session, source, module } = await openGameFile(file, reference?.id, options);
    const location = file === '-' ? 'standard input' : file;
    const gathered = await gatherFrom({ location, source, module: () => module }, session);
    return { ...gathered, ruleSystem: await ruleSystemIn(source, gathered.events.session.rules, check) };
  }
  if (!reference || !relay)
    throw new Failure('usage', "give a session's id, or a --file that holds one game");
  return withGameRelay(relay, relayOptionsOf(options), (source) =>
    gatherFrom({ location: relay, relay, source }, reference.id),
  );
}

async function replayFrom(
  reference: EventReference | undefined,
  relay: string | undefined,
  options: ReplayRequest,
  trustFor: TrustFor,
  taps: Taps,
): Promise<Replayed> {
  const { at } = options;
  let module: VerifiedModule | undefined;
  for (let readings = 1; ; readings++) {
    const gathered = await gather(reference, relay, options, trustFor, taps);
    const { events, place, ruleSystem } = gathered;
    const rules = { id: events.session.rules, relays: reference?.relays ?? [] };
    module ??= await verifiedModule(rules, options, { event: ruleSystem, module: place.module });
    const replaying = withHost(processSandbox(options), module.bytes, async (host) => {
      const replayed = await replaySession(host, events, at ?? unixSeconds());
      await taps.onReplayed?.(host, replayed);
      return replayed;
    });
    const { result, againAtMs } = await judged(replaying, gathered, module);
    if (againAtMs === undefined || readings === MAX_READINGS) return { result, module };
    await waitUntil(againAtMs, options.signal);
  }
}

/** A mirror may be behind or false, so the next is tried until one can show that its record is complete. */
async function replayFromRelays(
  reference: EventReference,
  options: ReplayRequest,
  trustFor: TrustFor,
  taps: Taps,
): Promise<Replayed> {
  const { relays } = relaysToAsk(options.relays, reference.relays);
  if (relays.length === 0) throw new Failure('usage', 'name a relay (--relay) or a file of events (--file)');
  const read = (relay: string | undefined): Promise<Replayed> => {
    taps.onOtherRelay?.();
    return replayFrom(reference, relay, options, trustFor, taps);
  };
  const tried: [relay: string, outcome: Replayed | Failure][] = [];
  for await (const relay of relaysWithGame(reference.id, relays, relayOptionsOf(options))) {
    const outcome = await attempt(read(relay));
    if (!(outcome instanceof Failure) && outcome.result.outcome !== 'unverified') return outcome;
    tried.push([relay, outcome]);
  }
  const [relay, outcome] = tried.find(([, one]) => !(one instanceof Failure)) ?? tried[0] ?? [];
  if (outcome instanceof Failure) throw outcome;
  // The taps hold what was read last.
  return outcome && relay === tried.at(-1)?.[0] ? outcome : read(relay);
}

/** `replay`, for a caller that keeps what was read. */
export async function replayWithModule(options: ReplayRequest, taps: Taps = {}): Promise<Replayed> {
  demandSeconds(options.at);
  const given = options.session === undefined ? undefined : parseEventReference(options.session);
  const trustFor = trustFrom(options);
  if (!given || options.file !== undefined) return replayFrom(given, undefined, options, trustFor, taps);
  const reference = await withKnownMirrors(given, options);
  const replayed = await replayFromRelays(reference, options, trustFor, taps);
  await rememberMirrors(reference, options);
  return replayed;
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
