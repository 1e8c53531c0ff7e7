// The form that starts a game, beside the position that it would start from.

import type { Client, Game, Rules } from '../../../../client/game/api.js';
import { messageOf } from '../../../../shared/failure.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { printable } from '../../../../shared/printable.js';
import { SquaresView } from '../../board/browser/squares.js';
import { firstFrame } from '../../board/timeline.js';
import { element } from '../../browser/dom.js';
import { sentence, timeText } from '../../wording.js';

const LAPSE_SECONDS = 30;
const MAX_LISTED_GAMES = 5;

export interface LobbyData {
  opponent: string;
  ruleSystems: readonly { id: string; game: string }[];
}

type Options = readonly (readonly [value: string, label: string])[];

const SEATS: Options = [
  ['first', 'First'],
  ['second', 'Second'],
];
const CLOCKS: Options = [
  ['600 5', '10 min + 5 s'],
  ['180 2', '3 min + 2 s'],
  ['86400 0', 'A day'],
];

/** Hidden where there is nothing to choose. */
function radios(name: string, legend: string, options: Options): HTMLElement {
  const labels = options.map(([value, label], index) => {
    const input = Object.assign(element('input', ''), { type: 'radio', name, value, checked: index === 0 });
    return element('label', '', input, printable(label, 32));
  });
  const group = element('fieldset', 'choices', element('legend', '', legend), element('div', '', ...labels));
  group.hidden = options.length < 2;
  return group;
}

export class Lobby {
  readonly element: HTMLElement;
  private readonly view: SquaresView = new SquaresView();
  private readonly variants: HTMLElement = element('div', '');
  private readonly start: HTMLButtonElement = element('button', 'primary', 'Play');
  private readonly remark: HTMLElement = element('p', '');
  private readonly unfinished: HTMLElement = element('div', 'unfinished');
  private readonly form: HTMLFormElement;
  private rules?: Rules;

  constructor(
    private readonly client: Client,
    private readonly offer: LobbyData,
    private readonly onStarted: (game: Game) => void,
  ) {
    const games = radios(
      'rules',
      'Game',
      offer.ruleSystems.map(({ id, game }) => [id, game]),
    );
    const fields = [
      games,
      this.variants,
      radios('seat', 'You move', SEATS),
      radios('clock', 'Clock', CLOCKS),
    ];
    this.remark.setAttribute('role', 'status');
    this.form = element(
      'form',
      'card board-lead',
      element('h2', '', 'A new game'),
      ...fields,
      this.start,
      this.remark,
      this.unfinished,
    );
    this.element = element(
      'div',
      'game-board lobby',
      this.form,
      element('div', 'board-table', this.view.element),
    );
    games.addEventListener('change', () => this.load());
    this.form.addEventListener('change', () => this.preview());
    this.form.addEventListener('submit', (event) => {
      event.preventDefault();
      void this.attempt('Waiting for the opponent…', () => this.challenge());
    });
  }

  load(): Promise<void> {
    return this.attempt('Checking the rules…', async () => {
      const rules = await this.client.loadRules(this.value('rules'));
      if (rules.id !== this.value('rules') || rules.id === this.rules?.id) return;
      const names: Options = Object.keys(rules.description.variants).map((name) => [name, name]);
      this.rules = rules;
      this.variants.replaceChildren(
        radios('own', 'You play', names),
        radios('other', 'Your opponent plays', names),
      );
      this.preview();
    });
  }

  say(text: string): void {
    this.remark.textContent = text;
  }

  /** Offers the way back to a game for as long as it is not concluded. */
  list(game: Game): void {
    const { variants, start } = game.session;
    const text = `Go on with ${variants.first} against ${variants.second}, begun ${timeText(start).slice(0, 16)}`;
    const link = Object.assign(element('a', '', text), { href: `#${game.id}` });
    if (this.unfinished.childElementCount < MAX_LISTED_GAMES) this.unfinished.append(link);
    game.watch(({ status }) => status === 'concluded' && link.remove());
  }

  private value(name: string): string {
    return String(new FormData(this.form).get(name));
  }

  private async attempt(waiting: string, work: () => Promise<void>): Promise<void> {
    this.start.disabled = true;
    this.say(waiting);
    this.say(
      await work().then(
        () => '',
        (error: unknown) => sentence(messageOf(error)),
      ),
    );
    this.start.disabled = false;
  }

  private preview(): void {
    if (!this.rules) return;
    const { description } = this.rules;
    const [seat, own, other] = [this.value('seat') as Seat, this.value('own'), this.value('other')];
    const variants = seat === 'first' ? { first: own, second: other } : { first: other, second: own };
    const position =
      description.positions[`${variants.first}/${variants.second}`] ?? 'These two do not meet.';
    this.view.draw(firstFrame({ position, variants, start: 0 }, description), seat);
  }

  private async challenge(): Promise<void> {
    const [duration = 0, increment] = this.value('clock').split(' ').map(Number);
    const game = await this.client.challenge({
      rules: this.value('rules'),
      opponent: this.offer.opponent,
      seat: this.value('seat') as Seat,
      variant: this.value('own'),
      opponentVariant: this.value('other'),
      timeControl: [[duration, increment]],
      lapseSeconds: LAPSE_SECONDS,
    });
    this.onStarted(game);
  }
}
