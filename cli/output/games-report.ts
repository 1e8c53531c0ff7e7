// What `rulekeep replay --all` prints for people.

import type { GameReport } from '../../games/replay/all.js';
import { counted, printable } from '../../shared/printable.js';
import { isDoubt } from '../../shared/receipt/judgement.js';
import { conclusionText } from './replay-report.js';

export type GameCounts = Record<GameReport['status'], number>;

const ROWS: Readonly<Record<GameReport['status'], [name: string, meaning: string]>> = {
  confirmed: ['Confirmed', 'concluded, and every conclusion is true'],
  disputed: ['Disputed', 'a conclusion is false'],
  unfinished: ['Unfinished', 'nobody has concluded'],
  unverified: ['Unverified', 'nothing shows that the record is complete'],
  'not-started': ['Not started', 'a player never took part'],
  interrupted: ['Interrupted', 'the timer was away, and that may have decided it'],
  uncheckable: ['Uncheckable', 'something is missing, or the module gave no answer'],
  'non-conforming': ['Non-conforming', 'no game: the session or its rules do not conform'],
  withheld: ['Withheld', 'the operator does not serve it'],
};

export function noGames(): GameCounts {
  return Object.fromEntries(Object.keys(ROWS).map((status) => [status, 0])) as GameCounts;
}

/** Only a game that needs a look has a line. */
export function gameLine(report: GameReport): string | undefined {
  const start = `${report.status.padEnd(16)}${report.id}  `;
  if ('reason' in report) return start + printable(report.reason, 1000);
  const { replay } = report;
  if (isDoubt(replay.outcome)) return start + replay.reason;
  const falseClaim = replay.conclusions.find(({ id }) => replay.falseClaims.includes(id));
  return falseClaim && start + conclusionText(falseClaim, replay);
}

export function gameTotal(counts: GameCounts): number {
  return Object.values(counts).reduce((sum, count) => sum + count);
}

export function gamesTable(counts: GameCounts, location: string, seconds: number): string {
  const rows = Object.entries(ROWS)
    .filter(([status]) => status !== 'withheld' || counts.withheld > 0)
    .map(([status, [name, meaning]]) => {
      const count = counts[status as GameReport['status']];
      return `${name.padEnd(16)}${counted(count).padStart(9)}  ${meaning}`;
    });
  const title = `Replayed ${counted(gameTotal(counts), 'session')} of ${printable(location)} in ${seconds.toFixed(1)} s`;
  return [title, '', ...rows].join('\n');
}
