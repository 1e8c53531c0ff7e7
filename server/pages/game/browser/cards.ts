// The parts of a game's page that are words: its title, its terms, the claims and the moves that do not count.

import { npubEncode } from 'nostr-tools/nip19';
import type { Conclusion, Seat } from '../../../../shared/module/abi.js';
import { counted, printable } from '../../../../shared/printable.js';
import { type Judgement, statesVerdict } from '../../../../shared/receipt/judgement.js';
import type { SessionEvents } from '../../../../shared/session/events.js';
import type { CheckedConclusion, PlayedMove, Replay } from '../../../../shared/session/replay.js';
import type { GameSession } from '../../../../shared/session/session.js';
import { type BySeat, SEATS, seatOf } from '../../../../shared/session/tags.js';
import { nameElement, type PlayerLabel } from '../../board/browser/player-bar.js';
import { plainMove } from '../../board/moves.js';
import { element } from '../../browser/dom.js';
import { checkItem } from '../../browser/steps.js';
import type { PlayerNames } from '../../names.js';
import { clockText, SEAT_NAMES, shortKey, timeControlText, timeText, verdictText } from '../../wording.js';

const MAX_UNCHECKED_CLAIMS = 10;
const MAX_SHOWN_UNPLAYED = 200;

export function playersOf(
  { players, variants }: GameSession,
  names: PlayerNames,
  pages?: string,
): BySeat<PlayerLabel> {
  const player = (seat: Seat): PlayerLabel => {
    const [name, key] = [names[players[seat]], shortKey(players[seat])];
    const page = pages && `${pages}${players[seat]}`;
    return name ? { name, about: [variants[seat], key], page } : { name: key, about: [variants[seat]], page };
  };
  return { first: player('first'), second: player('second') };
}

export function titleOf(session: GameSession, { first, second }: BySeat<PlayerLabel>): HTMLElement[] {
  const versus = element('span', 'versus', 'against');
  const when = ` · ${timeControlText(session.timeControl)} · ${timeText(session.start, 'day')}`;
  return [
    element('h1', '', nameElement(first), ' ', versus, ' ', nameElement(second)),
    element('p', 'muted', element('span', 'game', session.game), when),
  ];
}

export function termsOf({ session, timingKey }: SessionEvents): HTMLElement[] {
  const fact = (name: string, value: Node | string): HTMLElement[] => [
    element('dt', '', name),
    element('dd', '', value),
  ];
  const code = (text: string): HTMLElement => element('code', '', text);
  const { players, variants, timing } = session;
  const facts = [
    ...SEATS.flatMap((seat) =>
      fact(`${SEAT_NAMES[seat]} player, ${variants[seat]}`, code(npubEncode(players[seat]))),
    ),
    ...fact('Began', `${timeText(session.start)} UTC`),
    ...fact('Time control', timeControlText(session.timeControl)),
    ...(timingKey ? fact('Timed by', code(npubEncode(timingKey))) : []),
    // A key vouches for the game, and never for the address.
    ...fact(
      timingKey ? 'The players’ address for it' : 'Timed by',
      code(printable('relay' in timing ? timing.relay : timing.timestamper, 200)),
    ),
    ...fact('Session', code(session.id)),
  ];
  return [element('h2', '', 'Terms'), element('dl', 'facts', ...facts)];
}

function claimItem(
  session: GameSession,
  claim: Conclusion,
  checked: CheckedConclusion | undefined,
  replay: Replay | undefined,
  judgement: Judgement | undefined,
): HTMLElement {
  const who = `Claimed by the ${seatOf(session.players, claim.signer)} player at ${clockText(claim.created_at - session.start)}.`;
  const said = verdictText(claim);
  if (!checked || !replay) return checkItem('warn', `Not checked: ${said}`, who);
  if (judgement?.isConfirmed && statesVerdict(replay, checked))
    return checkItem(
      'good',
      `True: ${said}`,
      `${who}${checked.canonical ? ' It closes the game.' : ''}`,
      'True',
    );
  if (judgement?.isConfirmed && checked.agrees)
    return checkItem('warn', `Too late: ${said}`, `${who} An earlier conclusion had closed the game.`);
  const truth = checked.expected ? `“${verdictText(checked.expected)}”` : 'no verdict';
  if (checked.overtaken)
    return checkItem(
      'warn',
      `Overtaken: ${said}`,
      `${who} A move was on its way, and with it the module gives ${truth}.`,
    );
  return judgement?.falseClaims.includes(claim.id)
    ? checkItem('bad', `False: ${said}`, `${who} At that time the module gives ${truth}.`, 'False')
    : checkItem('warn', `Not judged: ${said}`, `${who} For the events at hand the module gives ${truth}.`);
}

/** Every conclusion that the module has judged, and the first few of the others. */
export function claimsOf(
  { session, conclusions }: SessionEvents,
  replay?: Replay,
  judgement?: Judgement,
): HTMLElement[] {
  const checked = new Map(replay?.conclusions.map((conclusion) => [conclusion.id, conclusion]));
  const shown = conclusions
    .sorted()
    .filter(({ id }, index) => checked.has(id) || index < MAX_UNCHECKED_CLAIMS);
  const rest = conclusions.count() - shown.length;
  const remark =
    shown.length === 0
      ? 'Neither player has published a conclusion.'
      : rest > 0 && `Not shown: ${counted(rest)} more.`;
  return [
    element('h2', '', 'Claims'),
    element(
      'ul',
      'checks',
      ...shown.map((claim) => claimItem(session, claim, checked.get(claim.id), replay, judgement)),
    ),
    ...(remark ? [element('p', 'muted', remark)] : []),
  ];
}

/** The module gives no reason, so this tells only what the order of the turns does. */
function whyUncounted({ step, seat }: PlayedMove, { moves, verdict }: Replay): string {
  const index = 2 * (step - 1) + SEATS.indexOf(seat);
  if (index > moves.length) return verdict ? 'its turn never came' : 'a premove, which waits for its turn';
  if (index < moves.length) return 'illegal, resent or superseded';
  return verdict ? 'illegal, or too late' : 'illegal';
}

export function uncountedOf(replay: Replay, late: PlayedMove | undefined): HTMLElement[] {
  const { unlisted, session } = replay;
  const unplayed = late ? [late, ...replay.unplayed] : replay.unplayed;
  if (unplayed.length === 0) return [];
  const items = unplayed.slice(0, MAX_SHOWN_UNPLAYED).map((one) => {
    const why = one === late ? 'the time had run out' : whyUncounted(one, replay);
    const when = `, the ${one.seat} player’s move ${one.step}, at ${clockText(one.at - session.start)}: ${why}`;
    return element('li', '', element('code', '', plainMove(one.move)), when);
  });
  const rest = unplayed.length - items.length + (unlisted?.unplayed ?? 0);
  return [
    element('h2', '', 'Moves that were not played'),
    element('ul', 'uncounted', ...items),
    ...(rest > 0 ? [element('p', 'muted', `Not shown: ${counted(rest)} more.`)] : []),
  ];
}
