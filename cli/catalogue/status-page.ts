import { html } from 'hono/html';
import { Failure } from '../../shared/failure.js';
import { formatBytes, printable } from '../../shared/printable.js';
import { heading } from './fragments.js';
import { measureStorage, SAMPLE_SECONDS, type Sample, sampleCounts } from './history.js';
import type { Html, Page } from './layout.js';
import { type Point, plot } from './plot.js';
import type { Visit } from './visit.js';
import { count, durationText } from './wording.js';

interface Course {
  samples: readonly Sample[];
  now: Sample;
}

function levels({ samples }: Course, read: (sample: Sample) => number | undefined): Point[] {
  return samples.map((sample) => ({ atMs: sample.atMs, value: read(sample) }));
}

/** A running count, plotted by the minute. */
function ratePlot(
  { samples, now }: Course,
  title: string,
  read: (sample: Sample) => number,
  tone?: 'bad',
): Html {
  const points = samples.map((sample, index) => {
    // The first point has nothing before it, and takes the rate of the first stretch.
    const [from = sample, to = sample] = samples.slice(Math.max(0, index - 1));
    // The last stretch may be an instant long, in which one event would look like a flood.
    const seconds = Math.max(SAMPLE_SECONDS, (to.atMs - from.atMs) / 1000);
    return { atMs: sample.atMs, value: (60 * (read(to) - read(from))) / seconds };
  });
  const format = (rate: number): string => `${count(Math.round(rate))} a minute`;
  return plot({ title, figure: count(read(now)), remark: 'since the start', points, format, tone });
}

function section(title: string, plots: readonly Html[], otherwise: string = ''): Html {
  const content =
    plots.length > 0 ? html`<div class="grid plots">${plots}</div>` : html`<p class="muted">${otherwise}</p>`;
  return html`<section><h2>${title}</h2>${content}</section>`;
}

function relaySections(course: Course): Html {
  const { now } = course;
  const points = levels(course, ({ connections }) => connections);
  const traffic = [
    plot({ title: 'Connections', figure: count(now.connections), remark: 'open', points, format: count }),
    ratePlot(course, 'Events accepted', ({ eventsAccepted }) => eventsAccepted),
    ratePlot(course, 'Queries', ({ queries }) => queries),
    ratePlot(course, 'Events sent', ({ eventsSent }) => eventsSent),
  ];
  const refusals = [...now.refusals]
    .sort(([, a], [, b]) => b - a)
    .map(([reason]) => ratePlot(course, reason, (sample) => sample.refusals.get(reason) ?? 0, 'bad'));
  return html`${section('Relay traffic', traffic)}${section('Refusals by reason', refusals, 'The relay has refused nothing since the start.')}`;
}

function storageSection({ parts: { options, limits } }: Visit, course: Course): Html {
  const { storage } = course.now;
  const store = (noun: 'event' | 'blob', quota: number): Html =>
    plot({
      title: storage ? count(storage[`${noun}s`], noun) : `The ${noun} store`,
      figure: storage ? formatBytes(storage[`${noun}Bytes`]) : 'Unknown',
      remark: storage && quota > 0 && Number.isFinite(quota) ? `of ${formatBytes(quota)}` : '',
      points: levels(course, (sample) => sample.storage?.[`${noun}Bytes`]),
      format: formatBytes,
    });
  return section('Storage', [
    ...(options.only === 'blossom' ? [] : [store('event', limits.eventQuotaBytes)]),
    ...(options.only === 'relay' ? [] : [store('blob', limits.blobQuotaBytes)]),
  ]);
}

function mirrorSection(course: Course): Html {
  const plots = [...course.now.mirrorLags].map(([source, lag]) =>
    plot({
      title: printable(source, 80),
      figure: lag === undefined ? 'Not yet' : durationText(lag),
      remark: lag === undefined ? 'in step' : 'behind',
      points: levels(course, ({ mirrorLags }) => mirrorLags.get(source)),
      format: durationText,
    }),
  );
  return section('Mirror lag', plots, 'This server mirrors no other.');
}

/** Still shows what memory holds when a store is away, since that is when it is wanted most. */
export async function statusPage(visit: Visit): Promise<Page> {
  const { parts, history } = visit;
  const fault = await parts.stores.ping().catch((error: unknown) => {
    if (error instanceof Failure) return error;
    throw error;
  });
  const now = { ...sampleCounts(parts), storage: fault ? undefined : await measureStorage(parts) };
  const course = { samples: [...history.samples, now], now };
  const uptime = durationText((now.atMs - history.startedAtMs) / 1000);
  const health = fault
    ? html`<span class="badge bad">Not ready: ${fault.message}</span>`
    : html`<span class="badge good">Ready</span>`;
  const role = parts.options.only === 'blossom' ? '' : `, in the ${parts.stores.log.role} role`;
  const body = html`${heading('Status', html`${health} This process has run for ${uptime}${role}.`)}
<div class="stack">
${parts.options.only === 'blossom' ? '' : relaySections(course)}
<div class="halves">${storageSection(visit, course)}${mirrorSection(course)}</div>
</div>`;
  return { title: 'Status', section: '/status', body, status: fault ? 503 : 200 };
}
