// The elements of a shown game, and what goes into them at each stage of its check.

import type { Judgement } from '../../../../shared/receipt/judgement.js';
import { isRefuted } from '../../../../shared/receipt/record.js';
import type { SessionEvents } from '../../../../shared/session/events.js';
import { type BoardState, type BoardView, captionOf, GameBoard } from '../../board/browser/game-board.js';
import { takeAwayButtons } from '../../board/browser/take-away.js';
import { firstFrame, type Scene } from '../../board/timeline.js';
import { element } from '../../browser/dom.js';
import type { PlayerNames } from '../../names.js';
import { claimsOf, playersOf, termsOf, titleOf, uncountedOf } from './cards.js';
import type { Replayed } from './game-checks.js';
import { drawOutcome, type Headline, judgedOutcome, type Vantage } from './outcome.js';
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

function earlierOf(frames: readonly Scene[], index: number): HTMLElement[] {
  const title = index === 0 ? 'Starting position' : `Move ${index} of ${frames.length - 1}`;
  const move = frames[index]?.move;
  return [element('h2', '', title), element('p', '', move ? captionOf(move) : '')];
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
  /** On a phone it lies over the verdict while an earlier move is in sight, since the list of moves is below the fold. */
  private readonly earlier: HTMLElement = withId('earlier', element('div', 'verdict'));
  private readonly saving: HTMLElement = element('section', 'card');
  private readonly title: HTMLElement = element('div', 'game-title');
  private readonly claims: HTMLElement = withId('claims', element('section', 'card'));
  private readonly receipts: HTMLElement = withId('receipts', element('div', ''));
  private readonly uncounted: HTMLElement = withId('uncounted', element('section', 'card'));
  private readonly terms: HTMLElement = element('section', 'card');
  private readonly button: HTMLButtonElement = withId('check', element('button', 'primary'));
  private readonly chooser: HTMLInputElement = element('input', '');
  private readonly offer: HTMLElement;
  private board?: GameBoard;
  private names: PlayerNames = {};
  private frames: readonly Scene[] = [];
  private linking?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly root: HTMLElement,
    private readonly playerPages: string | undefined,
    { onAsked, onNamed }: ReaderActions,
  ) {
    const invitation = 'Have the module? Choose its file; it stays on your device.';
    this.offer = withId('own-module', element('label', '', invitation, this.chooser));
    Object.assign(this.chooser, { type: 'file', accept: '.wasm' });
    this.chooser.addEventListener('change', onAsked);
    this.button.addEventListener('click', onAsked);
    this.verdict.setAttribute('role', 'status');
    for (const part of [this.offer, this.title, this.claims, this.uncounted, this.terms, this.saving])
      part.hidden = true;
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
      element('div', 'stack', this.saving, this.terms),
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
  introduce(
    events: SessionEvents,
    names: PlayerNames,
    ratings: Record<string, number | undefined> = {},
  ): void {
    if (this.board) return;
    this.names = names;
    const { session } = events;
    const players = playersOf(session, this.names, this.playerPages);
    for (const seat of ['first', 'second'] as const) players[seat].rating = ratings[session.players[seat]];
    const onShown = (index: number, isChosen: boolean): void => {
      const last = this.frames.length - 1;
      if (isChosen) this.link(index < last ? index : undefined);
      this.fill(this.earlier, index < last ? earlierOf(this.frames, index) : []);
    };
    this.board = new GameBoard({
      players,
      lead: element('div', 'layers', this.verdict, this.earlier),
      onShown,
    });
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
    judgement: Judgement,
    vantage: Vantage,
    now?: () => number,
  ): void {
    const { replay, view } = judged;
    const { first, second } = replay.ongoing?.ifConcludedBy ?? {};
    const hasFlagged = [first, second].some((verdict) => verdict?.status === 'timeout');
    const isShown = !isRefuted(judgement.vouching);
    this.fill(this.claims, isShown ? claimsOf(events, replay, judgement) : claimsOf(events));
    this.fill(this.receipts, receiptsOf(judgement.vouching, events, vantage.trust));
    const ending = isShown ? { view: hasFlagged ? outOfTime(view) : view, now } : {};
    this.showMoves(judged, judgedOutcome(replay, judgement, vantage), ending);
    const sheet = {
      ...replay,
      names: this.names,
      frames: judged.frames,
      judgement,
      verdict: isShown ? replay.verdict : null,
    };
    const buttons = element('p', 'row', ...takeAwayButtons(sheet));
    this.fill(this.saving, [element('h2', '', 'Take it with you'), buttons]);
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
    this.fill(this.uncounted, uncountedOf(replay, late));
    this.frames = frames;
    this.board?.show({ frames, ...(isWhole && ending) });
    if (isFirst) this.followLink();
  }

  private showUnreplayed(events: SessionEvents): void {
    this.root.dataset.state = 'read';
    this.fill(this.claims, claimsOf(events));
    for (const part of [this.uncounted, this.receipts, this.saving]) this.fill(part, []);
    this.frames = [];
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
    for (const part of [this.title, this.claims, this.receipts, this.uncounted, this.terms, this.saving])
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

  /**
   * The last move has no number, so that a reload goes on following the game. Safari refuses more than about ten changes of
   * the address a second, and a held key makes thirty.
   */
  private link(index: number | undefined): void {
    const address = Object.assign(new URL(location.href), { hash: index ?? '' });
    clearTimeout(this.linking);
    this.linking = setTimeout(() => history.replaceState(null, '', address), 150);
  }
}
