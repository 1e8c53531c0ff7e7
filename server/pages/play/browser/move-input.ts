// Turns clicks, drags and keys on a board into one of the module's legal moves, or into a premove.

import type { Seat } from '../../../../shared/module/abi.js';
import type { GameBoard } from '../../board/browser/game-board.js';
import { type Choice, choicesAt } from '../../board/choices.js';
import type { Squares } from '../../board/moves.js';

const DRAG_PIXELS = 6;
const ARROWS: Readonly<Record<string, [right: number, down: number]>> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** A square, or a piece in hand. A new mark on a grid comes from nowhere. */
function originOf({ from, piece }: Squares): string {
  return from ?? (piece === undefined ? '' : `hand ${piece}`);
}

function placeOf({ dataset }: HTMLElement): string {
  return dataset.square ?? `hand ${dataset.piece}`;
}

interface InputHandlers {
  /** Gets several moves where they have the same squares, as in a promotion. */
  onChosen(choices: Choice[], isDragged: boolean): void;
  /** Any other touch of the board takes a premove back. */
  onPremove(squares: Squares | undefined): void;
}

export class MoveInput {
  private choices: Omit<Choice, 'move'>[] = [];
  /** Set in the opponent's turn. */
  private early?: { premove?: Squares };
  private selected: string = '';
  /** The one square that the Tab key stops at. */
  private cursor?: string;
  /** The square that the pointer or the keyboard last came to. */
  private aimedAt: string = '';

  constructor(
    private readonly board: GameBoard,
    private readonly seat: Seat,
    private readonly handlers: InputHandlers,
  ) {
    for (const area of [board.view.element, board.bars[seat].hand]) {
      const on =
        <E extends Event>(handle: (place: HTMLElement, event: E) => void) =>
        (event: E) => {
          const place = (event.target as Element).closest<HTMLElement>('[data-square], [data-piece]');
          if (place) handle(place, event);
        };
      area.addEventListener(
        'click',
        on((place) => this.activate(placeOf(place), false)),
      );
      area.addEventListener(
        'pointerdown',
        on<PointerEvent>((place, event) => this.drag(place, event)),
      );
      area.addEventListener(
        'keydown',
        on<KeyboardEvent>((place, event) => this.onKey(place, event)),
      );
      area.addEventListener(
        'pointerover',
        // A finger would leave the mark behind.
        on<PointerEvent>((place, { pointerType }) => this.aim(pointerType === 'touch' ? '' : placeOf(place))),
      );
      area.addEventListener('pointerleave', () => this.aim(''));
      // A click leaves the focus alone, so that the arrow keys go on stepping through the moves.
      area.addEventListener('mousedown', (event) => event.preventDefault());
    }
  }

  /** Call it after each drawing of the board. Gives the moves that cannot be made on the board. */
  offer(moves: readonly string[], choices: readonly Choice[] = []): string[] {
    const legal = new Set(moves);
    const placed = choices.filter(({ move, to }) => legal.has(move) && this.board.view.squares.has(to));
    [this.choices, this.early] = [placed, undefined];
    this.select(this.selected);
    for (const { move } of placed) legal.delete(move);
    return [...legal];
  }

  /** In the place of `offer`, in the opponent's turn. */
  offerPremoves(choices: Squares[], premove: Squares | undefined): void {
    [this.choices, this.early] = [choices, { premove }];
    this.select(this.selected);
  }

  private places(): HTMLElement[] {
    const held = this.board.bars[this.seat].hand.querySelectorAll<HTMLElement>('[data-piece]');
    return [...this.board.view.squares.values(), ...held];
  }

  private isOrigin(place: string): boolean {
    return this.choices.some((choice) => originOf(choice) === place);
  }

  private fromSelected(): Omit<Choice, 'move'>[] {
    return this.choices.filter((choice) => originOf(choice) === this.selected);
  }

  /** Shows where a click on `place` would land. */
  private aim(place: string): void {
    this.aimedAt = place;
    const landings = this.early ? [] : choicesAt(this.fromSelected(), place).map(({ to }) => to);
    for (const [name, square] of this.board.view.squares)
      square.classList.toggle('aimed', landings.includes(name));
  }

