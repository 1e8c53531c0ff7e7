// Replays every game of a relay or a store, several at once, in memory that does not grow with their number.

import { availableParallelism } from 'node:os';
import { LRUCache } from 'lru-cache';
import { Runners } from '../../client/rules/run/runners.js';
import { processSandbox } from '../../client/rules/run/sandbox.js';
import { forEachAtOnce } from '../../shared/at-once.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { SignatureCheck } from '../../shared/nostr/signature.js';
import { type Outcome, Unverified } from '../../shared/receipt/judgement.js';
import { replaySession } from '../../shared/session/replay.js';
import type { EventSource } from '../../shared/session/source.js';
import { marked } from '../../shared/session/tags.js';
import { withheldGameIn } from '../../shared/session/withheld.js';
import { checkingAhead, readingAhead } from './ahead.js';
import { CutOff, type Games } from './games.js';
import { ruleSystemIn, type VerifiedModule, verifiedModule } from './module.js';
import { demandSeconds, gatherAt, judged, MAX_READINGS, type ReplayResult, waitUntil } from './reading.js';
import type { ReplayOptions } from './replay.js';
import { trustFrom } from './trust.js';

/** `non-conforming` is no game at all, and anyone can publish one. */
export type GameReport =
  | { id: string; status: Exclude<Outcome, 'unconcluded'> | 'unfinished'; replay: ReplayResult }
  | { id: string; status: 'unverified' | 'uncheckable' | 'non-conforming' | 'withheld'; reason: string };

export interface ReplayAllOptions extends Omit<ReplayOptions, 'session' | 'file' | 'signal'> {
  /** Is given many events at once, so that it can use other threads. */
  checkSignature: SignatureCheck;
  /** In the order in which the games end. It is waited for, and what it throws ends the run. */
  onGame(report: GameReport): Promise<void>;
}

type Attempt = { report: GameReport; againAtMs?: number };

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

function withheldReport(id: string): GameReport {
  return { id, status: 'withheld', reason: 'the operator withholds it' };
}

function reportOf(id: string, error: unknown): GameReport {
  if (withheldGameIn(messageOf(error)) === id) return withheldReport(id);
  const isProof = error instanceof Failure && error.kind === 'failed';
  if (error instanceof Unverified) return { id, status: 'unverified', reason: error.reason };
  return { id, status: isProof ? 'non-conforming' : 'uncheckable', reason: messageOf(error) };
}

/** No game's failure ends the run. It throws a `Failure` if the list of games may be incomplete. */
export async function replayAll(games: Games, options: ReplayAllOptions): Promise<void> {
  demandSeconds(options.at);
  const [source, check] = checkingAhead(games.source, options.checkSignature);
  const trustFor = trustFrom(options);
  const runners = new Runners(processSandbox(options), Math.min(availableParallelism(), GAMES_AT_ONCE));
  const modules = new LRUCache<string, Promise<VerifiedModule>>({
    max: MAX_KEPT_MODULES,
    memoMethod: async (id) => {
      const event = await ruleSystemIn(source, id, check).catch(() => undefined);
      return verifiedModule({ id, relays: [] }, options, { event, module: games.module });
    },
  });
  const replayOne = async (id: string, from: EventSource, beganMs: number): Promise<Attempt> => {
    const gathered = await gatherAt({ ...games, source: from }, id, check, trustFor, beganMs);
    const { events } = gathered;
    const module = await modules.memo(events.session.rules);
    const replaying = runners.run(module, (host) => replaySession(host, events, options.at ?? unixSeconds()));
    const { result: replay, againAtMs } = await judged(replaying, gathered, module);
    const status = replay.outcome === 'unconcluded' ? 'unfinished' : replay.outcome;
    return { report: { id, status, replay }, againAtMs };
  };

  /** Games whose receipt is about to come, and those whose connection another game may have ended, are read again. */
  const replayPage = async (sessions: NostrEvent[]): Promise<void> => {
    let beganMs = Date.now();
    let from = await readingAhead(sessions, source, check);
    let ids = [...idsByRules(sessions)];
    for (let readings = 1; ids.length > 0; readings++) {
      const again: string[] = [];
      let latestMs = 0;
      await forEachAtOnce(ids, readings === 1 ? GAMES_AT_ONCE : 1, async (id) => {
        const { report, againAtMs } = await replayOne(id, from, beganMs).catch((error) => ({
          report: reportOf(id, error),
          againAtMs: readings === 1 && error instanceof CutOff ? 0 : undefined,
        }));
        if (againAtMs === undefined || readings === MAX_READINGS) return options.onGame(report);
        again.push(id);
        latestMs = Math.max(latestMs, againAtMs);
      });
      await waitUntil(latestMs);
      [ids, from, beganMs] = [again, source, Date.now()];
    }
  };
  try {
    for (const id of (await games.withheld?.()) ?? []) await options.onGame(withheldReport(id));
    await games.pages(replayPage);
  } finally {
    await runners.close();
  }
}
