// Turns measured rows into a table, and says which of them meet their targets.

import { median, type Row, type Series } from './rounds.js';
import { OURS } from './work.js';

export function formatNumber(value: number): string {
  return value.toLocaleString('en', { maximumSignificantDigits: 3 });
}

export function ratioOf({ ours, reference }: Row): number | undefined {
  return reference && median(ours.values) / median(reference.values);
}

/** Nothing for a row without a target, or without the peer that its target needs. */
export function isMet(row: Row): boolean | undefined {
  const { target } = row;
  if (target && 'under' in target) return median(row.ours.values) < target.under;
  const ratio = ratioOf(row);
  if (!target || ratio === undefined) return undefined;
  return 'atLeast' in target ? ratio >= target.atLeast : ratio <= target.atMost;
}

/** A row for each number of workers, beside the peer that has as many, or else the only one. The better has the target. */
export function rowsByWorkers(row: Omit<Row, 'ours' | 'reference'>, sides: readonly Series[]): Row[] {
  const peers = sides.filter(({ name }) => name !== OURS);
  const rows = sides.flatMap((ours): Row | [] => {
    if (ours.name !== OURS) return [];
    const reference = peers.find(({ workers }) => workers === ours.workers) ?? peers[0];
    const work = ours.workers === 1 ? row.work : `${row.work}, ${ours.workers} workers`;
    return { ...row, work, ours, reference };
  });
  const merit = (one: Row): number => (ratioOf(one) ?? 1) ** (one.unit.startsWith('/') ? 1 : -1);
  const [best] = rows.toSorted((a, b) => merit(b) - merit(a));
  return rows.map((one) => (one === best ? one : { ...one, target: undefined }));
}

function formatTarget({ target, unit }: Row): string {
  if (!target) return '';
  if ('under' in target) return `< ${target.under} ${unit}`;
  return 'atLeast' in target ? `≥ ${formatNumber(target.atLeast)}` : `≤ ${formatNumber(target.atMost)}`;
}

function formatSeries({ values }: Series, unit: string): string {
  const spread = [Math.min(...values), Math.max(...values)].map(formatNumber).join('–');
  return `${formatNumber(median(values))}${unit.startsWith('/') ? '' : ' '}${unit} (${spread})`;
}

function cellsOf(row: Row): string[] {
  const { work, unit, ours, reference } = row;
  const ratio = ratioOf(row);
  const met = isMet(row);
  const cpu = [ours, reference].flatMap((series) =>
    series?.cpuMicros ? formatNumber(series.cpuMicros) : [],
  );
  return [
    work,
    formatSeries(ours, unit),
    reference ? `${reference.name}: ${formatSeries(reference, unit)}` : '',
    ratio === undefined ? '' : formatNumber(ratio),
    formatTarget(row),
    met === undefined ? '' : met ? 'met' : 'missed',
    cpu.join(' : '),
  ];
}

/** Markdown that also reads well in a terminal. */
export function formatTable(rows: readonly Row[]): string {
  const titles = ['Work', 'rulekeep', 'Beside', 'Ratio', 'Target', '', 'CPU µs each'];
  const lines = [titles, ...rows.map(cellsOf)];
  const widths = titles.map((_, column) => Math.max(3, ...lines.map((cells) => cells[column]?.length ?? 0)));
  lines.splice(
    1,
    0,
    widths.map((width) => '-'.repeat(width)),
  );
  return lines
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`)
    .join('\n');
}
