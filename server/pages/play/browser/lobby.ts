// The form that starts a game: with anyone, a friend by a link, a player of this server, or the opponent of `dev`.

import { npubEncode } from 'nostr-tools/nip19';
import type { Rules } from '../../../../client/game/api.js';
import { Failure } from '../../../../shared/failure.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { readTimeControl, SEATS } from '../../../../shared/session/tags.js';
import { button, element, setText } from '../../browser/dom.js';
import type { Proposal } from '../proposal.js';
import { loadPlayable } from './asking.js';
import { Preview } from './preview.js';
import type { Visitor } from './visitor.js';
import { type Alternatives, formOf, radios, statusLine, textField } from './widgets.js';

const MAX_OFFERED_PLAYERS = 8;
const SEAT_CHOICES: Alternatives = [
  ['first', 'First'],
  ['second', 'Second'],
  ['lot', 'By lot'],
];
/** Each value is a list of periods, as the `time_control` tags give them. */
const CLOCKS: Alternatives = [
  ['60 1', '1 + 1', 'Bullet'],
  ['180 2', '3 + 2', 'Blitz'],
  ['600 5', '10 + 5', 'Rapid'],
  ['1800 20', '30 + 20', 'Classical'],
  ['0 10 1', '10 s', 'a move'],
  ['600,0 30 1', '10 | 30', 'Byōyomi'],
  ['0 86400 1', '1 day', 'a move'],
  ['0 259200 1', '3 days', 'a move'],
];
const USUAL_CLOCK = '600 5';
const ACTIONS: Readonly<Record<string, string>> = {
  pool: 'Play anyone',
  dev: 'Play',
  link: 'Make a link',
  player: 'Challenge',
};

interface Starts {
  enterPool(proposal: Proposal): void;
  invite(proposal: Proposal): void;
  challenge(proposal: Proposal, opponent: string): void;
}

export class Lobby {
  readonly element: HTMLElement;
  private readonly preview: Preview;
  private readonly form: HTMLFormElement;
  private readonly variants: HTMLElement = element('div', '');
  private readonly seats: HTMLElement = radios('seat', 'You move', SEAT_CHOICES);
  private readonly start: HTMLButtonElement = element('button', 'primary');
  private readonly line: HTMLElement = statusLine();
  private readonly matches: HTMLElement = element('div', 'matches');
  private readonly whoField: HTMLElement;
  private readonly who: HTMLInputElement;
  private rules?: Rules;

  constructor(
    private readonly visitor: Visitor,
    private readonly starts: Starts,
  ) {
    const { ruleSystems, opponent, club } = visitor.data;
    // A publisher's later builds mostly keep their label.
    const games = ruleSystems.map(({ id, label }) => {
      const isShared = ruleSystems.some((other) => other.label === label && other.id !== id);
      return new Option(isShared ? `${label} (…${id.slice(-6)})` : label, id);
    });
    const menu = Object.assign(element('select', '', ...games), { name: 'rules' });
    const opponents: Alternatives = [
      ...(club ? [['pool', 'Anyone'] as const] : []),
      ...(opponent ? [['dev', 'The bot'] as const] : []),
      ['link', 'A friend, by link'],
      ['player', 'A player here'],
    ];
    [this.whoField, this.who] = textField('Their name or key', { maxLength: 200 });
    this.form = formOf(
      '',
      () => this.submit(),
      element('h2', '', 'A new game'),
      element('label', 'field', element('span', '', 'Game'), menu),
      this.variants,
      this.seats,
      radios('clock', 'Clock: minutes, and seconds a move', CLOCKS, USUAL_CLOCK),
      radios('against', 'Against', opponents),
      this.whoField,
      this.start,
      this.line,
      this.matches,
    );
    this.preview = new Preview(this.form);
    this.element = this.preview.element;
    menu.addEventListener('change', () => this.load());
    this.form.addEventListener('change', () => this.draw());
    this.draw();
  }

  load(): Promise<void> {
    return this.visitor.attempt(this.line, 'Checking the rules…', () => this.loadRules());
  }

  aimAt(opponent: string): void {
    (this.form.elements.namedItem('against') as RadioNodeList).value = 'player';
    this.who.value = npubEncode(opponent);
    this.draw();
  }

  private async loadRules(): Promise<undefined> {
    const rules = await this.visitor.client.loadRules(this.value('rules'));
    if (rules.id !== this.value('rules') || rules.id === this.rules?.id) return;
    const names: Alternatives = Object.keys(rules.description.variants).map((name) => [name, name]);
    this.rules = rules;
    this.variants.replaceChildren(
      radios('own', 'You play', names),
      radios('other', 'Your opponent plays', names),
    );
    this.draw();
  }

  private value(name: string): string {
    return String(new FormData(this.form).get(name));
  }

  private proposal(byLot: Seat): Proposal {
    const seat = this.seats.hidden ? 'first' : (SEATS.find((one) => one === this.value('seat')) ?? byLot);
    const [own, other] = [this.value('own'), this.value('other')];
    const tags = this.value('clock')
      .split(',')
      .map((period) => ['time_control', ...period.split(' ')]);
    return {
      rules: this.value('rules'),
      seat,
      variants: seat === 'first' ? { first: own, second: other } : { first: other, second: own },
      timeControl: readTimeControl({ tags }),
    };
  }

  private draw(): void {
    const [first, next] = this.form.querySelectorAll<HTMLInputElement>('[name=against]');
    if (first?.value === 'pool' && first.parentElement && next) {
      const hasPool = this.visitor.hasPool(this.value('rules'));
      first.parentElement.hidden = !hasPool;
      if (first.checked && !hasPool) next.checked = true;
    }
    const against = this.value('against');
    // The club draws them.
    this.seats.hidden = against === 'pool';
    this.who.required = against === 'player';
    this.whoField.hidden = !this.who.required;
    if (this.whoField.hidden) this.matches.replaceChildren();
    setText(this.start, ACTIONS[against] ?? '');
    if (this.rules) this.preview.draw(this.rules, this.proposal('first'));
  }

  private async submit(chosen?: string): Promise<void> {
    const { visitor, starts } = this;
    this.start.disabled = true;
    this.matches.replaceChildren();
    await visitor.attempt(this.line, 'Checking the rules…', async () => {
      // The first download may have failed.
      await this.loadRules();
      const proposal = this.proposal(Math.random() < 0.5 ? 'first' : 'second');
      await loadPlayable(visitor, proposal);
      const against = this.value('against');
      if (against === 'pool') return void starts.enterPool(proposal);
      if (against === 'link') return void starts.invite(proposal);
      const known = against === 'dev' ? visitor.data.opponent : chosen;
      const [opponent, ...others] = known ? [known] : await visitor.findPlayers(this.who.value.trim());
      if (!opponent)
        throw new Failure('usage', 'nobody here has that name; ask for their key, or send a link');
      if (opponent === visitor.pubkey) throw new Failure('usage', 'that is your own key');
      if (others.length === 0) return void starts.challenge(proposal, opponent);
      for (const key of [opponent, ...others].slice(0, MAX_OFFERED_PLAYERS)) {
        const choice = Object.assign(
          button('', '', () => this.submit(key)),
          { type: 'button' },
        );
        // A button holds no link.
        const person = visitor.person(key);
        person.removeAttribute('href');
        this.matches.appendChild(choice).append(person);
      }
      return 'Several players have such a name. Which do you mean?';
    });
    this.start.disabled = false;
  }
}
