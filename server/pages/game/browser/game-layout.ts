// The elements of a shown game, and what goes into them at each stage of its check.

import type { Judgement } from '../../../../shared/receipt/judgement.js';
import { isRefuted } from '../../../../shared/receipt/record.js';
import type { Trust } from '../../../../shared/receipt/trust.js';
import type { SessionEvents } from '../../../../shared/session/events.js';
import { type BoardState, type BoardView, GameBoard } from '../../board/browser/game-board.js';
import { firstFrame } from '../../board/timeline.js';
import { element } from '../../browser/dom.js';
import { claimsOf, type PlayerNames, playersOf, termsOf, titleOf, uncountedOf } from './cards.js';
import type { Replayed } from './game-checks.js';
import { drawOutcome, type Headline, judgedOutcome } from './outcome.js';
import { receiptsOf, witnessForm } from './receipt.js';

function withId<T extends HTMLElement>(id: string, made: T): T {
  made.id = id;
  return made;
}

function card(title: string, explanation: string, ...content: HTMLElement[]): HTMLElement {
  return element('section', 'card', element('h2', '', title), element('p', 'muted', explanation), ...content);
}

/** A link to a move ends in its number, counting both players' moves. */
function linkedMove(): number | undefined {
  return /^#\d{1,6}$/.test(location.hash) ? Number(location.hash.slice(1)) : undefined;
}

function outOfTime(view: BoardView): BoardView {
  const { turn, allowances } = view;
  return { ...view, deadline: null, allowances: turn && allowances && { ...allowances, [turn]: 0 } };
}

export interface ReaderActions {
  /** The reader wants the module to run. */
  onAsked(): void;
  onNamed(keys: string[]): void;
}

