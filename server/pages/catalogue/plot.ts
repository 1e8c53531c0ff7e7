// Draws the course of one figure, such as the server's load or a player's rating.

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
  title: Html | string;
  figure: string;
  /** Beside the figure. */
  remark: string;
  points: readonly Point[];
  format: (value: number) => string;
  tone?: 'bad';
  /** The value at the bottom of the picture. 0 by default. */
  floor?: number;
  /** Below the picture, in place of its length of time and its peak. */
  captions?: [span: string, scale: string];
}

function shapes(points: readonly Point[], spanMs: number, least: number, peak: number): Html[] {
  const startMs = points[0]?.atMs ?? 0;
  const runs: [number, number][][] = [[]];
  for (const { atMs, value } of points) {
    if (value === undefined) runs.push([]);
    else runs.at(-1)?.push([(WIDTH * (atMs - startMs)) / spanMs, (value - least) / (peak - least || 1)]);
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

/** A figure and its course, up to its peak. */
export function plot({ title, figure, remark, points, format, tone, floor = 0, captions }: Plot): Html {
  const spanMs = Math.max(1, (points.at(-1)?.atMs ?? 0) - (points[0]?.atMs ?? 0));
  const values = points.flatMap(({ value }) => value ?? []);
  const peak = Math.max(0, ...values);
  const [span, scale] = captions ?? [
    `last ${durationText(spanMs / 1000)}`,
    values.length > 0 ? `peak ${format(peak)}` : 'not measured',
  ];
  return html`<figure class="card plot ${tone}">
<figcaption>${title}</figcaption>
<p><strong>${figure}</strong> <span class="muted">${remark}</span></p>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${span}: ${scale}">${shapes(points, spanMs, floor, peak)}</svg>
<div class="row spread muted" aria-hidden="true"><span>${span}</span><span>${scale}</span></div>
</figure>`;
}
