// Plain text, for the server's pages, the browser's scripts and the commands alike.

import { npubEncode } from 'nostr-tools/nip19';
import type { GameView } from '../../client/game/api.js';
import { LAST_SECOND_OF_9999 } from '../../shared/clock.js';
import type { Period, Seat, Verdict } from '../../shared/module/abi.js';
import { counted, printable } from '../../shared/printable.js';

export const SEAT_NAMES: Readonly<Record<Seat, string>> = { first: 'First', second: 'Second' };

const MAX_LABEL_LENGTH = 120;
const DAY = 86_400;

/** In UTC. A signer may claim a time that no calendar holds. */
export function timeText(seconds: number, precision: 'day' | 'second' = 'second'): string {
  if (seconds > LAST_SECOND_OF_9999) return 'after the year 9999';
  return new Date(seconds * 1000)
    .toISOString()
    .slice(0, precision === 'day' ? 10 : 19)
    .replace('T', ' ');
}

export function durationText(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** As a clock shows it: `1:05`, `2:01:05`, or from two days on `3 d 4 h`. */
export function clockText(seconds: number): string {
  if (seconds < 0) return `−${clockText(-seconds)}`;
  if (seconds >= 2 * DAY) return `${Math.floor(seconds / DAY)} d ${Math.floor(seconds / 3600) % 24} h`;
  const two = (value: number): string => String(value).padStart(2, '0');
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours > 0 ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

/** Exact, in the largest unit that divides it. */
function spanText(seconds: number): string {
  if (seconds % DAY === 0) return counted(seconds / DAY, 'day');
  if (seconds % 3600 === 0) return `${seconds / 3600} h`;
  return seconds % 60 === 0 ? `${seconds / 60} min` : `${seconds} s`;
}

function periodText([duration, increment, plies]: Period): string {
  if (duration === 0 && increment && plies === 1) return `${spanText(increment)} a move`;
  const bank = duration >= DAY ? spanText(duration) : clockText(duration);
  return [bank, increment && `+ ${spanText(increment)} a move`, plies && `for ${counted(plies, 'move')}`]
    .filter(Boolean)
    .join(' ');
}

export function timeControlText(periods: readonly Period[]): string {
  return periods.map(periodText).join(', then ');
}

const ENDINGS: ReadonlyMap<string, string> = new Map([
  ...['checkmate', 'stalemate', 'repetition', 'resignation', 'agreement'].map(
    (status) => [status, `by ${status}`] as const,
  ),
  ['timeout', 'on time'],
  ['insufficient', 'by insufficient material'],
  ['nomove', 'with no move left'],
  ['movelimit', 'by the move limit'],
  ['movecap', 'at the longest game allowed'],
  ['line', 'with a line'],
  ['fullboard', 'on a full board'],
]);

/** As in `on time`. A module may have statuses of its own. */
function endingText(status: string): string {
  return ENDINGS.get(status) ?? `(${status})`;
}

function winnerText({ first, second }: Verdict['result']): string {
  return first === second ? 'Draw' : `${SEAT_NAMES[first > second ? 'first' : 'second']} player wins`;
}

export function verdictText({ result, status }: Verdict): string {
  return `${winnerText(result)}, ${result.first}–${result.second} (${status})`;
}

/** A verdict as the word of those who signed it, as in `Second player claims a win on time`. */
export function claimTitle({ result, status }: Verdict, signers: readonly Seat[]): string {
  const [signer = 'first', other] = new Set(signers);
  const winner = result.first > result.second ? 'first' : 'second';
  const win = !other && signer === winner ? 'a win' : `a win for the ${winner} player`;
  const who = other ? 'Both claim' : `${SEAT_NAMES[signer]} player claims`;
  return `${who} ${result.first === result.second ? 'a draw' : win} ${endingText(status)}`;
}

/** For a terminal or a log, as in `checkmate, first 100, second 0`. */
export function verdictLine(verdict: Verdict | null | undefined): string {
  if (!verdict) return 'no verdict';
  return `${printable(verdict.status, 32)}, first ${verdict.result.first}, second ${verdict.result.second}`;
}

export function verdictTitle({ result, status }: Verdict): string {
  return `${winnerText(result)} ${endingText(status)}`;
}

/** How a game stands, for the player in `seat` or else for a spectator. */
export function viewTitle({ verdict, turn }: Pick<GameView, 'verdict' | 'turn'>, seat?: Seat | null): string {
  if (verdict) {
    if (!seat || verdict.result[seat] === 50) return verdictTitle(verdict);
    return `${verdict.result[seat] > 50 ? 'You win' : 'You lose'} ${endingText(verdict.status)}`;
  }
  if (!turn) return 'The game is over';
  if (!seat) return `${SEAT_NAMES[turn]} player to move`;
  return turn === seat ? 'Your move' : 'Your opponent’s move';
}

export function ratingText(rating: number): string {
  return String(Math.round(rating));
}

export function shortHex(hex: string): string {
  return `${hex.slice(0, 12)}…${hex.slice(-4)}`;
}

export function shortKey(pubkey: string): string {
  const npub = npubEncode(pubkey);
  return `${npub.slice(0, 11)}…${npub.slice(-4)}`;
}

/** The first line of a Rule System's content is its label; a line too long for one stays in the notes. */
export function labelAndNotes({ content, game }: { content: string; game: string }): [string, string] {
  const text = content.trim();
  const [line = ''] = text.split(/[\r\n]/, 1);
  const isLabel = /[\p{L}\p{N}\p{S}]/u.test(line) && line.length <= MAX_LABEL_LENGTH;
  return isLabel ? [line.trim(), text.slice(line.length).trim()] : [`Rules of ${game}`, text];
}

/** Makes a sentence of a message in the style of the commands. A key or an address at its start keeps its case. */
export function sentence(text: string): string {
  return `${text.replace(/^[a-z](?=[a-z]*(?:[ ,]|$))/, (letter) => letter.toUpperCase())}.`;
}