export class GameLayout {
  readonly steps: HTMLElement = withId('checks', element('ol', 'checks'));
  private readonly verdict: HTMLElement = withId('outcome', element('div', 'verdict'));
  private readonly title: HTMLElement = element('div', 'game-title');
  private readonly claims: HTMLElement = withId('claims', element('section', 'card'));
  private readonly receipts: HTMLElement = withId('receipts', element('div', ''));
  private readonly uncounted: HTMLElement = withId('uncounted', element('section', 'card'));
  private readonly terms: HTMLElement = element('section', 'card');
  private readonly button: HTMLButtonElement = withId('check', element('button', 'primary'));
  private readonly chooser: HTMLInputElement = element('input', '');
  private readonly offer: HTMLElement;
  private board?: GameBoard;
  private linking?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly root: HTMLElement,
    private readonly names: PlayerNames,
    private readonly playerPages: string | undefined,
    { onAsked, onNamed }: ReaderActions,
  ) {
    const invitation = 'Have the module? Choose its file; it stays on your device.';
    this.offer = withId('own-module', element('label', '', invitation, this.chooser));
    Object.assign(this.chooser, { type: 'file', accept: '.wasm' });
    this.chooser.addEventListener('change', onAsked);
    this.button.addEventListener('click', onAsked);
    this.verdict.setAttribute('role', 'status');
    for (const part of [this.offer, this.title, this.claims, this.uncounted, this.terms]) part.hidden = true;
    const witness = witnessForm((keys) => {
      onNamed(keys);
      this.verdict.scrollIntoView({ block: 'center' });
    });
    const how =
      'Your browser checks every signature, then has the game’s own module judge the moves in a sandbox.';
    const why = 'A receipt is a server’s signed word that no move is missing or backdated.';
    const checks = card('Checks', how, this.steps, this.offer);
    const receipts = card('Receipts', why, this.receipts, witness);
    const columns = [
      element('div', 'stack', this.claims, receipts, checks, this.uncounted),
      element('div', 'stack', this.terms),
    ];
    root.classList.add('game-view');
    root.dataset.state = 'reading';
    root.replaceChildren(this.title, this.verdict, element('div', 'columns', ...columns));
    addEventListener('hashchange', () => this.followLink());
  }

  get ownModule(): File | undefined {
    return this.chooser.files?.[0];
  }

  /** A file that failed is dropped, so that the next run asks the server again. */
  offerOwnModule(): void {
    this.chooser.value = '';
    this.offer.hidden = false;
  }

  say(outcome: Headline, ...more: HTMLElement[]): void {
    drawOutcome(this.verdict, outcome, ...more);
  }

  /** Shows what the signed events say by themselves. */
  introduce(events: SessionEvents): void {
    if (this.board) return;
    const { session } = events;
    const players = playersOf(session, this.names, this.playerPages);
    const onShown = (index: number, isChosen: boolean): void => {
      if (isChosen) this.link(index);
    };
    this.board = new GameBoard({ players, lead: this.verdict, onShown });
    this.fill(this.title, titleOf(session, players));
    this.fill(this.terms, termsOf(events));
    this.title.after(this.board.element);
    this.showUnreplayed(events);
  }

  /** `events` is undefined if even they could not be read. */
  showUnjudged(events: SessionEvents | undefined, outcome: Headline, action: string): void {
    if (events) this.showUnreplayed(events);
    else this.withdraw();
    this.button.textContent = action;
    this.say(outcome, this.button);
  }

  /** Where a receipt refutes the record, the moves can be looked at, but nobody has won. */
  showJudged(
    events: SessionEvents,
    judged: Replayed,
    trust: Trust,
    judgement: Judgement,
    now?: () => number,
  ): void {
    const { replay, view } = judged;
    const { first, second } = replay.ongoing?.ifConcludedBy ?? {};
    const hasFlagged = [first, second].some((verdict) => verdict?.status === 'timeout');
    const isShown = !isRefuted(judgement.vouching);
    this.fill(this.claims, isShown ? claimsOf(events, replay, judgement) : claimsOf(events));
    this.fill(this.receipts, receiptsOf(judgement.vouching, events, trust));
    const ending = isShown ? { view: hasFlagged ? outOfTime(view) : view, now } : {};
    this.showMoves(judged, judgedOutcome(replay, judgement, now !== undefined), ending);
  }

  private showMoves(
    { replay, frames }: Replayed,
    outcome: Headline,
    ending: Omit<BoardState, 'frames'>,
  ): void {
    const isFirst = this.root.dataset.state !== 'judged';
    const late = frames.at(-1)?.late;
    const isWhole = late !== undefined || frames.length > replay.moves.length;
    const shortfall = isWhole ? [] : [`The board can show only the first ${frames.length - 1} moves.`];
    this.root.dataset.state = 'judged';
    this.say({ ...outcome, lines: [...outcome.lines, ...shortfall] });
    this.fill(this.uncounted, uncountedOf(replay));
    this.board?.show({ frames, ...(isWhole && ending) });
    if (isFirst) this.followLink();
  }

  private showUnreplayed(events: SessionEvents): void {
    this.root.dataset.state = 'read';
    this.fill(this.claims, claimsOf(events));
    for (const part of [this.uncounted, this.receipts]) this.fill(part, []);
    // Until the module has spoken, the board has its shape and no pieces.
    const start = firstFrame(events.session, { variants: {} });
    const diagram = start.diagram && { ...start.diagram, pieces: new Map() };
    this.board?.show({ frames: [{ ...start, diagram }] });
  }

  /** Nothing that an earlier check found may stay beside a record that has turned out unreadable. */
  private withdraw(): void {
    this.root.dataset.state = 'unread';
    this.board?.close();
    this.board?.element.replaceWith(this.verdict);
    this.board = undefined;
    for (const part of [this.title, this.claims, this.receipts, this.uncounted, this.terms])
      this.fill(part, []);
  }

  private fill(part: HTMLElement, children: readonly HTMLElement[]): void {
    part.hidden = children.length === 0;
    part.replaceChildren(...children);
  }

  private followLink(): void {
    const index = linkedMove();
    if (index !== undefined && this.root.dataset.state === 'judged') this.board?.go(index);
  }

  /** Safari refuses more than about ten changes of the address a second, and a held key makes thirty. */
  private link(index: number): void {
    clearTimeout(this.linking);
    this.linking = setTimeout(() => history.replaceState(null, '', `#${index}`), 150);
  }
}
