import type { BackendParts } from '../backend.js';

export const SAMPLE_SECONDS = 10;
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
  eventsSent: number;
  refusals: ReadonlyMap<string, number>;
  /** In seconds, by source; undefined before a source's first full pass. */
  mirrorLags: ReadonlyMap<string, number | undefined>;
  /** Absent if a store did not answer. */
  storage?: Storage;
}

export async function measureStorage({ stores }: BackendParts): Promise<Storage> {
  const [usage, totals] = await Promise.all([stores.log.usage(), stores.blobs.totals()]);
  return { events: usage.events, eventBytes: usage.bytes, blobs: totals.blobs, blobBytes: totals.bytes };
}

export function sampleCounts(parts: BackendParts): Sample {
  const { connections, eventsAccepted, queries, eventsSent, refusals } = parts.relay.stats;
  const counts = { connections, eventsAccepted, queries, eventsSent, refusals: new Map(refusals) };
  return { atMs: performance.now(), ...counts, mirrorLags: new Map() };
}

/** The last hour of this process, in memory, for the plots of the status page. */
export class History {
  readonly startedAtMs: number = performance.now();
  readonly samples: Sample[] = [];
  private readonly timer: NodeJS.Timeout;
  private measuring: Promise<void> | undefined;

  constructor(private readonly parts: BackendParts) {
    this.timer = setInterval(() => this.record(), SAMPLE_SECONDS * 1000).unref();
    this.record();
  }

  record(): void {
    const sample = sampleCounts(this.parts);
    if (this.samples.push(sample) > MAX_SAMPLES) this.samples.shift();
    // A store that is away leaves a gap in the plot, and gets no second question while one is open.
    this.measuring ??= measureStorage(this.parts)
      .catch(() => undefined)
      .then((storage) => {
        sample.storage = storage;
        this.measuring = undefined;
      });
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
