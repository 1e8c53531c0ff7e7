// The script of a game's page: replays the game in the reader's browser.

import { npubEncode } from 'nostr-tools/nip19';
import { unixSeconds } from '../../../shared/clock.js';
import { checkRuleSystem, notesOnWork } from '../../../shared/module/checks.js';
import { withHost } from '../../../shared/module/worker.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { hasValidSignature, type SignatureCheck } from '../../../shared/nostr/signature.js';
import { counted, printable } from '../../../shared/printable.js';
import { gatherSession } from '../../../shared/session/events.js';
import {
  type CheckedConclusion,
  type PlayedMove,
  type Replay,
  replaySession,
} from '../../../shared/session/replay.js';
import { sourceOverList } from '../../../shared/session/source.js';
import { clockText, labelAndNotes, SEAT_NAMES, verdictText } from '../wording.js';
import { demandPageAgrees, type Outcome, onCheck, type Run } from './check-panel.js';
import { element, find } from './dom.js';
import { downloadEvents } from './download.js';
import { authenticEvent, runModuleSteps, signerText } from './rule-system-steps.js';
import { BROWSER_SANDBOX } from './sandbox-host.js';

const MS_BETWEEN_PAINTS = 100;
const MAX_SHOWN_UNPLAYED = 200;

/** A long game takes seconds, so the page gets turns to draw and to take input. */
function pacedCheck(say: (detail: string) => void): SignatureCheck {
  let checked = 0;
  let paintedAtMs = performance.now();
  return async (event: NostrEvent) => {
    checked++;
    if (performance.now() - paintedAtMs > MS_BETWEEN_PAINTS) {
      say(`${counted(checked, 'signature')} checked`);
      await new Promise((resolve) => setTimeout(resolve));
      paintedAtMs = performance.now();
    }
    return hasValidSignature(event);
  };
}

/** Puts the moves that this browser has checked in the place of those that the server listed. */
function showMoves({ moves, unplayed, unlisted, session }: Replay): void {
  const row = ({ step, seat, move, draw, at }: PlayedMove, counts: boolean): HTMLElement => {
    const remarks = [
      ...(draw ? [' ', element('span', 'badge', 'offers a draw')] : []),
      ...(counts ? [] : [' ', element('span', 'badge warn', 'does not count')]),
    ];
    return element(
      'tr',
      '',
      element('td', '', String(step)),
      element('td', '', SEAT_NAMES[seat]),
      element('td', '', element('code', '', printable(move)), ...remarks),
      element('td', '', clockText(at - session.start)),
    );
  };
  find('#moves tbody').replaceChildren(
    ...moves.map((move) => row(move, true)),
    ...unplayed.slice(0, MAX_SHOWN_UNPLAYED).map((move) => row(move, false)),
  );
  const rest = Math.max(unplayed.length - MAX_SHOWN_UNPLAYED, 0) + (unlisted?.unplayed ?? 0);
  const more = rest > 0 ? ` Not shown: ${counted(rest)} more that do not count.` : '';
  find('#moves > p').textContent = `In the order of play, as this browser replayed them.${more}`;
}

function falseClaimText({ seat, claimed, expected }: CheckedConclusion): string {
  const truth = expected ? `“${verdictText(expected)}”` : 'no verdict';
  return `The ${seat} player’s claim “${verdictText(claimed)}” is false: at that time the module gives ${truth}.`;
}

function outcomeOf({ outcome, verdict, conclusions }: Replay): Outcome {
  const title = verdict ? `${verdictText(verdict)}.` : 'No verdict yet.';
  const falseClaim = conclusions.find(({ agrees }) => !agrees);
  if (falseClaim) return { tone: 'bad', title, detail: falseClaimText(falseClaim) };
  if (outcome === 'confirmed') return { tone: 'good', title, detail: 'The published conclusion agrees.' };
  return { tone: verdict ? 'good' : 'warn', title, detail: 'Neither player has concluded the game.' };
}

async function replay(run: Run): Promise<Outcome> {
  const { source, game } = await run.step('Events and signatures', async (say) => {
    const source = await sourceOverList(run.id, () => downloadEvents('events.jsonl'), true);
    const game = await gatherSession(run.id, source, pacedCheck(say));
    const { plies, conclusions, dropped, session } = game;
    const [first, second] = [npubEncode(session.players.first), npubEncode(session.players.second)];
    demandPageAgrees({ 'first player': first, 'second player': second });
    const found = `${counted(plies.count(), 'move')} and ${counted(conclusions.count(), 'conclusion')}`;
    const { listed, unlisted } = dropped;
    const left = listed[0]
      ? `; ${counted(listed.length + unlisted, 'event')} dropped (${listed[0].reason})`
      : '';
    say(`${found}${left}\nfirst: ${first}\nsecond: ${second}`);
    return { source, game };
  });
  const ruleSystem = await run.step('Rule System', async (say) => {
    const event = await authenticEvent(game.session.rules, source);
    const read = checkRuleSystem(event, { minBits: 0 });
    say([`“${labelAndNotes(read)[0]}”, ${signerText(event)}`, ...notesOnWork(event)].join('\n'));
    return read;
  });
  const bytes = await runModuleSteps(run, ruleSystem);
  return run.step('Replay', async (say) => {
    const result = await withHost(BROWSER_SANDBOX, bytes, (host) => replaySession(host, game, unixSeconds()));
    const { moves, unplayed, notes } = result;
    const passedOver = unplayed.length > 0 ? `, ${counted(unplayed.length)} passed over` : '';
    say([`${counted(moves.length, 'move')} played${passedOver}`, ...notes].join('\n'));
    showMoves(result);
    return outcomeOf(result);
  });
}

onCheck(replay, {
  ifProven: { title: 'No verdict.', detail: 'The game or its Rule System does not conform.' },
  ifUnknown: { title: 'Not replayed.', detail: 'This proves nothing about the game itself.' },
});
