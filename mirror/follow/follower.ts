// Follows a source: subscribes, makes a pass, takes what comes live, and starts again at intervals and after any fault.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RelayClient } from '../../client/network/relay/client.js';
import { unixSeconds } from '../../shared/clock.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { GameCopier } from '../games/games.js';
import { Ledger, reasonOf, totalOf } from '../ledger.js';
import { ModuleFetcher } from '../modules/fetcher.js';
import { RuleCopier } from '../rules.js';
import type { MirrorSettings } from '../settings.js';
import { takeInTurns } from '../source/read.js';
import { connectTo, Source } from '../source/source.js';
import {
  alarmText,
  noteSilence,
  openAlarms,
  readSourceRecord,
  type Withholdable,
  withheldText,
} from '../watch/alarms.js';
import { Watch } from '../watch/watch.js';
import { Inbox } from './inbox.js';
import { takeLiveGames } from './live-games.js';
import { MAX_LOGGED_GAPS, ModuleRetries } from './module-retries.js';

export interface SourceStatus {
  source: string;
  /** `live` says that the follower keeps up; whether the copy is whole, `gaps` and `missingModules` say. */
  state: 'connecting' | 'catching-up' | 'live' | 'retrying';
  /** The time since all that the source had sent was last taken in; 0 while that is so. */
  lagSeconds: number;
  /** Events and modules, since the follower started. */
  copied: number;
  /** Modules that are named and not held: on their way, or to be tried again. */
  missingModules: number;
  /** Events and documents that were refused or not served, and reasons to doubt the last full comparison. */
  gaps: number;
  /** Why the last connection ended. Absent once the follower is live again. */
  error?: string;
}

export interface FollowTiming {
  /** The first wait before reconnecting, or before trying a module again. It doubles each time. */
  retryMs: number;
  maxReconnectMs: number;
  /** Between full comparisons, which find what a source stored without sending it. The longest module retry too. */
  compareMs: number;
}

const DEFAULT_TIMING: FollowTiming = { retryMs: 1000, maxReconnectMs: 60_000, compareMs: 10 * 60_000 };

export interface Following {
  status(): SourceStatus[];
  /** Resolves once nothing touches the stores any more. */
  stop(): Promise<void>;
}

export function startFollowing(
  settings: MirrorSettings,
  logger: Logger,
  timing?: Partial<FollowTiming>,
): Following {
  const ending = new AbortController();
  const { signal } = ending;
  // Every download under way listens.
  setMaxListeners(0, signal);
  const followers = settings.sources.map(
    (address) => new Follower(address, { ...settings, signal }, logger, { ...DEFAULT_TIMING, ...timing }),
  );
  const running = followers.map((follower) => follower.run());
  return {
    status: () => followers.map((follower) => follower.status()),
    async stop(): Promise<void> {
      ending.abort();
      await Promise.all(running);
    },
  };
}

class Follower {
  /** The name that logs and the status show. */
  private readonly source: string;
  private readonly log: Logger;
  private readonly modules: ModuleFetcher;
  private readonly retries: ModuleRetries;
  /** That of the last pass that ended, and of what has come live since. */
  private ledger = new Ledger();
  private logged = { gaps: 0, doubts: 0 };
  private loggedAlarms = new Set<string>();
  private loggedClaims: string[] = [];
  private copiedBefore = 0;
  private state: SourceStatus['state'] = 'connecting';
  private behindSinceMs: number | undefined = performance.now();
  private error: string | undefined;

  constructor(
    private readonly address: string,
    private readonly settings: MirrorSettings & { signal: AbortSignal },
    logger: Logger,
    private readonly timing: FollowTiming,
  ) {
    this.source = parseServerUrl(address).relay;
    this.log = (level, message, fields) => logger(level, message, { source: this.source, ...fields });
    this.modules = new ModuleFetcher(settings);
    this.retries = new ModuleRetries(this.modules, timing, this.log, settings.signal);
  }

  status(): SourceStatus {
    const { source, state, behindSinceMs, modules, error } = this;
    const report = this.ledger.report();
    return {
      source,
      state,
      lagSeconds: behindSinceMs === undefined ? 0 : Math.ceil((performance.now() - behindSinceMs) / 1000),
      copied: this.copiedBefore + this.retries.copied + totalOf(report, 'copied'),
      missingModules: modules.size,
      gaps:
        totalOf(report, 'refused', 'missing', 'absent') +
        report.unproven.length +
        modules.lackedDocuments.size,
      error,
    };
  }

