// Writes a game down as plain text or as PGN, for the pages, the saved file and `replay` alike.

import { npubEncode } from 'nostr-tools/nip19';
import type { Verdict } from '../../../shared/module/abi.js';
import { printable } from '../../../shared/printable.js';
import { type Judgement, wordFor } from '../../../shared/receipt/judgement.js';
import type { PlayedMove } from '../../../shared/session/replay.js';
import type { GameSession } from '../../../shared/session/session.js';
import { SEATS } from '../../../shared/session/tags.js';
import type { PlayerNames } from '../names.js';
import { SEAT_NAMES, timeControlText, timeText, verdictTitle } from '../wording.js';
import { plainMove } from './moves.js';
import type { Scene } from './timeline.js';

export interface Scoresheet {
  session: GameSession;
  names: PlayerNames;
  /** The plies that count, and the `Timeline`'s frames of them. */
  moves: readonly PlayedMove[];
  frames: readonly Scene[];
  verdict: Verdict | null;
  /** Without one, the result is not confirmed. */
  judgement?: Pick<Judgement, 'isConfirmed' | 'outcome' | 'reason'>;
}

const CHESS_START = 'rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR';
const SAN = /^(O-O|O-O-O|[KQRBN]?[a-h]?[1-8]?x?[a-h][1-8](=[QRBN])?)[+#]?$/;
/** PGN's export format allows 79 characters on a line. */
const PGN_LINE = /(.{1,79})(?: |$)/g;

/** A move that has no frame is written as it was published. */
export function moveLines(
  moves: readonly PlayedMove[],
  start: number,
  frames: readonly Scene[] = [],
): string[] {
  return moves.map(({ id, step, seat, move, draw, at }, index) => {
    const time = `${at < start ? '' : '+'}${at - start} s`;
    const written = frames[index + 1]?.move?.short ?? plainMove(move);
    const isLate = frames.at(-1)?.late?.id === id;
    const remark = isLate ? '  (not played: the time had run out)' : draw ? '  (offers a draw)' : '';
    return `${String(step).padStart(5)}. ${seat.padEnd(6)} ${time.padStart(8)}  ${printable(written, 80)}${remark}`;
  });
}

export function termsLines(session: GameSession, names: PlayerNames): string[] {
  const players = SEATS.map((seat) => {
    const key = session.players[seat];
    const name = names[key] ? `${printable(names[key])}, ` : '';
    return `${SEAT_NAMES[seat]} player, ${session.variants[seat]}: ${name}${npubEncode(key)}`;
  });
  return [...players, `Time control: ${timeControlText(session.timeControl)}`, `Session: ${session.id}`];
}

function resultText({ verdict, judgement }: Scoresheet): string {
  const result = verdict ? verdictTitle(verdict) : 'There is no result yet';
  if (!judgement) return `${result}. Not confirmed: no receipt was checked.`;
  const { isConfirmed, outcome, reason } = judgement;
  const word = isConfirmed ? 'Confirmed' : `Not confirmed (${wordFor(outcome).toLowerCase()})`;
  return printable(`${result}. ${word}: ${reason}.`, 1000);
}

export function plainTextOf(sheet: Scoresheet): string {
  const { session, names, moves, frames } = sheet;
  const title = `A game of ${session.game}, begun ${timeText(session.start)} UTC`;
  const lines = moveLines(moves, session.start, frames);
  return [title, ...termsLines(session, names), '', ...lines, '', resultText(sheet), ''].join('\n');
}

/** Many readers know no escapes, so whatever could end a tag or a comment gives way to a sign like it. */
function pgnSafe(text: string): string {
  const likes: Record<string, string> = {
    '"': "'",
    '\\': '/',
    '{': '(',
    '[': '(',
    '}': ')',
    ']': ')',
    '%': '％',
  };
  return printable(text, 1000).replace(/["\\{}[\]%]/g, (sign) => likes[sign] ?? '');
}

function isChess({ session, moves, frames }: Scoresheet): boolean {
  // FEEN's marks for castling, the double step and the king are no part of the array.
  const array = session.position.split(' ', 1)[0]?.replace(/[-+^]/g, '');
  const isWhole = frames.length > moves.length || frames.at(-1)?.late !== undefined;
  return (
    SEATS.every((seat) => session.variants[seat] === 'chess') &&
    array === CHESS_START &&
    isWhole &&
    frames.every(({ move }) => !move || SAN.test(move.short))
  );
}

function pgnResult(verdict: Verdict | null): string {
  if (!verdict) return '*';
  const { first, second } = verdict.result;
  return first === second ? '1/2-1/2' : first > second ? '1-0' : '0-1';
}

/** Undefined unless both sides play chess. */
export function pgnOf(sheet: Scoresheet): string | undefined {
  if (!isChess(sheet)) return undefined;
  const { session, names, frames, verdict, judgement } = sheet;
  const { players, timeControl, start } = session;
  const [[duration = 0, increment, plies] = [], laterPeriod] = timeControl;
  const [day = '', time = '?'] = /^\d/.test(timeText(start)) ? timeText(start).split(' ') : ['????-??-??'];
  const tags = {
    Event: `A game of ${session.game}`,
    Site: 'relay' in session.timing ? session.timing.relay.slice(0, 200) : '?',
    Date: day.replaceAll('-', '.'),
    Round: '-',
    White: names[players.first] || npubEncode(players.first),
    Black: names[players.second] || npubEncode(players.second),
    Result: pgnResult(verdict),
    UTCTime: time,
    // PGN has no way to write byōyomi, so the last comment gives every time control in words.
    TimeControl: laterPeriod || plies ? '?' : `${duration}+${increment ?? 0}`,
    Termination: verdict ? (verdict.status === 'timeout' ? 'time forfeit' : 'normal') : 'unterminated',
    WhiteKey: npubEncode(players.first),
    BlackKey: npubEncode(players.second),
    Session: session.id,
    Confirmed: judgement?.isConfirmed ? 'yes' : 'no',
  };
  const moves = frames.flatMap(({ move }) =>
    move ? [move.seat === 'first' ? `${move.step}. ${move.short}` : move.short] : [],
  );
  const comment = pgnSafe(`${resultText(sheet)} Time control: ${timeControlText(timeControl)}.`);
  const header = Object.entries(tags).map(([name, value]) => `[${name} "${pgnSafe(value)}"]\n`);
  return `${header.join('')}\n${[...moves, `{${comment}}`, tags.Result].join(' ').replace(PGN_LINE, '$1\n')}\n`;
}
