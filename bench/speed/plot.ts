import { formatNumber, isMet, ratioOf } from './report.js';
import type { Row } from './rounds.js';

const WIDTH = 900;
const LABELS = 430;
const TOP = 64;
const LINE = 24;
const TICKS: readonly number[] = [0.25, 1, 4, 16, 64];
const LOWEST = 0.125;
const HIGHEST = 256;

function xOf(advantage: number): number {
  const share = Math.log(advantage / LOWEST) / Math.log(HIGHEST / LOWEST);
  return Math.round(LABELS + Math.min(Math.max(share, 0), 1) * (WIDTH - LABELS - 40));
}

function text(x: number, y: number, anchor: string, words: string): string {
  const escaped = words.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${escaped}</text>`;
}

function drawRow(row: Row, y: number): string[] {
  const advantageOf = (ratio: number): number => (row.unit === 'ms' ? 1 / ratio : ratio);
  const advantage = advantageOf(ratioOf(row) ?? 1);
  const target = xOf(advantageOf(Object.values(row.target ?? {})[0] as number));
  const [even, end] = [xOf(1), xOf(advantage)];
  const colour = isMet(row) ? '#2b7bba' : '#d9822b';
  return [
    text(LABELS - 10, y + 4, 'end', `${row.work} (${row.reference?.name})`),
    `<rect x="${Math.min(even, end)}" y="${y - 7}" width="${Math.abs(end - even) || 1}" height="14" fill="${colour}"/>`,
    `<path d="M${target} ${y - 10}v20" stroke="#222" stroke-width="2"/>`,
    text(Math.max(even, end, target) + 6, y + 4, 'start', `${formatNumber(advantage)}×`),
  ];
}

/** An SVG of every ratio that has a target, turned so that further right is faster. */
export function drawPlot(all: readonly Row[]): string {
  const rows = all.filter((row) => row.reference && row.target);
  const height = TOP + rows.length * LINE;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#222">`,
    "<title>rulekeep's speed as a multiple of what it was measured beside</title>",
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    text(
      WIDTH / 2,
      20,
      'middle',
      'Speed as a multiple of the one in brackets. The black mark is the target: blue meets it, orange misses it.',
    ),
    ...TICKS.flatMap((tick) => [
      text(xOf(tick), TOP - 20, 'middle', `${tick}×`),
      `<path d="M${xOf(tick)} ${TOP - 14}V${height - 8}" stroke="${tick === 1 ? '#888' : '#e4e4e4'}"/>`,
    ]),
    ...rows.flatMap((row, index) => drawRow(row, TOP + index * LINE)),
    '</svg>\n',
  ].join('\n');
}
