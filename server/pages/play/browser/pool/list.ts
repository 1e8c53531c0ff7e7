// Shows who waits in the club's pool, each with a button that enters on their terms.

import type { NostrEvent } from '../../../../../shared/nostr/event.js';
import { Kind } from '../../../../../shared/nostr/kinds.js';
import { type OpenChallenge, readOpenChallenge } from '../../../../../shared/session/founding.js';
import { tryReading } from '../../../../../shared/session/sifter.js';
import { marked, NonConforming } from '../../../../../shared/session/tags.js';
import { button, element } from '../../../browser/dom.js';
import { timeControlText } from '../../../wording.js';
import { POOL_STAND_SECONDS, type Proposal } from '../../proposal.js';
import { loadPlayable } from '../asking.js';
import type { Visitor } from '../visitor.js';
import { entry, statusLine } from '../widgets.js';

/** Of the latest entries, and of the latest pairings. */
const MAX_READ = 100;
const MAX_SHOWN = 5;
/** A renewal comes within this long after an entry has lapsed. */
const RENEWAL_SECONDS = 3;

export class PoolList {
  readonly element: HTMLElement;
  private readonly list: HTMLElement = element('ul', '');
  private readonly line: HTMLElement = statusLine();
  /** Each player's latest entry. They keep their place, so that no stranger slips under a finger. */
  private readonly entries: Map<string, OpenChallenge> = new Map();
  private readonly paired: Set<string> = new Set();
  private drawn?: string;

  constructor(
    private readonly visitor: Visitor,
    readonly club: string,
    private readonly enter: (proposal: Proposal) => void,
  ) {
    const card = element(
      'section',
      'card',
      element('h2', '', 'Waiting to play anyone'),
      this.list,
      this.line,
    );
    this.element = element('div', 'inbox pool', card);
    const { connection } = visitor.client;
    connection.subscribe(
      { kinds: [Kind.pairing], authors: [club], limit: MAX_READ },
      { onEvent: (pairing) => this.notePairing(pairing) },
    );
    connection.subscribe(
      { kinds: [Kind.openChallenge], '#p': [club], limit: MAX_READ },
      { onEvent: (event) => this.noteEntry(event), onSync: () => this.draw() },
    );
  }

  /** Until when a new entry of the visitor should wait, since two that stood at once could make two games. */
  get ownStandsUntil(): number {
    const own = this.entries.get(this.visitor.pubkey);
    const until = own && !this.paired.has(own.id) ? own.deadline : 0;
    return Math.min(until, this.visitor.client.connection.now() + POOL_STAND_SECONDS + 1);
  }

  draw(): void {
    const { visitor, entries } = this;
    const now = visitor.client.connection.now();
    for (const [player, { id, deadline }] of entries)
      if (deadline + RENEWAL_SECONDS < now || this.paired.has(id)) entries.delete(player);
    const others = [...entries.values()].filter(({ player }) => player !== visitor.pubkey);
    const shown = others.slice(0, MAX_SHOWN);
    const drawn = JSON.stringify([
      others.length,
      shown.map((one) => [one.player, one.terms.rules, one.timeControl, [...one.variants]]),
    ]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const more = others.length - shown.length;
    const remark = others.length === 0 ? 'Nobody else just now.' : more > 0 && `And ${more} more.`;
    this.list.replaceChildren(
      ...shown.map((one) => this.row(one)),
      ...(remark ? [element('li', 'muted', remark)] : []),
    );
  }

  private notePairing(pairing: NostrEvent): void {
    for (const id of marked(pairing, 'e', 'open_challenge')) this.paired.add(id);
    for (const id of this.paired) if (this.paired.size > 4 * MAX_READ) this.paired.delete(id);
  }

  /** Only what a click could be paired with is listed. */
  private noteEntry(event: NostrEvent): void {
    const { visitor, entries } = this;
    const { connection } = visitor.client;
    const one = tryReading(event, readOpenChallenge);
    if (one instanceof NonConforming || one.matchmaker !== this.club || one.filter.mode !== 'everyone')
      return;
    const { rules, timing } = one.terms;
    const isHere = 'relay' in timing && timing.relay === connection.url;
    if (!isHere || one.deadline < connection.now()) return;
    if (!visitor.hasPool(rules) || !visitor.data.ruleSystems.some(({ id }) => id === rules)) return;
    entries.set(one.player, one);
    for (const player of entries.keys()) if (entries.size > MAX_READ) entries.delete(player);
  }

  private row({ player, terms: { rules }, timeControl, variants }: OpenChallenge): HTMLElement {
    const { visitor } = this;
    const [own, theirs] = [variants.get('opponent'), variants.get('self')];
    const join = async (): Promise<undefined> => {
      const { description } = await visitor.client.loadRules(rules);
      const first = own ?? theirs ?? Object.keys(description.variants)[0] ?? '';
      const proposal: Proposal = {
        rules,
        timeControl,
        seat: 'first',
        variants: { first, second: theirs ?? first },
      };
      await loadPlayable(visitor, proposal);
      this.enter(proposal);
    };
    const sides = own && theirs && own !== theirs ? `you play ${own} against ${theirs}` : (own ?? theirs);
    const about = [visitor.labelOf(rules), sides, timeControlText(timeControl.slice(0, 4))];
    return entry(
      visitor.person(player, rules),
      about.filter(Boolean).join(' · '),
      button('Play', 'primary', () => visitor.attempt(this.line, 'Checking the rules…', join)),
    );
  }
}