  /** Resolves once the signal has aborted and nothing touches the store any more. It never rejects. */
  async run(): Promise<void> {
    const { signal } = this.settings;
    const { retryMs, maxReconnectMs } = this.timing;
    const { log, clock } = this.settings.store;
    for (let waitMs = retryMs; !signal.aborted; waitMs = Math.min(2 * waitMs, maxReconnectMs)) {
      const startedAtMs = performance.now();
      let relay: RelayClient | undefined;
      try {
        relay = await connectTo(this.address, this.settings);
        // Subscribed before the first pass, so that nothing falls between the two.
        const inbox = new Inbox(relay, this.settings, () => this.fallBehind());
        while (!signal.aborted) await this.passAndKeepUp(relay, inbox);
      } catch (error) {
        this.error = error instanceof Failure ? reasonOf(error, this.source) : messageOf(error);
      } finally {
        relay?.close();
      }
      if (signal.aborted) break;
      // A source that drops us right after each catch-up must not be asked at full speed for ever.
      if (performance.now() - startedAtMs > maxReconnectMs) waitMs = retryMs;
      this.state = 'retrying';
      this.fallBehind();
      this.retries.wake();
      this.log('warn', 'mirror interrupted', { cause: this.error, retrySeconds: waitMs / 1000 });
      // The fault may be the store's own.
      await noteSilence(log, this.source, unixSeconds(clock))
        .then(() => this.logAlarms())
        .catch(() => {});
      await sleep(waitMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {});
    }
    await this.retries.stop();
  }

  private fallBehind(): void {
    this.behindSinceMs ??= performance.now();
  }

  /** Ends when the next pass is due. */
  private async passAndKeepUp(relay: RelayClient, inbox: Inbox): Promise<void> {
    const { settings } = this;
    const watch = await Watch.open(settings.store, this.source);
    this.modules.watches.set(this.source, watch);
    const source = new Source(relay, settings, new Ledger(), watch);
    const rules = new RuleCopier(source, this.modules);
    const games = new GameCopier(source);
    inbox.hasOverflowed = false;
    await this.pass(rules, games);
    const dueAtMs = performance.now() + this.timing.compareMs;
    while (!inbox.hasOverflowed && performance.now() < dueAtMs && !settings.signal.aborted) {
      const events = inbox.take();
      if (events.length === 0 && performance.now() < games.dueAtMs) {
        this.behindSinceMs = undefined;
        await inbox.wait(Math.min(dueAtMs, games.dueAtMs) - performance.now());
        continue;
      }
      if (games.dueAtMs <= performance.now()) await games.lookAgain();
      await takeInTurns(events, async (portion) => {
        const added = await rules.takeLive(portion);
        if (!settings.selection.sessions) return;
        await games.addRules(added);
        await takeLiveGames(games, portion);
      });
      await games.finish();
      this.retries.wake();
      this.logNewGaps();
      if (watch.hasFindings) await this.logAlarms();
      watch.hasFindings = false;
    }
  }

  private async pass(rules: RuleCopier, games: GameCopier): Promise<void> {
    const { ledger, watch, store } = games.source;
    const wasLive = this.state === 'live';
    if (!wasLive) this.state = 'catching-up';
    try {
      await rules.copyAll();
      this.retries.wake();
      if (this.settings.selection.sessions) await games.copyAll();
    } catch (error) {
      this.copiedBefore += totalOf(ledger, 'copied');
      throw error;
    } finally {
      await watch.save();
    }
    await noteSilence(store.log, this.source, undefined);
    await this.logAlarms();
    this.copiedBefore += totalOf(this.ledger, 'copied');
    this.ledger = ledger;
    this.state = 'live';
    this.error = undefined;
    this.logged = { gaps: 0, doubts: 0 };
    this.logNewGaps();
    const copied = totalOf(ledger, 'copied');
    if (!wasLive || copied > 0) this.log('info', 'mirror is following', { copied, gaps: this.status().gaps });
  }

  /** Each once, so those that stand from before the start are named again. */
  private async logAlarms(): Promise<void> {
    const record = await readSourceRecord(this.settings.store.log, this.source);
    const alarms = openAlarms(record).map(alarmText);
    const fresh = alarms.filter((alarm) => !this.loggedAlarms.has(alarm));
    for (const alarm of fresh.slice(0, MAX_LOGGED_GAPS))
      this.log('error', 'mirror alarm', { alarm, inAll: alarms.length });
    if (alarms.length === 0 && this.loggedAlarms.size > 0) this.log('info', 'mirror has no alarm any more');
    this.loggedAlarms = new Set(alarms);
    const claims = Object.entries(record?.withheld ?? {}).flatMap(([what, ids]) =>
      ids.length > 0 ? withheldText(what as Withholdable, ids) : [],
    );
    for (const claim of claims)
      if (!this.loggedClaims.includes(claim)) this.log('warn', 'mirror source withholds', { claim });
    this.loggedClaims = claims;
  }

  private logNewGaps(): void {
    const { gaps, unproven } = this.ledger.report();
    for (const gap of gaps.slice(this.logged.gaps, MAX_LOGGED_GAPS))
      this.log('warn', 'mirror has a gap', { ...gap });
    for (const doubt of unproven.slice(this.logged.doubts, MAX_LOGGED_GAPS))
      this.log('warn', 'mirror may have a gap', { ...doubt });
    this.logged = { gaps: gaps.length, doubts: unproven.length };
  }
}
