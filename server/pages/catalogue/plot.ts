// Draws the recent course of one figure on the status page.

import { html } from 'hono/html';
import type { Html } from '../layout.js';
import { durationText } from '../wording.js';

const WIDTH = 300;
const HEIGHT = 60;
/** Keeps the line's stroke inside the picture. */
const MARGIN = 2;

/** A value that was not measured is a gap, never a zero. */
export interface Point {
  atMs: number;
  value: number | undefined;
}

export interface Plot {
  title: string;
  figure: string;
  /** Beside the figure. */
  remark: string;
  points: readonly Point[];
  format: (value: number) => string;
  tone?: 'bad';
}

function shapes(points: readonly Point[], spanMs: number, peak: number): Html[] {
  const startMs = points[0]?.atMs ?? 0;
  const runs: [number, number][][] = [[]];
  for (const { atMs, value } of points) {
    if (value === undefined) runs.push([]);
    else runs.at(-1)?.push([(WIDTH * (atMs - startMs)) / spanMs, value / (peak || 1)]);
  }
  return runs.flatMap((run) => {
    const [first, last] = [run[0], run.at(-1)];
    if (!first || !last) return [];
    const y = (share: number): string => (HEIGHT - MARGIN - share * (HEIGHT - 2 * MARGIN)).toFixed(1);
    const line = run.map(([x, share]) => `${x.toFixed(1)},${y(share)}`).join(' ');
    const floor = `${last[0].toFixed(1)},${HEIGHT} ${first[0].toFixed(1)},${HEIGHT}`;
    return html`<polygon points="${line} ${floor}"/><polyline points="${line}"/>`;
  });
}

/** A figure and its recent course, from zero to its peak. */
export function plot({ title, figure, remark, points, format, tone }: Plot): Html {
  const spanMs = Math.max(1, (points.at(-1)?.atMs ?? 0) - (points[0]?.atMs ?? 0));
  const values = points.flatMap(({ value }) => value ?? []);
  const peak = Math.max(0, ...values);
  const span = `last ${durationText(spanMs / 1000)}`;
  const scale = values.length > 0 ? `peak ${format(peak)}` : 'not measured';
  return html`<figure class="card plot ${tone}">
<figcaption>${title}</figcaption>
<p><strong>${figure}</strong> <span class="muted">${remark}</span></p>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${span}: ${scale}">${shapes(points, spanMs, peak)}</svg>
<div class="row spread muted" aria-hidden="true"><span>${span}</span><span>${scale}</span></div>
</figure>`;
}