  private select(origin: string): void {
    this.selected = this.isOrigin(origin) ? origin : '';
    const targets = new Set(this.fromSelected().map(({ to }) => to));
    this.aim(this.aimedAt);
    const squares = [...this.board.view.squares.keys()];
    this.cursor ??= squares[Math.floor(squares.length * 0.82)];
    const { early } = this;
    const premoved = early?.premove ? [originOf(early.premove), early.premove.to] : [];
    for (const element of this.places()) {
      const place = placeOf(element);
      const isHeld = element.dataset.piece !== undefined;
      element.classList.toggle('movable', !early && this.isOrigin(place));
      element.classList.toggle('premovable', !!early && this.isOrigin(place));
      element.classList.toggle('target', !early && targets.has(place));
      element.classList.toggle('premoved', premoved.includes(place));
      element.setAttribute(isHeld ? 'aria-pressed' : 'aria-selected', String(place === this.selected));
      if (isHeld) element.setAttribute('role', 'button');
      element.tabIndex = isHeld || place === this.cursor ? 0 : -1;
    }
  }

  private activate(place: string, isDragged: boolean): void {
    // A click on a piece that can move picks it up, though a lane may pass through it.
    const chosen = choicesAt(this.fromSelected(), place).filter(
      ({ to }) => to === place || !this.isOrigin(place),
    );
    this.select(chosen.length > 0 || place === this.selected || isDragged ? '' : place);
    if (this.early) this.handlers.onPremove(this.early.premove?.to === place ? undefined : chosen[0]);
    else if (chosen.length > 0) this.handlers.onChosen(chosen as Choice[], isDragged);
  }

  private onKey(place: HTMLElement, event: KeyboardEvent): void {
    const arrow = ARROWS[event.key];
    if (event.key === 'Enter' || event.key === ' ') this.activate(placeOf(place), false);
    else if (event.key === 'Escape') this.activate('', false);
    else if (arrow && place.dataset.square) this.moveCursor(place, ...arrow);
    else return;
    event.preventDefault();
    // A piece in hand can only go to the board.
    if (place.dataset.piece && this.selected) this.board.view.squares.get(this.cursor ?? '')?.focus();
  }

  private moveCursor(square: HTMLElement, right: number, down: number): void {
    const row = square.parentElement as HTMLElement;
    const rows = [...this.board.view.element.children];
    const next = rows[rows.indexOf(row) + down]?.children[[...row.children].indexOf(square) + right];
    if (!(next instanceof HTMLElement)) return;
    this.cursor = this.aimedAt = placeOf(next);
    this.select(this.selected);
    next.focus();
  }

  private drag(place: HTMLElement, start: PointerEvent): void {
    const piece = place.querySelector<SVGElement>('.piece');
    if (!piece || start.button !== 0 || !this.isOrigin(placeOf(place))) return;
    const { x, y, width, height } = place.getBoundingClientRect();
    const gesture = new AbortController();
    const { signal } = gesture;
    const follow = ({ clientX, clientY }: PointerEvent): void => {
      const isDragged = piece.classList.contains('dragged');
      if (!isDragged && Math.hypot(clientX - start.clientX, clientY - start.clientY) < DRAG_PIXELS) return;
      if (!isDragged) this.select(placeOf(place));
      piece.classList.add('dragged');
      piece.style.translate = `${clientX - x - width / 2}px ${clientY - y - height / 2}px`;
    };
    const end = ({ type, clientX, clientY }: PointerEvent): void => {
      gesture.abort();
      if (!piece.classList.contains('dragged')) return;
      piece.classList.remove('dragged');
      piece.style.translate = '';
      const under = document
        .elementFromPoint(clientX, clientY)
        ?.closest<HTMLElement>('[data-square], [data-piece]');
      if (type === 'pointerup' && under !== place) this.activate(under?.dataset.square ?? '', true);
      // A hand that only shook has clicked, and the click that follows must not take the choice back.
      const swallow = (click: Event): void => click.stopPropagation();
      addEventListener('click', swallow, { capture: true, once: true });
      setTimeout(() => removeEventListener('click', swallow, { capture: true }));
    };
    addEventListener('pointermove', follow, { signal });
    addEventListener('pointerup', end, { signal });
    addEventListener('pointercancel', end, { signal });
  }
}
