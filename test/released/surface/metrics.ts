// The released metrics, each with its type and the names of its labels.
import { expect } from 'vitest';

const METRICS = [
  'gauge rulekeep_build_info{signatures,version}',
  'gauge rulekeep_ready',
  'gauge rulekeep_stored_events',
  'gauge rulekeep_stored_blobs',
  'gauge rulekeep_store_bytes{store}',
  'gauge rulekeep_quota_bytes{store}',
  'gauge rulekeep_mirror_lag_seconds{source}',
  'gauge rulekeep_mirror_alarms{source}',
  'gauge rulekeep_mirror_withheld{source}',
  'gauge rulekeep_mirror_silent_seconds{source}',
  'gauge rulekeep_mirror_gaps{source}',
  'gauge rulekeep_mirror_missing_modules{source}',
  'gauge rulekeep_backup_age_seconds{copy}',
  'gauge rulekeep_workers',
  'gauge rulekeep_connections',
  'gauge rulekeep_subscriptions',
  'gauge rulekeep_backlog_bytes',
  'counter rulekeep_frames_received_total',
  'counter rulekeep_events_accepted_total',
  'counter rulekeep_events_duplicate_total',
  'counter rulekeep_events_sent_total',
  'counter rulekeep_queries_total',
  'counter rulekeep_refusals_total{reason}',
  'counter rulekeep_slow_readers_dropped_total',
  'counter rulekeep_http_responses_total{status}',
  'counter rulekeep_scrubbed_blobs_total',
  'gauge rulekeep_faulty_blobs{state}',
  'gauge rulekeep_losses{what}',
  'gauge rulekeep_rule_systems_without_module{publisher}',
  'gauge rulekeep_clock_behind_seconds',
  'gauge rulekeep_longest_stall_seconds',
  'counter rulekeep_stalls_total',
  'counter rulekeep_stalled_seconds_total',
  'counter rulekeep_scrubbed_events_total',
  'gauge process_resident_memory_bytes',
  'counter process_cpu_seconds_total',
  'gauge process_start_time_seconds',
];

/** Values of labels that an alert selects by. */
const SERIES = [
  'rulekeep_store_bytes{store="events"}',
  'rulekeep_store_bytes{store="blobs"}',
  'rulekeep_quota_bytes{store="events"}',
  'rulekeep_quota_bytes{store="blobs"}',
  'rulekeep_backup_age_seconds{copy="remote"}',
  'rulekeep_faulty_blobs{state="damaged"}',
  'rulekeep_faulty_blobs{state="absent"}',
  'rulekeep_faulty_blobs{state="unreadable"}',
  'rulekeep_refusals_total{reason="invalid"}',
  'rulekeep_http_responses_total{status="200"}',
];

/** The server must follow a source, and have refused an invalid event. A further label is a change: it splits a series. */
export function expectMetrics(text: string) {
  const types = new Map([...text.matchAll(/^# TYPE (\w+) (\w+)$/gm)].map(([, name, type]) => [name, type]));
  const present = [...text.matchAll(/^(\w+)(\{.*\})? \S+$/gm)].map(([, name, labels = '']) => {
    const names = [...labels.matchAll(/(\w+)="/g)].map(([, label]) => label).sort();
    return `${types.get(name)} ${name}${labels && `{${names.join()}}`}`;
  });
  const gone = [
    ...METRICS.filter((metric) => !present.includes(metric)),
    ...SERIES.filter((series) => !text.includes(`\n${series} `)),
  ];
  expect.soft(gone, 'the metrics that are gone').toEqual([]);
}
