// What `rulekeep replay --all` prints for people.

import type { GameReport } from '../../client/replay/all.js';
import { counted, printable } from '../../shared/printable.js';
import { conclusionText } from './replay-report.js';

export type GameCounts = Record<GameReport['status'], number>;

/** Only a game that needs a look has a line. */
export function gameLine(report: GameReport): string | undefined {
  const start = `${report.status.padEnd(16)}${report.id}  `;
  if ('reason' in report) return start + printable(report.reason, 1000);
  const falseClaim = report.replay.conclusions.find(({ agrees }) => !agrees);
  return falseClaim && start + conclusionText(falseClaim);
}

/** Only the timing relay, or a receipt that counts, can say that a record is whole. */
export function isOnTrust(report: GameReport): boolean {
  return (
    'replay' in report && !report.replay.source.isTimingRelay && report.replay.vouching.status !== 'vouched'
  );
}

export function trustLine(count: number): string {
  const games = counted(count, 'game');
  return `The times and the completeness of ${games} are taken on trust. --witness KEY demands a receipt for each.`;
}

export function totalOf(counts: GameCounts): number {
  return Object.values(counts).reduce((sum, count) => sum + count);
}

export function gamesTable(counts: GameCounts, location: string, seconds: number): string {
  const row = (name: string, count: number, meaning: string): string =>
    `${name.padEnd(16)}${counted(count).padStart(9)}  ${meaning}`;
  const others = counts['non-conforming'];
  return [
    `Replayed ${counted(totalOf(counts), 'session')} of ${printable(location)} in ${seconds.toFixed(1)} s`,
    '',
    row('Confirmed', counts.confirmed, 'concluded, and every conclusion is true'),
    row('Disputed', counts.disputed, 'a conclusion is false'),
    row('Unfinished', counts.unfinished, 'nobody has concluded'),
    row('Uncheckable', counts.uncheckable, 'something is missing, or the module gave no answer'),
    ...(others > 0
      ? [row('Non-conforming', others, 'no game: the session or its rules do not conform')]
      : []),
  ].join('\n');
}
