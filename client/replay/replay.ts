import { unixSeconds } from '../../shared/clock.js';
import { Failure } from '../../shared/failure.js';
import { withHost } from '../../shared/module/worker.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseEventReference } from '../../shared/nostr/identifiers.js';
import { printable } from '../../shared/printable.js';
import type { SessionEvents } from '../../shared/session/events.js';
import { type Replay, replaySession } from '../../shared/session/replay.js';
import { processSandbox } from '../modules/sandbox.js';
import { relaysToAsk } from '../network/relay-list.js';
import type { VerifyOptions } from '../verify/verify.js';
import { gatherFromFile } from './file.js';
import { verifiedModule } from './module.js';
import { gatherFromRelays, isSameRelay } from './sources.js';

export interface ReplayOptions extends Omit<VerifyOptions, 'id'> {
  /** The id of the Game Session: hex, `note` or `nevent`, whose relay hints are used too. */
  session: string;
  /** JSON lines that hold the game's events; `-` is standard input. Relays then serve only the Rule System. */
  file?: string;
}

export interface ReplayResult extends Replay {
  ruleSystem: { id: string; digest: string; publisher: string };
  /** Where the events were read. Unless that is the timing relay, their times are taken on trust. */
  source: { location: string; isTimingRelay: boolean };
}

interface Gathered {
  events: SessionEvents;
  source: ReplayResult['source'];
  ruleSystem?: NostrEvent;
}

function timingRelayOf({ session }: SessionEvents): string {
  return 'relay' in session.timing ? session.timing.relay : '';
}

async function gather(id: string, hints: string[], options: ReplayOptions): Promise<Gathered> {
  const { file, allowPrivate, signal, timeoutMs } = options;
  if (file !== undefined) {
    const location = file === '-' ? 'standard input' : file;
    return { ...(await gatherFromFile(id, file, signal)), source: { location, isTimingRelay: false } };
  }
  const { named, relays } = relaysToAsk(options.relays, hints);
  if (relays.length === 0) throw new Failure('usage', 'name a relay (--relay) or a file of events (--file)');
  const { events, relay } = await gatherFromRelays(id, relays, {
    guard: { named, allowPrivate },
    signal,
    timeoutMs,
  });
  return { events, source: { location: relay, isTimingRelay: isSameRelay(relay, timingRelayOf(events)) } };
}

async function run(options: ReplayOptions): Promise<ReplayResult> {
  const { id: session, relays: hints } = parseEventReference(options.session);
  const { events, source, ruleSystem } = await gather(session, hints, options);
  const id = events.session.rules;
  const module = await verifiedModule({ id, relays: hints }, options, ruleSystem);
  const { bytes, digest, publisher } = module;
  const replayed = await withHost(processSandbox(options), bytes, (host) =>
    replaySession(host, events, unixSeconds()),
  );
  const trust =
    `the events came from ${printable(source.location)}, not from the timing relay ` +
    `${printable(timingRelayOf(events))}, so their times and their completeness are taken on trust`;
  const notes = [...(source.isTimingRelay ? [] : [trust]), ...module.notes, ...replayed.notes];
  return { ...replayed, notes, ruleSystem: { id, digest, publisher }, source };
}

/**
 * Recomputes a game's verdict from its events and its verified module. A false conclusion is a result.
 * It rejects with a `Failure`: `failed` if the session or its Rule System does not conform, `unavailable` if
 * events or the module are missing, or the module gives no answer.
 */
export async function replay(options: ReplayOptions): Promise<ReplayResult> {
  try {
    return await run(options);
  } catch (error) {
    options.signal?.throwIfAborted();
    throw error;
  }
}
