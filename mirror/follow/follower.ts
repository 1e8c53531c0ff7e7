// Follows one source: a live subscription, full comparisons at intervals, and reconnection.

import type { RelayClient } from '../../client/network/relay-client.js';
import { Failure, messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { Alarm } from '../alarm.js';
import { companionKinds } from '../games/companions.js';
import { type Counts, Ledger, totalOf } from '../ledger.js';
import { reasonOf } from '../pass.js';
import { ModuleFetcher } from '../modules/fetcher.js';
import { MAX_LOGGED_GAPS, ModuleRetries } from './module-retries.js';
import { connectTo, type MirrorSettings } from '../settings.js';
import { liveFilters, SourceCopier } from '../rules.js';
import { takeInTurns } from '../source/read.js';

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
/** Live events beyond this are dropped, and a full comparison finds them again. */
const MAX_WAITING_BYTES = 16 * 1024 * 1024;
const MAX_LIVE_BATCH = 500;

/** What one subscription has brought and the follower has not taken yet. */
interface Inbox {
  events: NostrEvent[];
  bytes: number;
  hasOverflowed: boolean;
  failure?: Failure;
}

/** Keeps the target up to date with one source, through any fault, until the signal aborts. */
export class Follower {
  /** Resolves once the signal has aborted and nothing touches the target any more. It never rejects. */
  readonly stopped: Promise<unknown>;
  private readonly timing: FollowTiming;
  private readonly modules: ModuleFetcher;
  private readonly alarm: Alarm;
  private readonly retries: ModuleRetries;
  private logged = { gaps: 0, doubts: 0 };
  private ledger = new Ledger();
  /** The name that logs and the status show. */
  private readonly source: string;
  private state: SourceStatus['state'] = 'connecting';
  private behindSinceMs: number | undefined = performance.now();
  private copiedBefore = 0;
  private error: string | undefined;

  constructor(
    private readonly address: string,
    private readonly settings: MirrorSettings & { signal: AbortSignal },
    private readonly logger: Logger,
    timing: Partial<FollowTiming> = {},
  ) {
    this.timing = { ...DEFAULT_TIMING, ...timing };
    this.modules = new ModuleFetcher(settings);
    this.alarm = new Alarm(settings.signal);
    const source = parseServerUrl(address).relay;
    this.source = source;
    const sourceLogger: Logger = (level, message, fields) => logger(level, message, { source, ...fields });
    this.retries = new ModuleRetries(this.modules, this.timing, sourceLogger, settings.signal);
    this.stopped = Promise.all([this.followEvents(), this.retries.stopped]);
  }

  status(): SourceStatus {
    const report = this.ledger.report();
    const total = (column: keyof Counts): number => totalOf(report, column);
    return {
      source: this.source,
      state: this.state,
      lagSeconds:
        this.behindSinceMs === undefined ? 0 : Math.ceil((performance.now() - this.behindSinceMs) / 1000),
      copied: this.copiedBefore + this.retries.copied + total('copied'),
      missingModules: this.modules.size,
      gaps:
        total('refused') +
        total('missing') +
        total('absent') +
        report.unproven.length +
        this.modules.lackedDocuments.size,
      error: this.error,
    };
  }

  private async followEvents(): Promise<void> {
    const { source, settings } = this;
    const { retryMs, maxReconnectMs } = this.timing;
    for (let waitMs = retryMs; !settings.signal.aborted; waitMs = Math.min(2 * waitMs, maxReconnectMs)) {
      const startedAtMs = performance.now();
      let relay: RelayClient | undefined;
      try {
        relay = await connectTo(this.address, settings);
        await this.follow(relay);
      } catch (error) {
        this.error = error instanceof Failure ? reasonOf(error, source) : messageOf(error);
      } finally {
        relay?.close();
      }
      if (settings.signal.aborted) return;
      // A source that drops us right after each catch-up must not be asked at full speed for ever.
      if (performance.now() - startedAtMs > maxReconnectMs) waitMs = retryMs;
      this.state = 'retrying';
      this.behindSinceMs ??= performance.now();
      this.retries.wake();
      this.logger('warn', 'mirror interrupted', { source, cause: this.error, retrySeconds: waitMs / 1000 });
      await this.alarm.sleep(waitMs * (0.5 + Math.random() / 2));
    }
  }

  /** Subscribes before it compares, so that nothing falls between the two. */
  private async follow(relay: RelayClient): Promise<void> {
    const inbox = this.subscribe(relay);
    while (!this.settings.signal.aborted) {
      inbox.hasOverflowed = false;
      const copier = await this.compare(relay);
      const dueAtMs = performance.now() + this.timing.compareMs;
      while (!inbox.hasOverflowed && performance.now() < dueAtMs && !this.settings.signal.aborted) {
        if (inbox.failure) throw inbox.failure;
        const events = inbox.events.splice(0, MAX_LIVE_BATCH);
        for (const event of events) inbox.bytes -= JSON.stringify(event).length;
        const { companions } = copier;
        if (companions && companions.dueAtMs <= performance.now()) await companions.lookAgain();
        if (events.length > 0) await this.takeLive(copier, events);
        else if (inbox.events.length === 0) {
          this.behindSinceMs = undefined;
          await this.alarm.wait(Math.min(dueAtMs, companions?.dueAtMs ?? Infinity) - performance.now());
        }
      }
    }
  }

  private subscribe(relay: RelayClient): Inbox {
    const inbox: Inbox = { events: [], bytes: 0, hasOverflowed: false };
    const onEvent = (event: NostrEvent): void => {
      if (inbox.bytes > MAX_WAITING_BYTES)
        Object.assign(inbox, { events: [], bytes: 0, hasOverflowed: true });
      inbox.events.push(event);
      inbox.bytes += JSON.stringify(event).length;
      this.behindSinceMs ??= performance.now();
      this.alarm.ring();
    };
    const { selection, target } = this.settings;
    relay.subscribe(liveFilters(selection), {
      onEvent,
      onError: (failure) => {
        inbox.failure = failure;
        this.alarm.ring();
      },
    });
    // Apart, since a relay for games alone may refuse these kinds. The next full comparison finds what is missed.
    if (selection.sessions)
      relay.subscribe([{ kinds: companionKinds(target.sessionKinds), limit: 0 }], {
        onEvent,
        onError: () => {},
      });
    return inbox;
  }

  private async compare(relay: RelayClient): Promise<SourceCopier> {
    const { source } = this;
    const wasLive = this.state === 'live';
    if (!wasLive) this.state = 'catching-up';
    const ledger = new Ledger();
    const copier = new SourceCopier(relay, this.settings, ledger, this.modules);
    try {
      await copier.copyRuleSystems();
      this.retries.wake();
      await copier.copySessions();
    } catch (error) {
      this.copiedBefore += totalOf(ledger, 'copied');
      throw error;
    }
    this.copiedBefore += totalOf(this.ledger, 'copied');
    this.ledger = ledger;
    this.state = 'live';
    this.error = undefined;
    this.logged = { gaps: 0, doubts: 0 };
    this.logNewGaps();
    const { gaps } = this.status();
    const copied = totalOf(ledger, 'copied');
    if (!wasLive || copied > 0) this.logger('info', 'mirror is following', { source, copied, gaps });
    return copier;
  }

  private async takeLive(copier: SourceCopier, events: NostrEvent[]): Promise<void> {
    await takeInTurns(events, (portion) => copier.takeLive(portion));
    this.retries.wake();
    this.logNewGaps();
  }

  private logNewGaps(): void {
    const { source } = this;
    const { gaps, unproven } = this.ledger.report();
    for (const gap of gaps.slice(this.logged.gaps, MAX_LOGGED_GAPS)) {
      this.logger('warn', 'mirror has a gap', { source, ...gap });
    }
    for (const doubt of unproven.slice(this.logged.doubts, MAX_LOGGED_GAPS)) {
      this.logger('warn', 'mirror may have a gap', { ...doubt });
    }
    this.logged = { gaps: gaps.length, doubts: unproven.length };
  }
}
