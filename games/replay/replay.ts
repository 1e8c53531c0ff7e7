// Replays one game, from a file or a relay.

import type { Readable } from 'node:stream';
import { relaysToAsk } from '../../client/network/relay-list.js';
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
import { type GamePlace, loadSignatureCheck, withGameRelay } from './sources.js';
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
  /** Stands between the replay and its source. */
  onSource?(source: EventSource, checkSignature: SignatureCheck): EventSource;
  onGathered?(source: EventSource, session: GameSession, checkSignature: SignatureCheck): Promise<void>;
  onReplayed?(host: Host, replay: Replay): Promise<void>;
}

/** A file may have the game's Rule System too. */
async function gather(
  reference: EventReference | undefined,
  options: ReplayRequest,
  trustFor: TrustFor,
  { onSource = (source) => source, onGathered }: Taps,
): Promise<Gathered & { ruleSystem?: NostrEvent }> {
  const { file, allowPrivate, signal, timeoutMs } = options;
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
  if (!reference) throw new Failure('usage', "give a session's id, or a --file that holds one game");
  const { named, relays } = relaysToAsk(options.relays, reference.relays);
  if (relays.length === 0) throw new Failure('usage', 'name a relay (--relay) or a file of events (--file)');
  const relayOptions = { guard: { named, allowPrivate }, signal, timeoutMs };
  return withGameRelay(reference.id, relays, relayOptions, (source, relay) =>
    gatherFrom({ location: relay, relay, source }, reference.id),
  );
}

/** `replay`, for a caller that keeps what was read. */
export async function replayWithModule(
  options: ReplayRequest,
  taps: Taps = {},
): Promise<{ result: ReplayResult; module: VerifiedModule }> {
  const { at } = options;
  demandSeconds(at);
  const reference = options.session === undefined ? undefined : parseEventReference(options.session);
  const trustFor = trustFrom(options);
  let module: VerifiedModule | undefined;
  for (let readings = 1; ; readings++) {
    const gathered = await gather(reference, options, trustFor, taps);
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
