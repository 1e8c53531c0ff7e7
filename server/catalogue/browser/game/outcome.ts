// Says in a few words what the checks of a game have found.

import { messageOf } from '../../../../shared/failure.js';
import type { Verdict } from '../../../../shared/module/abi.js';
import { counted } from '../../../../shared/printable.js';
import { isSameVerdict } from '../../../../shared/session/referee.js';
import type { Replay } from '../../../../shared/session/replay.js';
import { SEAT_NAMES, sentence, verdictTitle } from '../../wording.js';
import { element } from '../dom.js';
import { isProof, markOf, type Tone } from '../steps.js';

export interface Outcome {
  /** Without one, nothing is known for or against the game. */
  tone?: Tone | 'running';
  title: string;
  lines: readonly string[];
}

export const CHECKING: Outcome = { tone: 'running', title: 'Checking the game…', lines: [] };

export const AWAITING_CONSENT: Outcome = {
  title: 'Not replayed yet',
  lines: [
    'These rules come from someone other than this server’s publishers. Their module can reach nothing from its sandbox, but it could use enough memory to crash this tab.',
  ],
};

export function failureOutcome(error: unknown): Outcome {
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

function unfinished({ moves, ongoing }: Replay, isLive: boolean): Outcome {
  const { first = null, second = null } = ongoing?.ifConcludedBy ?? {};
  const mover = SEAT_NAMES[moves.at(-1)?.seat === 'first' ? 'second' : 'first'];
  if (first?.status === 'timeout' && isSameVerdict(first, second)) {
    const lines = ['There is no verdict.', ...ifConcluded('either player', first)];
    // A copy may have been made before the game went on.
    const title = isLive ? `${mover} player is out of time` : 'Abandoned, as far as this record goes';
    return { tone: 'warn', title, lines };
  }

  const offer = moves.at(-1)?.draw ? ['A draw is on offer.'] : [];
  if (isLive)
    return { title: `${mover} player to move`, lines: ['Live. There is no verdict yet.', ...offer] };
  const lines = [...ifConcluded('the first player', first), ...ifConcluded('the second player', second)];
  return { tone: 'warn', title: 'No verdict yet', lines };
}

function scoreText({ result }: Verdict): string {
  return `${result.first}–${result.second}`;
}

/** A red mark beside the true result would seem to deny it, so the title names the lie. */
function disputed(replay: Replay, isLive: boolean): Outcome {
  const { verdict, conclusions } = replay;
  const lies = conclusions.filter(({ agrees }) => !agrees);
  const liars = new Set(lies.map(({ seat }) => seat));
  const who = liars.size > 1 ? 'both players' : `the ${lies[0]?.seat} player`;
  const title = `${lies.length > 1 ? counted(lies.length, 'false claim') : 'A false claim'} by ${who}`;
  const lines = verdict
    ? [`By the rules, ${clause(verdict)}, ${scoreText(verdict)}.`]
    : unfinished(replay, isLive).lines;
  return { tone: 'bad', title, lines };
}

export function replayOutcome(replay: Replay, isLive: boolean): Outcome {
  const { outcome, verdict } = replay;
  if (outcome === 'disputed') return disputed(replay, isLive);
  if (!verdict) return unfinished(replay, isLive);
  const said =
    outcome === 'confirmed' ? 'The published conclusion agrees.' : 'Neither player has concluded the game.';
  return { tone: 'good', title: verdictTitle(verdict), lines: [`${scoreText(verdict)}. ${said}`] };
}

export function drawOutcome(box: HTMLElement, { tone, title, lines }: Outcome, ...more: HTMLElement[]): void {
  const heading = element('h2', tone ?? '', ...(tone ? [markOf(tone)] : []), title);
  box.dataset.tone = tone ?? 'none';
  box.replaceChildren(heading, ...lines.map((line) => element('p', '', line)), ...more);
}
