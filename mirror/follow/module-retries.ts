// Decides when a follower tries again for the modules that it lacks.

import { messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { Ledger, totalOf } from '../ledger.js';
import type { ModuleFetcher } from '../modules/fetcher.js';

/** Rounds of downloads at once, so that a slow server does not hold up a module that is published later. */
const MAX_ROUNDS = 4;
export const MAX_LOGGED_GAPS = 20;

/** Fetches each wanted module at once, and again after ever longer waits until it is held. */
export class ModuleRetries {
  copied: number = 0;
  /** By digest. `atMs` is when the next try is due: never, while one is under way. */
  private readonly tries = new Map<string, { atMs: number; waitMs: number }>();
  private readonly rounds = new Set<Promise<void>>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly modules: ModuleFetcher,
    private readonly timing: { retryMs: number; compareMs: number },
    private readonly logger: Logger,
    private readonly signal: AbortSignal,
  ) {}

  /** Call when more may be wanted. */
  wake(): void {
    clearTimeout(this.timer);
    if (this.signal.aborted || this.rounds.size >= MAX_ROUNDS) return;
    const now = performance.now();
    const dueAt = (digest: string): number => this.tries.get(digest)?.atMs ?? now;
    const digests = this.modules.digests();
    const due = digests.filter((digest) => dueAt(digest) <= now);
    if (due.length > 0) {
      const round: Promise<void> = this.fetch(due).then(() => {
        this.rounds.delete(round);
        this.wake();
      });
      this.rounds.add(round);
    }
    const next = digests.reduce((first, digest) => Math.min(first, dueAt(digest)), Infinity);
    if (next < Infinity) this.timer = setTimeout(() => this.wake(), Math.max(next - now, 1));
  }

  /** Call once the signal has aborted. */
  async stop(): Promise<void> {
    clearTimeout(this.timer);
    await Promise.all(this.rounds);
  }

  private async fetch(digests: readonly string[]): Promise<void> {
    const { retryMs, compareMs } = this.timing;
    const retried = new Set<string | undefined>(digests.filter((digest) => this.tries.has(digest)));
    const waits = digests.map((digest) => {
      const last = this.tries.get(digest);
      return { digest, waitMs: last ? Math.min(2 * last.waitMs, compareMs) : retryMs };
    });
    for (const { digest, waitMs } of waits) this.tries.set(digest, { atMs: Infinity, waitMs });

    const ledger = new Ledger();
    await this.modules.fetch(ledger, digests).catch((error: unknown) => {
      if (!this.signal.aborted)
        this.logger('error', 'mirror cannot keep modules', { cause: messageOf(error) });
    });
    const missing = new Set(this.modules.digests());
    for (const { digest, waitMs } of waits) {
      if (missing.has(digest)) this.tries.set(digest, { atMs: performance.now() + waitMs, waitMs });
      else this.tries.delete(digest);
    }
    const copied = totalOf(ledger, 'copied');
    this.copied += copied;
    if (copied > 0) this.logger('info', 'mirror copied modules', { copied, missing: missing.size });
    const newGaps = ledger.report().gaps.filter(({ id }) => !retried.has(id));
    for (const gap of newGaps.slice(0, MAX_LOGGED_GAPS)) this.logger('warn', 'mirror has a gap', { ...gap });
  }
}
