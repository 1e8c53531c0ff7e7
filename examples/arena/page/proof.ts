// Shows the rolls of a match, and the evidence for or against the house.

import type { Roll } from 'rulekeep/play';
import { checkMatch, logOf, type Match } from '../match.js';
import { byId, html, show } from './dom.js';

/** Each gives what stands in the log in place of the last two rolls of a turn. */
const TAMPERINGS: Record<string, (first: Roll, second: Roll) => Roll[]> = {
  change: (first, second) => [first, { ...second, value: (second.value % second.sides) + 1 }],
  omit: (_first, second) => [second],
  swap: (first, second) => [second, first],
  add: (first, second) => [first, first, second],
};

/** Edits this page's copy. The events on the relay stay as the house signed them. */
function tampered(match: Match, how: string): Match {
  const copy = structuredClone(match);
  const rolls = copy.turns.findLast((turn) => turn.rolls.length >= 2)?.rolls ?? [];
  const [first, second] = rolls.splice(-2) as [Roll, Roll];
  rolls.push(...(TAMPERINGS[how]?.(first, second) ?? []));
  return copy;
}

/** `wrong` is the position of a roll to mark. */
export function drawLog(match: Match, wrong?: number): void {
  const rolls = match.turns.flatMap((turn, number) => turn.rolls.map((roll) => ({ ...roll, turn: number })));
  const rows = rolls.map(({ turn, stream, index, sides, value }, position) => {
    const cells = [position + 1, turn, `${stream} #${index}`, `d${sides}`, value];
    return html(
      'tr',
      position === wrong ? 'wrong' : '',
      ...cells.map((cell) => html('td', '', String(cell))),
    );
  });
  byId('log').replaceChildren(...rows);
  show('roll-count', `${rows.length} rolls`);
  const scroller = byId('scroller');
  const row = wrong === undefined ? undefined : rows[wrong];
  scroller.scrollTop = row ? row.offsetTop - scroller.clientHeight / 2 : scroller.scrollHeight;
}

export function drawVerdict(match: Match): void {
  const { fault } = checkMatch(match);
  drawLog(match, fault?.position);
  const verified = `✓ Verified: the seed matches the commitment, and a replay gives the same ${logOf(match).length} rolls.`;
  show('verdict', fault ? `✗ Check failed: ${fault.message}.` : verified);
  byId('verdict').classList.toggle('good', !fault);
}

export function drawEvidence(id: string, relayUrl: string): void {
  show('match-id', id);
  show('command', `npx tsx examples/arena/verify.ts ${id} --relay ${relayUrl}`);
  show('evidence');
}

/** Brings the evidence up to the board, where a phone shows it too. With no text, it goes back. */
export function drawAccusation(text: string | undefined): void {
  byId('accusation').textContent = text ?? '';
  byId('accusation').hidden = text === undefined;
  byId(text === undefined ? 'ending' : 'accusation').after(byId('evidence'));
}

/** For a match that has ended and passed its check. */
export function drawEnding(match: Match): void {
  const seed = match.seed ?? '';
  show('seed', seed);

  show('ending');
  byId<HTMLAnchorElement>('rematch').search = new URLSearchParams({ seed, client: match.word }).toString();
  drawVerdict(match);

  const how = byId<HTMLSelectElement>('tampering');
  byId('tamper').addEventListener('click', () => {
    how.disabled = !how.disabled;
    show('tamper', how.disabled ? 'Restore the log' : 'Tamper with the log');
    drawVerdict(how.disabled ? tampered(match, how.value) : match);
  });
}
