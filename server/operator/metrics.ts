// The figures of /metrics, read at each scrape from the parts that keep them.

import { readSummaries } from '../../mirror/watch/alarms.js';
import { bytesWithNotes } from '../../relay/store/room.js';
import { unixSeconds } from '../../shared/clock.js';
import { backupAges } from '../../storage/backup/last-good.js';
import type { BackendParts } from '../parts.js';
import { VERSION } from '../version.js';
import type { Figures } from './figures.js';
import type { Census } from './module-census.js';

type Sample = [labels: Record<string, string>, value: number];

/** A name that ends in `_total` is a counter; the others are gauges. */
interface Metric {
  name: string;
  help: string;
  samples: number | Sample[];
}

function formatLabels(labels: Record<string, string>): string {
  const quote = (value: string): string => value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');
  const pairs = Object.entries(labels).map(([name, value]) => `${name}="${quote(value)}"`);
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

function format({ name, help, samples }: Metric): string {
  const rows: Sample[] = typeof samples === 'number' ? [[{}, samples]] : samples;
  return [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}`,
    ...rows.map(([labels, value]) => `${name}${formatLabels(labels)} ${value === Infinity ? '+Inf' : value}`),
  ].join('\n');
}

function own(name: string, help: string, samples: Metric['samples']): Metric {
  return { name: `rulekeep_${name}`, help, samples };
}

function by(label: string, counts: ReadonlyMap<string | number, number> | Record<string, number>): Sample[] {
  const entries = counts instanceof Map ? [...counts] : Object.entries(counts);
  return entries.map(([value, count]) => [{ [label]: String(value) }, count]);
}

/** While a store is away its figures are left out, which is truer than a zero. */
async function storeMetrics(
  { stores, limits, readiness, clock }: BackendParts,
  { mirrors }: Figures,
): Promise<Metric[]> {
  const ready = (value: number): Metric => own('ready', '1 while both stores answer.', value);
  const byStore = (events: number, blobs: number): Sample[] => by('store', { events, blobs });
  if ((await readiness()) !== undefined) return [ready(0)];
  const [events, blobs] = await Promise.all([stores.log.usage(), stores.blobs.totals()]);
  const [sources, now] = [await readSummaries(stores.log), unixSeconds(clock)];
  for (const { source } of mirrors)
    if (!sources.some((one) => one.source === source)) sources.push({ source, alarms: 0, first: [] });
  return [
    ready(1),
    own('stored_events', 'Events in the store.', events.events),
    own('stored_blobs', 'Blobs in the store.', blobs.blobs),
    own(
      'store_bytes',
      'What counts against each quota.',
      byStore(await bytesWithNotes(stores.log, events.bytes), blobs.bytes),
    ),
    own('quota_bytes', 'Each quota.', byStore(limits.eventQuotaBytes, limits.blobQuotaBytes)),
    own(
      'mirror_alarms',
      'What a source has lost or changed, and is neither mended nor accepted.',
      sources.map(({ source, alarms }) => [{ source }, alarms]),
    ),
    own(
      'mirror_withheld',
      'What a source has served before, and now says that it withholds.',
      sources.map(({ source, withheld = 0 }) => [{ source }, withheld]),
    ),
    own(
      'mirror_silent_seconds',
      'For how long a source could not be read.',
      sources.map(({ source, silentSince = now }) => [{ source }, Math.max(0, now - silentSince)]),
    ),
    own(
      'backup_age_seconds',
      'The age of the last good backup, and of the last that was sent away.',
      by('copy', await backupAges(stores.log, clock())),
    ),
  ];
}

function mirrorMetrics({ mirrors }: Figures): Metric[] {
  const each = (figure: 'lagSeconds' | 'gaps' | 'missingModules'): Sample[] =>
    mirrors.map((status) => [{ source: status.source }, status[figure]]);
  return [
    own('mirror_lag_seconds', 'How far the copy is behind its source.', each('lagSeconds')),
    own('mirror_gaps', 'What could not be copied or shown complete.', each('gaps')),
    own('mirror_missing_modules', 'Modules named and not held.', each('missingModules')),
  ];
}

/** The Prometheus text format. */
export async function renderMetrics(parts: BackendParts, census: Census | undefined): Promise<string> {
  const figures = await parts.figures();
  const { stats, stalls } = figures;
  const { damaged = 0, absent = 0, unreadable = 0, blobs = 0, events = 0 } = figures.scrubbed ?? {};
  const lost = parts.stores.account.losses.counts();
  const metrics: Metric[] = [
    own('build_info', 'The version and the signature engine.', [
      [{ version: VERSION, signatures: parts.signatures.engine }, 1],
    ]),
    ...(await storeMetrics(parts, figures)),
    ...mirrorMetrics(figures),
    own(
      'rule_systems_without_module',
      'Rule Systems whose module is absent, lost or damaged, by whether a key of --publisher signed them.',
      by('publisher', census ?? {}),
    ),
    own('workers', 'Processes that serve.', figures.workers),
    own('connections', 'Open WebSocket connections.', stats.connections),
    own('subscriptions', 'Open subscriptions.', stats.subscriptions),
    own('backlog_bytes', 'Output that readers have not taken yet.', stats.backlogBytes),
    own('frames_received_total', 'WebSocket messages received.', stats.framesReceived),
    own('events_accepted_total', 'New events answered with OK true.', stats.eventsAccepted),
    own('events_duplicate_total', 'Resent events.', stats.duplicates),
    own('events_sent_total', 'Events sent to subscribers.', stats.eventsSent),
    own('queries_total', 'REQ and COUNT requests taken.', stats.queries),
    own('refusals_total', "The relay's refusals, by prefix.", by('reason', stats.refusals)),
    own('slow_readers_dropped_total', 'Connections dropped for not reading.', stats.slowReadersDropped),
    own('stalls_total', 'Times that a process stood still for half a second or more.', stalls.count),
    own('stalled_seconds_total', 'How long those lasted in all.', stalls.seconds),
    own('longest_stall_seconds', 'The longest of them.', stalls.longestSeconds),
    own(
      'clock_behind_seconds',
      'How far the clock has gone back. Above 0, no game event is taken.',
      figures.behindSeconds,
    ),
    own('http_responses_total', 'HTTP responses, by status.', by('status', figures.httpResponses)),
    own(
      'losses',
      'What is lost or damaged, and neither mended nor accepted.',
      by('what', { permanent_events: lost.events, other_events: lost.otherEvents, blobs: lost.blobs }),
    ),
    own('scrubbed_events_total', 'Events read again in the background.', events),
    own('scrubbed_blobs_total', 'Blobs re-hashed in the background.', blobs),
    own(
      'faulty_blobs',
      'Blobs that the scrubber found not whole.',
      by('state', { damaged, absent, unreadable }),
    ),
    { name: 'process_resident_memory_bytes', help: 'Resident memory.', samples: figures.residentBytes },
    { name: 'process_cpu_seconds_total', help: 'User and system CPU time.', samples: figures.cpuSeconds },
    {
      name: 'process_start_time_seconds',
      help: 'When the process started.',
      samples: figures.startedAtMs / 1000,
    },
  ];
  return `${metrics.map(format).join('\n')}\n`;
}
