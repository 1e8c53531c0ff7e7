// The page that shows how busy and how full the server is.

import { html } from 'hono/html';
import { alarmText, readSummaries, type SourceSummary } from '../../../mirror/watch/alarms.js';
import { unixSeconds } from '../../../shared/clock.js';
import { counted, formatBytes, printable, utcText } from '../../../shared/printable.js';
import { heading } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import type { Visit } from '../visit.js';
import { durationText } from '../wording.js';
import { type Sample, sampleCounts } from './history.js';
import { type Point, plot } from './plot.js';

/** Samples come a little late. */
const MINUTE_MS = 61_000;
/** A source that is away for less may only be starting again. */
const LONG_SILENCE_SECONDS = 300;

interface Course {
  samples: readonly Sample[];
  now: Sample;
}

function levels({ samples }: Course, read: (sample: Sample) => number | undefined): Point[] {
  return samples.map((sample) => ({ atMs: sample.atMs, value: read(sample) }));
}

/** A running count, plotted as what it has gained in the minute before each point. */
function ratePlot(
  { samples, now }: Course,
  title: string,
  read: (sample: Sample) => number,
  tone?: 'bad',
): Html {
  const points = samples.map((sample) => {
    const from = samples.find(({ atMs }) => atMs >= sample.atMs - MINUTE_MS) ?? sample;
    return { atMs: sample.atMs, value: read(sample) - read(from) };
  });
  const format = (count: number): string => `${counted(count)} in a minute`;
  return plot({ title, figure: counted(read(now)), remark: 'since the start', points, format, tone });
}

function section(title: string, plots: readonly Html[], otherwise: string = ''): Html {
  const content =
    plots.length > 0 ? html`<div class="grid plots">${plots}</div>` : html`<p class="muted">${otherwise}</p>`;
  return html`<section><h2>${title}</h2>${content}</section>`;
}

function trafficSection({ parts }: Visit, course: Course): Html {
  const points = levels(course, ({ connections }) => connections);
  const figure = counted(course.now.connections);
  const ofRelay = [
    plot({ title: 'Relay connections', figure, remark: 'open', points, format: counted }),
    ratePlot(course, 'Events accepted', ({ eventsAccepted }) => eventsAccepted),
    ratePlot(course, 'Queries', ({ queries }) => queries),
  ];
  const http = ratePlot(course, 'HTTP responses', ({ httpResponses }) => httpResponses);
  return section('Traffic', parts.options.only === 'blossom' ? [http] : [...ofRelay, http]);
}

function refusalSection(course: Course): Html {
  const plots = [...course.now.refusals]
    .sort(([, a], [, b]) => b - a)
    .map(([reason]) => ratePlot(course, reason, ({ refusals }) => refusals.get(reason) ?? 0, 'bad'));
  return section('Refusals by reason', plots, 'Nothing has been refused since the start.');
}

function storageSection({ parts: { options, limits } }: Visit, course: Course): Html {
  const { storage } = course.now;
  const store = (noun: 'event' | 'blob', quota: number): Html =>
    plot({
      title: storage ? counted(storage[`${noun}s`], noun) : `The ${noun} store`,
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

function lossNotice({ parts }: Visit): Html {
  const { events, otherEvents, blobs } = parts.stores.account.losses.counts();
  const { only } = parts.options;
  const figures = [
    only !== 'relay' && counted(blobs, 'blob'),
    only !== 'blossom' && counted(events + otherEvents, 'event'),
  ]
    .filter(Boolean)
    .join(' and ');
  if (blobs + events + otherEvents === 0)
    return html`<p class="muted">Known to be lost or damaged: ${figures}.</p>`;
  return html`<p class="notice bad">Lost or damaged: ${figures}. <code>rulekeep check</code> names them.</p>`;
}

function sourceNotices({ parts }: Visit, sources: readonly SourceSummary[]): Html[] {
  const notices: Html[] = [];
  const longAgo = unixSeconds(parts.clock) - LONG_SILENCE_SECONDS;
  for (const { source, alarms, first, silentSince } of sources) {
    const name = html`<code>${printable(source, 80)}</code>`;
    if (alarms > 0) {
      const more = alarms > first.length ? html`<code>rulekeep mirror</code> names them all. ` : '';
      notices.push(html`<div class="notice bad"><p><strong>${counted(alarms, 'alarm')}</strong> for the source ${name}</p>
<ul>${first.map((alarm) => html`<li>${printable(alarmText(alarm))}</li>`)}</ul>
<p>${more}An alarm stands until the source is mended, or the operator accepts it.</p></div>`);
    }
    if (silentSince !== undefined && silentSince <= longAgo)
      notices.push(
        html`<p class="notice bad">The source ${name} could not be read since ${utcText(silentSince)}.</p>`,
      );
  }
  return notices;
}

function withheldNotice({ source, withheld }: SourceSummary): Html {
  if (!withheld) return html``;
  return html`<p class="notice warn">The source <code>${printable(source, 80)}</code> says that it withholds ${withheld} of the Rule Systems, modules and games that it has served.</p>`;
}

/** A source's last error is left to the log: it may name a private host. */
function mirrorSection(course: Course): Html {
  const plots = course.now.mirrors.map(({ source, state, lagSeconds, gaps, missingModules }) => {
    const lacks = [
      gaps > 0 && counted(gaps, 'gap'),
      missingModules > 0 && `${counted(missingModules, 'module')} missing`,
    ];
    return plot({
      title: printable(source, 80),
      figure: durationText(lagSeconds),
      remark: [state.replace('-', ' '), ...lacks].filter(Boolean).join(', '),
      points: levels(course, ({ mirrors }) => mirrors.find((one) => one.source === source)?.lagSeconds),
      format: durationText,
      tone: state === 'retrying' ? 'bad' : undefined,
    });
  });
  return section('Mirror lag', plots, 'This server mirrors no other.');
}

/** Still shows what memory holds when a store is away, since that is when it is wanted most. */
export async function statusPage(visit: Visit): Promise<Page> {
  const { parts, history } = visit;
  const fault = await parts.readiness();
  const storage = fault === undefined ? await history.measureStorage() : undefined;
  const figures = await parts.figures();
  const now = { ...sampleCounts(figures), storage };
  const course = { samples: [...history.samples, now], now };
  const run = parts.options.worker
    ? `This server has run for ${durationText((Date.now() - figures.startedAtMs) / 1000)}, with ${counted(figures.workers, 'worker')}`
    : `This process has run for ${durationText((now.atMs - history.startedAtMs) / 1000)}`;
  const role = parts.options.only === 'blossom' ? '' : `, in the ${parts.relay.role} role`;
  const sources = storage ? await readSummaries(parts.stores.log) : [];
  const notices = sourceNotices(visit, sources);
  const badge =
    notices.length > 0
      ? html`<span class="badge bad">Check the sources</span>`
      : html`<span class="badge good">Ready</span>`;
  const ready = storage ? badge : '';
  const body = html`${heading('Status', html`${ready} ${run}${role}.`)}
<div class="stack">
${storage ? '' : html`<p class="notice bad">Not ready: ${fault ?? 'a store did not answer'}.</p>`}
${notices}
${sources.map(withheldNotice)}
${lossNotice(visit)}
${trafficSection(visit, course)}
${refusalSection(course)}
<div class="halves">${storageSection(visit, course)}${mirrorSection(course)}</div>
</div>`;
  return { title: 'Status', section: '/status', body, status: storage ? 200 : 503 };
}
