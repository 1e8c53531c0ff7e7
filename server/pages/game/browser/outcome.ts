// Says in a few words what the checks of a game have found.

import { npubEncode } from 'nostr-tools/nip19';
import type { GameView } from '../../../../client/game/api.js';
import { messageOf } from '../../../../shared/failure.js';
import type { Verdict } from '../../../../shared/module/abi.js';
import { counted } from '../../../../shared/printable.js';
import { isDoubt, type Judgement, Unverified, wordFor } from '../../../../shared/receipt/judgement.js';
import { isRefuted } from '../../../../shared/receipt/record.js';
import type { Trust } from '../../../../shared/receipt/trust.js';
import { turnAfter } from '../../../../shared/session/drafts.js';
import { isSameVerdict } from '../../../../shared/session/referee.js';
import type { Replay } from '../../../../shared/session/replay.js';
import { element } from '../../browser/dom.js';
import { isProof, markOf, type Tone } from '../../browser/steps.js';
import { SEAT_NAMES, sentence, timeText, verdictTitle, viewTitle } from '../../wording.js';

export interface Headline {
  /** Without one, nothing is known for or against the game. */
  tone?: Tone | 'running';
  title: string;
  lines: readonly string[];
}

/** What the page knows beside the events. */
export interface Vantage {
  trust: Trust;
  /** In Unix seconds. */
  now: number;
  /** At the timing relay only. Unless `live`, moves may be missing. */
  connection?: Exclude<GameView['connection'], 'stale'>;
}

const LOST: Readonly<Record<string, string>> = {
  offline: 'Moves may be missing. The page goes on by itself once the server answers.',
  stopped: 'Moves may be missing. Load the page again to go on.',
};

const INVITATION = 'If you know which key to expect, name it under Receipts.';

export const CHECKING: Headline = { tone: 'running', title: 'Checking the game…', lines: [] };

export const AWAITING_CONSENT: Headline = {
  title: 'Not replayed yet',
  lines: [
    'These rules come from someone other than this server’s publishers. Their module can reach nothing from its sandbox, but it could use enough memory to crash this tab.',
  ],
};

export function failureOutcome(error: unknown): Headline {
  if (error instanceof Unverified)
    return { tone: 'warn', title: 'Unverified', lines: [sentence(error.reason)] };
  const reason = sentence(messageOf(error));
  return isProof(error)
    ? { tone: 'bad', title: 'No verdict', lines: ['The game or its Rule System does not conform.', reason] }
    : { tone: 'warn', title: 'Not replayed', lines: [reason, 'This proves nothing about the game itself.'] };
}

/** As in `the first player wins on time`. */
function clause(verdict: Verdict): string {
  return verdictTitle(verdict)
    .replace(/^Draw/, 'it is a draw')
    .replace(/^(First|Second)/, (seat) => `the ${seat.toLowerCase()}`);
}

function ifConcluded(who: string, verdict: Verdict | null): string[] {
  return verdict ? [`If ${who} concludes now, ${clause(verdict)}.`] : [];
}

function unfinished({ moves, ongoing, session }: Replay, { now, connection }: Vantage): Headline {
  const [isLive, lost] = [connection === 'live', LOST[connection ?? '']];
  if (lost) return { tone: 'warn', title: 'The connection is lost', lines: [lost] };
  if (now < session.start && session.createdAt < session.start)
    return {
      title: 'The game has yet to begin',
      lines: [`Its clocks start at ${timeText(session.start)} UTC.`],
    };
  const { first = null, second = null } = ongoing?.ifConcludedBy ?? {};
  const { seat: turn } = turnAfter(moves.length);
  if (first?.status === 'timeout' && isSameVerdict(first, second)) {
    const lines = ['There is no verdict.', ...ifConcluded('either player', first)];
    // A copy may have been made before the game went on.
    const title = isLive
      ? `${SEAT_NAMES[turn]} player is out of time`
      : 'Abandoned, as far as this record goes';
    return { tone: 'warn', title, lines };
  }

  const offer = moves.at(-1)?.draw ? ['A draw is on offer.'] : [];
  if (isLive)
    return { title: viewTitle({ verdict: null, turn }), lines: ['Live. There is no verdict yet.', ...offer] };
  const lines = [...ifConcluded('the first player', first), ...ifConcluded('the second player', second)];
  return { tone: 'warn', title: 'No verdict yet', lines };
}

