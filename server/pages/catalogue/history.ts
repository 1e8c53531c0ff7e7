// Samples the server's counts over the last hour, for the plots of the status page.

import type { SourceStatus } from '../../../mirror/follow/follower.js';
import { bytesWithNotes } from '../../../relay/store/room.js';
import type { Figures } from '../../operator/figures.js';
import type { BackendParts } from '../../parts.js';

const SAMPLE_SECONDS = 10;
/** An hour. */
export const MAX_SAMPLES = 360;

export interface Storage {
  events: number;
  eventBytes: number;
  blobs: number;
  blobBytes: number;
}

export interface Sample {
  /** On the monotonic clock, which `dev` cannot move. */
  atMs: number;
  connections: number;
  /** Running counts since the start. */
  eventsAccepted: number;
  queries: number;
  httpResponses: number;
  /** By the relay's prefix, or by HTTP status. */
  refusals: ReadonlyMap<string, number>;
  mirrors: readonly SourceStatus[];
  /** Absent if a store did not answer. */
  storage?: Storage;
}

export function sampleCounts({ stats, httpResponses, mirrors }: Figures): Sample {
  const { connections, eventsAccepted, queries } = stats;
  const refusals = new Map<string, number>(stats.refusals);
  for (const [status, count] of httpResponses) if (status >= 400) refusals.set(`HTTP ${status}`, count);
  return {
    atMs: performance.now(),
    connections,
    eventsAccepted,
    queries,
    httpResponses: [...httpResponses.values()].reduce((sum, count) => sum + count, 0),
    refusals,
    mirrors,
  };
}

async function askStores({ stores }: BackendParts): Promise<Storage> {
  const [usage, totals] = await Promise.all([stores.log.usage(), stores.blobs.totals()]);
  const eventBytes = await bytesWithNotes(stores.log, usage.bytes);
  return { events: usage.events, eventBytes, blobs: totals.blobs, blobBytes: totals.bytes };
}

/** The server's last hour, in memory, for the plots of the status page. */
export class History {
  readonly startedAtMs: number = performance.now();
  readonly samples: Sample[] = [];
  private readonly timer: NodeJS.Timeout;
  private measuring: Promise<Storage | undefined> | undefined;

  constructor(private readonly parts: BackendParts) {
    this.timer = setInterval(() => this.record(), SAMPLE_SECONDS * 1000).unref();
    void this.record();
  }

  /** Undefined if a store is away. Callers share an open question, so that none pile up on a silent store. */
  measureStorage(): Promise<Storage | undefined> {
    this.measuring ??= askStores(this.parts)
      .catch(() => undefined)
      .finally(() => {
        this.measuring = undefined;
      });
    return this.measuring;
  }

  async record(): Promise<void> {
    const sample = sampleCounts(await this.parts.figures());
    if (this.samples.push(sample) > MAX_SAMPLES) this.samples.shift();
    if (!this.measuring) sample.storage = await this.measureStorage();
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
