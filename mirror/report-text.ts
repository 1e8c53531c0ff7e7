// A mirror's report as text and as an exit code.

import { EXIT_CODES } from '../shared/failure.js';
import { counted, printable } from '../shared/printable.js';
import { type CopyGap, type Counts, ITEMS, type Item, type MirrorReport, totalOf } from './ledger.js';
import { alarmText } from './watch/alarms.js';

const NAMES: Readonly<Record<Item, [one: string, many: string]>> = {
  ruleSystems: ['Rule System', 'Rule Systems'],
  serverLists: ['server list', 'Server lists'],
  modules: ['module', 'Modules'],
  documents: ['document', 'Documents'],
  sessionEvents: ['session event', 'Session events'],
  receipts: ['receipt', 'Receipts'],
  relatedEvents: ['related event', 'Related events'],
};
const COLUMNS: Readonly<Record<keyof Counts, string>> = {
  copied: 'copied',
  held: 'already held',
  refused: 'refused',
  missing: 'missing',
  absent: 'source lacks',
};
const HEADINGS: Readonly<Record<CopyGap['state'], string>> = {
  refused: 'Refused:',
  missing: 'Missing:',
  absent: 'Missing at the source too:',
};
const RARE_ITEMS: readonly Item[] = ['documents', 'receipts', 'relatedEvents'];
const HOW_ALARMS_END =
  'until the source is mended, or you accept with --accept-alarm ID or --accept-alarm all.\n' +
  'A rulekeep source takes back what it has lost with "rulekeep check --repair --source URL", where URL serves this copy.';
const MAX_SHOWN = 20;
const MAX_REASON_LENGTH = 1000;

/** A known gap or an alarm outranks a doubt. */
export function mirrorExitCode(report: MirrorReport, allowMissing: boolean): number {
  const absent = allowMissing ? 0 : totalOf(report, 'absent');
  if (totalOf(report, 'refused', 'missing') + absent > 0 || report.alarms) return EXIT_CODES.failed;
  return report.unproven.length > 0 ? EXIT_CODES.unavailable : 0;
}

function table({ counts }: MirrorReport, withSessions: boolean): string {
  const columns = Object.entries(COLUMNS) as [keyof Counts, string][];
  const row = (name: string, cell: (column: keyof Counts) => string | number): string =>
    name.padEnd(14) +
    columns.map(([column, title]) => String(cell(column)).padStart(title.length + 3)).join('');
  const isShown = (item: Item): boolean =>
    item === 'sessionEvents'
      ? withSessions
      : !RARE_ITEMS.includes(item) || Object.values(counts[item]).some(Boolean);
  const items = ITEMS.filter(isShown);
  const rows = items.map((item) => row(NAMES[item][1], (column) => counts[item][column]));
  return [row('', (column) => COLUMNS[column]), ...rows].join('\n');
}

function section(heading: string, lines: readonly string[], total: number): string[] {
  const shown = lines.slice(0, MAX_SHOWN).map((line) => `  ${printable(line, MAX_REASON_LENGTH)}`);
  const more = total > shown.length ? [`  and ${total - shown.length} more; --json lists them`] : [];
  return total === 0 ? [] : [[heading, ...shown, ...more].join('\n')];
}

function conclusion({ alarms, ...report }: MirrorReport, allowMissing: boolean): string {
  const absent = totalOf(report, 'absent');
  if (mirrorExitCode(report, true) === EXIT_CODES.failed) return 'The copy is NOT whole.';
  if (report.unproven.length > 0) return 'The copy could NOT be shown to be whole.';
  if (absent > 0 && allowMissing)
    return `The copy has all that the source has, and lacks ${absent} as the source does.`;
  if (absent > 0) return 'The copy is NOT whole; --allow-missing accepts what the source lacks too.';
  if (report.withheld) return 'The copy has all but the games that are withheld.';
  const isEmpty = totalOf(report, 'copied', 'held') === 0;
  return isEmpty ? 'No source holds a Rule System that matches.' : 'The copy is whole.';
}

/** The table, the reason for each gap, and a last line that says whether the copy is whole. */
export function reportText(
  report: MirrorReport,
  flags: { sessions?: boolean; allowMissing?: boolean; to?: string },
): string {
  const gaps = (Object.keys(HEADINGS) as CopyGap['state'][]).flatMap((state) => {
    const lines = report.gaps
      .filter((gap) => gap.state === state)
      .map(({ item, id = 'without an id', reason }) => `${NAMES[item][0]} ${id}: ${reason}`);
    return section(HEADINGS[state], lines, totalOf(report, state));
  });
  const doubts = report.unproven.map(({ source, reason }) => `${source}: ${reason}`);
  const { alarms = [] } = report;
  return [
    table(report, flags.sessions === true),
    ...section(
      'ALARMS:',
      alarms.map((alarm) => `${alarm.source}: ${alarmText(alarm)}`),
      alarms.length,
    ),
    ...gaps,
    ...section(
      'Not part of a game that the source timed, and so no gap:',
      report.strays?.listed.map(({ id, reason }) => `${id}: ${reason}`) ?? [],
      report.strays?.count ?? 0,
    ),
    ...section('Games that the source withholds:', report.withheld ?? [], report.withheld?.length ?? 0),
    ...section('Notes:', report.notes ?? [], report.notes?.length ?? 0),
    ...section(flags.to === undefined ? 'Not read to the end:' : 'Not finished:', doubts, doubts.length),
    conclusion(report, flags.allowMissing === true) +
      (alarms.length > 0
        ? `\n${counted(alarms.length, 'ALARM stands', 'ALARMS stand')} ${HOW_ALARMS_END}`
        : ''),
  ].join('\n\n');
}