function scoreText({ result }: Verdict): string {
  return `${result.first}–${result.second}`;
}

const uncapitalised = (text: string): string => text.charAt(0).toLowerCase() + text.slice(1);

function liesText({ conclusions }: Replay, { falseClaims }: Judgement): string {
  const liars = new Set(conclusions.filter(({ id }) => falseClaims.includes(id)).map(({ seat }) => seat));
  const who = liars.size > 1 ? 'both players' : `the ${[...liars][0]} player`;
  return `${falseClaims.length > 1 ? counted(falseClaims.length, 'false claim') : 'A false claim'} by ${who}`;
}

/** Keys and ids are cut short here, and stand whole among the receipts. An archive's reader would not know its key. */
function reasonLine({ reason }: Judgement, { store }: Trust): string {
  const own = store?.key && !store.isTimer && npubEncode(store.key);
  const told = own && reason.startsWith(own) ? `this server’s key ${reason}` : reason;
  return sentence(told.replace(/\b(npub1\w{6}|[0-9a-f]{8})\w{48,52}(\w{4})\b/g, '$1…$2'));
}

/** The word comes first, and then what the module says of the events at hand. */
function doubted(replay: Replay, judgement: Judgement, vantage: Vantage): Headline {
  const { verdict } = replay;
  const { outcome, vouching, dueAt } = judgement;
  const said = verdict
    ? { title: verdictTitle(verdict), lines: [`By the events at hand, ${scoreText(verdict)}.`] }
    : unfinished(replay, vantage);
  const reason = reasonLine(judgement, vantage.trust);
  // No receipt can cover what is still to come, so a game that goes on gets all that a named key can give.
  if (vantage.trust.named?.length && vouching.by && !verdict && replay.conclusions.length === 0)
    return {
      ...said,
      lines: [
        ...said.lines,
        `The key that you named vouches for it up to ${timeText(vouching.by.until)} UTC.`,
      ],
    };
  const advice = vouching.status === 'unknown-key' && dueAt === undefined ? [INVITATION] : [];
  return {
    tone: 'warn',
    title: `${wordFor(outcome)}: ${uncapitalised(said.title)}`,
    lines: [...said.lines, reason, ...advice],
  };
}

export function judgedOutcome(replay: Replay, judgement: Judgement, vantage: Vantage): Headline {
  const { verdict, conclusions } = replay;
  const reason = reasonLine(judgement, vantage.trust);
  if (isRefuted(judgement.vouching))
    return { tone: 'bad', title: 'Unverified: it fails against its receipt', lines: [reason] };
  if (isDoubt(judgement.outcome)) return doubted(replay, judgement, vantage);
  const lies = judgement.outcome === 'disputed' ? liesText(replay, judgement) : undefined;
  if (!verdict) {
    const standing = unfinished(replay, vantage);
    return lies ? { tone: 'bad', title: lies, lines: [...standing.lines, reason] } : standing;
  }
  const said =
    conclusions.length > 0 ? 'The published conclusion agrees.' : 'Neither player has concluded the game.';
  const beside = lies ? `, despite ${uncapitalised(lies)}.` : `. ${said}`;
  return {
    tone: 'good',
    title: verdictTitle(verdict),
    lines: [`Confirmed, ${scoreText(verdict)}${beside}`, reason],
  };
}

export function drawOutcome(
  box: HTMLElement,
  { tone, title, lines }: Headline,
  ...more: HTMLElement[]
): void {
  const heading = element('h2', tone ?? '', ...(tone ? [markOf(tone)] : []), title);
  box.dataset.tone = tone ?? 'none';
  box.replaceChildren(heading, ...lines.map((line) => element('p', '', line)), ...more);
}
