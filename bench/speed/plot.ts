// Draws the ratios to the peers as an SVG.

import { formatNumber, ratioOf } from './report.js';
import type { Row } from './rounds.js';

const WIDTH = 900;
const LABELS = 430;
const TOP = 64;
const LINE = 24;
const TICKS: readonly number[] = [0.25, 1, 4, 16, 64];
const PEERS: readonly unknown[] = ['strfry', 'strfry sync', 'nginx', 'nostr-tools'];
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
  const ratio = ratioOf(row) ?? 1;
  const advantage = row.unit.startsWith('/') ? ratio : 1 / ratio;
  const [even, end] = [xOf(1), xOf(advantage)];
  const basis = row.unit === '/CPU s' ? ', by CPU time' : '';

  return [
    text(LABELS - 10, y + 4, 'end', `${row.work}${basis} (${row.reference?.name})`),
    `<rect x="${Math.min(even, end)}" y="${y - 7}" width="${Math.abs(end - even) || 1}" height="14" fill="#2b7bba"/>`,

    text(Math.max(even, end) + 6, y + 4, 'start', `${formatNumber(advantage)}×`),
  ];
}

/** An SVG of every ratio to a peer, turned so that further right is faster. */
export function drawPlot(all: readonly Row[]): string {
  const rows = all.filter(({ reference, unit }) => PEERS.includes(reference?.name) && unit !== 'MiB');
  const height = TOP + rows.length * LINE;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="12" fill="#222">`,
    "<title>rulekeep's speed as a multiple of what it was measured beside</title>",
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    text(WIDTH / 2, 20, 'middle', 'Speed as a multiple of the one in brackets. Further right is faster.'),
    ...TICKS.flatMap((tick) => [
      text(xOf(tick), TOP - 20, 'middle', `${tick}×`),
      `<path d="M${xOf(tick)} ${TOP - 14}V${height - 8}" stroke="${tick === 1 ? '#888' : '#e4e4e4'}"/>`,
    ]),
    ...rows.flatMap((row, index) => drawRow(row, TOP + index * LINE)),
    '</svg>\n',
  ].join('\n');
}
