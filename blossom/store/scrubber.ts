// Looks for damaged blobs while a server runs.

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import type { BlobRecord } from './blob-index.js';
import type { BlobHealth, BlobStore } from './blob-store.js';

export interface ScrubberOptions {
  logger: Logger;
  bytesPerSecond?: number;
  /** The wait before the first pass. */
  delayMs?: number;
  /** The wait between passes. */
  restMs?: number;
  /** Further work for each pass. */
  beforePass?(signal: AbortSignal): Promise<void>;
  /** Hears of a blob that is damaged or absent. */
  onHarmed?(sha256: string): void;
}

export interface ScrubCounts {
  /** Since the start. */
  passes: number;
  blobs: number;
  bytes: number;
  /** Blobs that were in this state when last looked at. */
  damaged: number;
  absent: number;
  unreadable: number;
}

export interface Scrubber {
  counts(): ScrubCounts;
  stop(): Promise<void>;
}

type Finding = Exclude<BlobHealth, 'whole'> | 'unreadable';

/** What opening a blob is taken to cost, so that many small ones are paced too. */
const OPEN_COST_BYTES = 64 * 1024;
const MAX_FINDINGS = 100_000;

/** All records from a random point round to it, so that frequent restarts leave no blob unvisited. */
async function* everyRecord(store: BlobStore): AsyncGenerator<BlobRecord> {
  const start = randomBytes(32).toString('hex');
  yield* store.records(start);
  for await (const record of store.records()) {
    if (record.sha256 > start) return;
    yield record;
  }
}

/** Re-hashes every blob, over and over, at a bounded rate. It reports damage and changes no blob. */
export function startScrubber(store: BlobStore, options: ScrubberOptions): Scrubber {
  const {
    logger,
    bytesPerSecond = 4 * 1024 * 1024,
    delayMs = 60_000,
    restMs = 24 * 60 * 60 * 1000,
  } = options;
  const stopping = new AbortController();
  const { signal } = stopping;
  const done = { passes: 0, blobs: 0, bytes: 0 };
  const findings = new Map<string, Finding>();
  const wait = (ms: number): Promise<void> => sleep(ms, undefined, { signal, ref: false });
  const pace = (bytes: number): Promise<void> => wait((bytes / bytesPerSecond) * 1000);

  async function scrub({ sha256, size }: BlobRecord): Promise<void> {
    await pace(OPEN_COST_BYTES);
    let fault: string | undefined;
    const state = await store.audit(sha256, pace).catch((error: unknown) => {
      signal.throwIfAborted();
      fault = messageOf(error);
      return 'unreadable' as const;
    });
    done.blobs++;
    done.bytes += size;
    findings.delete(sha256);
    if (state === 'whole') return;
    if (state !== 'unreadable') options.onHarmed?.(sha256);
    if (findings.size < MAX_FINDINGS) findings.set(sha256, state);
    logger('error', 'blob is not whole; upload it again or run check --repair', {
      sha256,
      state,
      error: fault,
    });
  }

  async function run(): Promise<void> {
    for (let waitMs = delayMs; !signal.aborted; ) {
      try {
        await wait(waitMs);
        await store.sweepStaging();
        await options.beforePass?.(signal);
        for await (const record of everyRecord(store)) await scrub(record);
        done.passes++;
        waitMs = restMs;
      } catch (error) {
        if (!signal.aborted) logger('warn', 'scrubbing was interrupted', { error: messageOf(error) });
        waitMs = Math.min(restMs, 60_000);
      }
    }
  }

  const running = run();
  return {
    counts: () => {
      const counts = { ...done, damaged: 0, absent: 0, unreadable: 0 };
      for (const finding of findings.values()) counts[finding]++;
      return counts;
    },
    stop: () => {
      stopping.abort();
      return running;
    },
  };
}
