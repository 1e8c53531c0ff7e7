// The text that `inspect` prints.

import type { Revision } from '../../publisher/inspect/against.js';
import { show } from '../../publisher/inspect/findings.js';
import type { Ending, RelayComparison } from '../../publisher/inspect/relay-games.js';
import type { Report } from '../../publisher/inspect/report.js';
import type { Change } from '../../publisher/inspect/revision.js';
import type { Description } from '../../shared/module/abi.js';
import { isRecord } from '../../shared/nostr/event.js';
import { counted, formatBytes, printable } from '../../shared/printable.js';
import { checkRow, type Row, rows } from './rows.js';

const HEADINGS = { passed: 'passed', failed: 'FAILED', unknown: 'could not be checked' };
/** `--json` has the rest. */
const MAX_LINES = 60;
const MAX_INLINE_LENGTH = 100;

function atMost(lines: readonly string[]): string[] {
  if (lines.length <= MAX_LINES) return [...lines];
  return [...lines.slice(0, MAX_LINES), `and ${counted(lines.length - MAX_LINES)} more, which --json lists`];
}

/** A line for each member, down to where a value fits on one. */
function parameterLines(value: Record<string, unknown>, path: readonly string[] = []): string[] {
  return Object.entries(value).flatMap(([name, member]) => {
    const isOpened = isRecord(member) && path.length < 2 && JSON.stringify(member).length > MAX_INLINE_LENGTH;
    if (isOpened) return parameterLines(member, [...path, name]);
    return `${printable([...path, name].join('.'), 80)} = ${show(member, MAX_INLINE_LENGTH)}`;
  });
}

function descriptionRows(description: Description): Row[] {
  const { game, abi, kernel, max_step, positions, variants, parameters } = description;
  const pairings = Object.keys(positions);
  const names = new Set([...Object.keys(variants), ...pairings.flatMap((pairing) => pairing.split('/'))]);
  return [
    ['game', game],
    ['abi', abi],
    ['kernel', kernel && printable(kernel)],
    ['variants', `${printable([...names].join(', '))}; ${counted(pairings.length, 'initial position')}`],
    ['max_step', String(max_step)],
    ['parameters', atMost(parameterLines(parameters))],
  ];
}

export function inspectReport(report: Report, ruleSystem?: string): string {
  const { status, digest, size, description, checks, vectors, games, plies, seed } = report;
  const indent = ' '.repeat(19);
  const fileLines = vectors.flatMap(({ name, vectors: all, passed, failures }) => [
    `${indent}${printable(name)}: ${passed} of ${all}`,
    ...failures.map(({ id, detail }) => `${indent}  ${id}: ${detail}`),
  ]);
  const played = `${counted(games, 'game')}, ${counted(plies, 'ply', 'plies')}, seed ${printable(seed)}`;
  return [
    `${HEADINGS[status]} ${digest}`,
    ...rows([
      ['rules', ruleSystem],
      ['size', formatBytes(size)],
      ...(description ? descriptionRows(description) : []),
      ['played', games > 0 && played],
    ]),
    '',
    ...checks.flatMap(({ name, outcome, detail, request }) => [
      checkRow(outcome, name, detail),
      ...(request ? [`${indent}at the request ${printable(request, 300)}`] : []),
      ...(name === 'vectors' ? fileLines : []),
    ]),
  ].join('\n');
}

function changeLine(change: Change): string {
  return `${printable(change.path, 120)}: ${show(change.old)} -> ${show(change.new)}`;
}

function endingText(ending: Ending): string {
  if ('unplayable' in ending) return `no game (${printable(ending.unplayable)})`;
  const { verdict, plies, outcome } = ending;
  const end = verdict ? `${verdict.status} ${verdict.result.first}-${verdict.result.second}` : 'ongoing';
  return `${end} after ${counted(plies, 'ply', 'plies')} (${outcome})`;
}

function relayLines({ relay, games, differing, unchecked, unknown }: RelayComparison): string[] {
  return [
    `${printable(relay)}: ${counted(differing.length)} of ${counted(games, 'game')} would end differently`,
    ...(unknown ? [`not all its games could be checked: ${printable(unknown)}`] : []),
    ...differing.map((game) => `${game.id}: ${endingText(game.old)} -> ${endingText(game.new)}`),
    ...unchecked.map(({ id, reason }) => `${id} could not be checked: ${printable(reason)}`),
  ];
}

export function revisionReport(revision: Revision): string {
  const { digest, changes, games, disagreeing, shortest, relays, unknown } = revision;
  const compared = `the two disagree on ${disagreeing || 'none'} of the ${counted(games, 'game')} played`;
  const example = shortest && [
    `the shortest is of ${printable(shortest.pairing, 80)}, in ${counted(shortest.moves.length, 'ply', 'plies')}: ${printable(shortest.moves.join(' '), 20_000)}`,
    `then they differ in ${shortest.op}:`,
    ...shortest.changes.map((change) => `  ${changeLine(change)}`),
  ];
  return [
    `against ${digest} (old -> new)`,
    ...rows([
      ['describe', changes.length > 0 || unknown ? atMost(changes.map(changeLine)) : 'no change'],
      ['games', games > 0 && atMost([compared, ...(example ?? [])])],
      ...relays.map((relay): Row => ['relay', atMost(relayLines(relay))]),
      ['?', unknown && `the comparison could not be finished: ${printable(unknown)}`],
    ]),
  ].join('\n');
}
