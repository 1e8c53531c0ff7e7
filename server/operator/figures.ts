// What a server process counts in its memory, for /metrics and /status, and how the figures of several add up.

import type { SourceStatus } from '../../mirror/follow/follower.js';
import type { RelayStats } from '../../relay/stats.js';
import type { Stalls } from '../../relay/timer/time-watch.js';
import type { StoreScrubber } from '../../storage/recovery/account/scrub.js';

/** Plain data. What is read from a store does not belong here, since every worker would add it again. */
export interface Figures extends ProcessUse {
  workers: number;
  stats: Omit<RelayStats, 'countRefusal'>;
  stalls: Stalls;
  behindSeconds: number;
  httpResponses: ReadonlyMap<number, number>;
  /** Only one worker scrubs. */
  scrubbed: ReturnType<StoreScrubber['counts']> | undefined;
  mirrors: readonly SourceStatus[];
}

interface ProcessUse {
  startedAtMs: number;
  cpuSeconds: number;
  residentBytes: number;
}

/** By name. Every other number is a sum. */
const JOINS: Readonly<Record<string, (a: number, b: number) => number>> = {
  startedAtMs: Math.min,
  longestSeconds: Math.max,
  behindSeconds: Math.max,
};

export function processUse(): ProcessUse {
  const { user, system } = process.cpuUsage();
  const residentBytes = process.memoryUsage.rss();
  return { startedAtMs: performance.timeOrigin, cpuSeconds: (user + system) / 1e6, residentBytes };
}

function join(a: unknown, b: unknown, name: string): unknown {
  if (a === undefined || b === undefined) return a ?? b;
  if (typeof a === 'number') return JOINS[name]?.(a, b as number) ?? a + (b as number);
  if (Array.isArray(a)) return a.concat(b);
  const entriesOf = (value: unknown): [string, unknown][] =>
    value instanceof Map ? [...value] : Object.entries(value as object);
  const joined = new Map(entriesOf(a));
  for (const [key, value] of entriesOf(b)) joined.set(key, join(joined.get(key), value, key));
  return a instanceof Map ? joined : Object.fromEntries(joined);
}

export function addFigures(sum: Partial<Figures>, more: Partial<Figures> | undefined): Partial<Figures> {
  return join(sum, more, '') as Partial<Figures>;
}

/** What still counts of a worker that has ended: its counters, and not its levels. */
export function lastingFigures(figures: Figures): Figures {
  return {
    ...figures,
    workers: 0,
    residentBytes: 0,
    behindSeconds: 0,
    stats: { ...figures.stats, connections: 0, subscriptions: 0, backlogBytes: 0 },
    scrubbed: figures.scrubbed && { ...figures.scrubbed, damaged: 0, absent: 0, unreadable: 0 },
    mirrors: [],
  };
}
