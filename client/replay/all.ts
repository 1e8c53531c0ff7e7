// Replays every game of a relay or a store, several at once, in memory that does not grow with their number.

import { availableParallelism } from 'node:os';
import { LRUCache } from 'lru-cache';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { inLightOfReceipts } from '../../shared/receipt/vouching.js';
import { gatherSession } from '../../shared/session/events.js';
import { replaySession } from '../../shared/session/replay.js';
import type { EventSource } from '../../shared/session/source.js';
import { marked } from '../../shared/session/tags.js';
import { Runners } from '../modules/runners.js';
import { processSandbox } from '../modules/sandbox.js';
import { checkingAhead, readingAhead } from './ahead.js';
import { CutOff, type Games } from './games.js';
import { trustedKeys } from './keys.js';
import { type VerifiedModule, verifiedModule } from './module.js';
import {
  demandSeconds,
  placeOf,
  type ReplayOptions,
  type ReplayResult,
  resultOf,
  ruleSystemIn,
} from './replay.js';

/** `non-conforming` is no game at all, and anyone can publish one. */
export type GameReport =
  | { id: string; status: 'confirmed' | 'disputed' | 'unfinished'; replay: ReplayResult }
  | { id: string; status: 'uncheckable' | 'non-conforming'; reason: string };

export interface ReplayAllOptions extends Omit<ReplayOptions, 'session' | 'file' | 'signal'> {
  /** Is given many events at once, so that it can use other threads. */
  checkSignature: SignatureCheck;
  /** In the order in which the games end. It is waited for, and what it throws ends the run. */
  onGame(report: GameReport): Promise<void>;
}

/** Each has one query open, and relays commonly allow a socket 20. */
const GAMES_AT_ONCE = 16;
const MAX_KEPT_MODULES = 8;

/** Games under the same rules follow each other, so that a module is seldom loaded twice. */
function idsByRules(sessions: readonly NostrEvent[]): Set<string> {
  const keyed = sessions.map((session) => ({
    id: session.id,
    rules: marked(session, 'e', 'rules')[0] ?? '',
  }));
  return new Set(keyed.sort((a, b) => a.rules.localeCompare(b.rules)).map(({ id }) => id));
}

function reportOf(id: string, error: unknown): GameReport {
  const isProof = error instanceof Failure && error.kind === 'failed';
  return { id, status: isProof ? 'non-conforming' : 'uncheckable', reason: messageOf(error) };
}

/** No game's failure ends the run. It throws a `Failure` if the list of games may be incomplete. */
export async function replayAll(games: Games, options: ReplayAllOptions): Promise<void> {
  demandSeconds(options.at);
  const [source, check] = checkingAhead(games.source, options.checkSignature);
  const keysFor = trustedKeys(options);
  const runners = new Runners(processSandbox(options), Math.min(availableParallelism(), GAMES_AT_ONCE));
  const modules = new LRUCache<string, Promise<VerifiedModule>>({
    max: MAX_KEPT_MODULES,
    memoMethod: async (id) => {
      const event = await ruleSystemIn(source, id, check).catch(() => undefined);
      return verifiedModule({ id, relays: [] }, options, { event, module: games.module });
    },
  });
  const replayOne = async (id: string, from: EventSource): Promise<GameReport> => {
    const events = await gatherSession(id, from, check);
    const keys = await keysFor(events, games.relay);
    const module = await modules.memo(events.session.rules);
    const replayed = await runners
      .run(module, (host) => replaySession(host, events, options.at ?? unixSeconds()))
      .catch((error: unknown) => Promise.reject(inLightOfReceipts(error, events, keys)));
    const replay = resultOf(
      replayed,
      { events, source: placeOf(games.location, events, games.relay) },
      module,
      keys,
    );
    return { id, status: replay.outcome === 'unconcluded' ? 'unfinished' : replay.outcome, replay };
  };

  const replayPage = async (sessions: NostrEvent[]): Promise<void> => {
    const from = await readingAhead(sessions, source, check);
    const cutOff: string[] = [];
    await forEachAtOnce(idsByRules(sessions), GAMES_AT_ONCE, async (id) => {
      const report = await replayOne(id, from).catch((error: unknown) =>
        error instanceof CutOff ? undefined : reportOf(id, error),
      );
      if (report) await options.onGame(report);
      else cutOff.push(id);
    });
    // Another game may have ended the connection that these shared, so each gets one more try, alone.
    for (const id of cutOff)
      await options.onGame(await replayOne(id, from).catch((error: unknown) => reportOf(id, error)));
  };
  try {
    await games.pages(replayPage);
  } finally {
    await runners.close();
  }
}
