// The text that `replay` prints for one game.

import { npubEncode } from 'nostr-tools/nip19';
import type { ReplayResult } from '../../games/replay/reading.js';
import { moveLines } from '../../server/pages/board/scoresheet.js';
import type { Scene } from '../../server/pages/board/timeline.js';
import { verdictLine } from '../../server/pages/wording.js';
import { counted, printable } from '../../shared/printable.js';
import { isDoubt, statesVerdict, wordFor } from '../../shared/receipt/judgement.js';
import type { CheckedConclusion } from '../../shared/session/replay.js';
import { SEATS } from '../../shared/session/tags.js';
import { type Row, rows } from './rows.js';

/** Of plies that did not count and events that were dropped; `--json` lists more. */
const MAX_LISTED = 10;
const ADVICE = 'Name a key with --witness, or judge a game that never had a receipt with --on-trust.';

const fields = (list: readonly Row[]): string[] => rows(list, 12, '');

export function conclusionText(conclusion: CheckedConclusion, result: ReplayResult): string {
  const { id, seat, claimed, agrees, canonical, expected, noVerdict } = conclusion;
  if (statesVerdict(result, conclusion)) return `agrees${canonical ? ' (canonical)' : ''}: ${id}, by ${seat}`;
  const truth = noVerdict ? `none (${noVerdict.replaceAll('_', ' ')})` : verdictLine(expected);
  const claim = `${id}, by ${seat}, claims ${verdictLine(claimed)}`;
  if (agrees) return `too late: ${claim}; an earlier conclusion had closed the game`;
  if (conclusion.overtaken)
    return `overtaken: ${claim}; a move was on its way, and with it the module gives ${truth}`;
  return result.falseClaims.includes(id)
    ? `FALSE: ${claim}; at that time the module gives ${truth}`
    : `not judged: ${claim}; for the events at hand the module gives ${truth}`;
}

function section(title: string, lines: readonly string[], unlisted: number = 0): string[] {
  if (lines.length + unlisted === 0) return [];
  const rest = Math.max(lines.length - MAX_LISTED, 0) + unlisted;
  const more = rest > 0 ? [`  and ${rest} more; --json lists ${unlisted > 0 ? 'some of ' : ''}them`] : [];
  return ['', title, ...lines.slice(0, MAX_LISTED), ...more];
}

function headline({ outcome, isConfirmed, falseClaims, reason, vouching }: ReplayResult): string[] {
  const lies = falseClaims.length > 0 ? `, with ${counted(falseClaims.length, 'false claim')}` : '';
  const word = outcome === 'disputed' && isConfirmed ? 'confirmed' : outcome;
  const lacksKey = outcome === 'unverified' && ['none', 'unknown-key'].includes(vouching.status);
  return [`${wordFor(word)}${lies}: ${reason}`, ...(lacksKey ? [ADVICE] : [])];
}

function positionLines({ position, ifConcludedBy }: NonNullable<ReplayResult['ongoing']>): string[] {
  const endings = SEATS.map((seat) => `if ${seat} concludes now: ${verdictLine(ifConcludedBy[seat])}`);
  return [printable(position), ...endings];
}

export function verdictLines(result: ReplayResult): string[] {
  const { outcome, verdict, ongoing, conclusions, reason, vouching, notes } = result;
  const said = verdict ? verdictLine(verdict) : 'none yet: the game is under way';
  return fields([
    ['Outcome', headline(result)],
    ['Verdict', isDoubt(outcome) ? `(${wordFor(outcome).toLowerCase()}) ${said}` : said],
    ['Position', ongoing ? positionLines(ongoing) : undefined],
    ['Conclusion', conclusions.length === 0 && 'none is published'],
    ...conclusions.map((one): Row => ['Conclusion', conclusionText(one, result)]),
    ['Receipt', !reason.startsWith(vouching.text) && vouching.text],
    ...notes.map((note): Row => ['Note', note]),
  ]);
}

/** What `rulekeep replay` prints for people. The verdict comes last, where a long game leaves it on screen. */
export function replayReport(result: ReplayResult, frames: readonly Scene[]): string {
  const { session, timingKey, ruleSystem, source, moves, unplayed, dropped, unlisted } = result;
  return [
    ...fields([
      ['Session', `${session.id} (${session.game})`],
      ['Rules', `${ruleSystem.id}, verified`],
      ['Publisher', npubEncode(ruleSystem.publisher)],
      ['Events', `${printable(source.location)}${source.isTimingRelay ? ' (the timing relay)' : ''}`],
      ['Timed by', timingKey ? `${npubEncode(timingKey)}, whom both players named` : undefined],
      ['First', `${npubEncode(session.players.first)} (${session.variants.first})`],
      ['Second', `${npubEncode(session.players.second)} (${session.variants.second})`],
    ]),
    '',
    ...(moves.length > 0 ? moveLines(moves, session.start, frames) : ['No move counts.']),
    ...section('Plies that did not count:', moveLines(unplayed, session.start), unlisted?.unplayed),
    ...section(
      'Dropped events:',
      dropped.map(({ id, kind, reason }) => `  ${id} (kind ${kind}): ${reason}`),
      unlisted?.dropped,
    ),
    '',
    ...verdictLines(result),
    ...section(
      'Events that are not vouched for:',
      result.vouching.notVouchedFor.map((id) => `  ${id}`),
    ),
  ].join('\n');
}
