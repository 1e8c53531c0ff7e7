// What waits for a player: challenges, running games and their own open links. It also keeps the tab's title.

import type { Challenge, Game } from '../../../../client/game/api.js';
import type { Seat } from '../../../../shared/module/abi.js';
import { tagsNamed } from '../../../../shared/nostr/event.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { otherSeat } from '../../../../shared/session/tags.js';
import { button, element } from '../../browser/dom.js';
import { recall, remember } from '../../browser/storage.js';
import { durationText, timeControlText } from '../../wording.js';
import { claimsInvitation, fragmentOf } from '../invitation.js';
import { isUnhurried } from '../proposal.js';
import { isInSight, isUnasked, PATIENCE_SECONDS } from './asking.js';
import { Unagreed } from './consent.js';
import { OwnLinks } from './own-links.js';
import type { Visitor } from './visitor.js';
import { anchor, entry, statusLine } from './widgets.js';

/** A game of days a move can last for months. */
const LOOKBACK_SECONDS = 365 * 86_400;
/** Anybody can send challenges. */
const FIRST_SHOWN_CHALLENGES = 10;
const MAX_RECALLED_GAMES = 200;
/** A renewal comes within this long after a challenge has lapsed. */
const RENEWAL_SECONDS = 3;
const JUST_BEGUN_SECONDS = 30;
const TICK_MS = 1000;

interface Row {
  /** The lists are made anew only if one of these changes, so that they keep the focus. */
  key: string;
  make(): HTMLElement;
}

/** The same for a challenge and its renewals. */
function keyOf({
  challenger,
  rules,
  timeControl,
  seat,
  variant,
  opponentVariant,
  rematchOf,
}: Challenge): string {
  return JSON.stringify([challenger, rules, timeControl, seat, variant, opponentVariant, rematchOf]);
}

export class PlayInbox {
  readonly element: HTMLElement = element('div', 'inbox');
  readonly links: OwnLinks;
  /** The game whose board is in sight. */
  atTable?: Game;
  /** The fragment whose screen is in sight. While the address has another, a board may be on its way. */
  shownAt?: string;
  private readonly games: Set<Game> = new Set();
  private readonly challenges: Map<string, Challenge> = new Map();
  /** Until when a challenge's renewals are passed over, once it is answered or dismissed. */
  private readonly dismissed: Map<string, number> = new Map();
  private readonly unagreed: Set<string> = new Set();
  private readonly watchers: Set<() => void> = new Set();
  private readonly line: HTMLElement = statusLine();
  private readonly plainTitle: string = document.title;
  private drawn?: string;
  /** Whom this player has challenged or accepted before. */
  private known: Set<string | undefined> = new Set();
  private shownChallenges: number = FIRST_SHOWN_CHALLENGES;

  constructor(
    private readonly visitor: Visitor,
    private readonly enter: (game: Game) => void,
  ) {
    const { client } = visitor;
    this.links = new OwnLinks(visitor, {
      isReady: () => isInSight() && this.shownAt === location.hash.slice(1) && !this.isBusy,
      onGame: (game) => this.add(game),
      onChange: () => (this.links.problem ? this.report(this.links.problem) : this.draw()),
    });
    client.watchGames((game) => this.add(game), { since: client.connection.now() - LOOKBACK_SECONDS });
    client.watchChallenges((challenge) => this.hear(challenge));
    const kinds = [Kind.directChallenge, Kind.gameSession];
    client.connection.query({ kinds, authors: [visitor.pubkey], limit: MAX_RECALLED_GAMES }).then(
      (own) => {
        this.known = new Set(own.flatMap((event) => tagsNamed(event, 'p').map(([, key]) => key)));
      },
      () => {},
    );
    setInterval(() => this.draw(), TICK_MS);
  }

  /** Calls `onChange` now and at least once a second, until `signal`. */
  watch(onChange: () => void, signal: AbortSignal): void {
    if (signal.aborted) return;
    this.watchers.add(onChange);
    signal.addEventListener('abort', () => this.watchers.delete(onChange));
    onChange();
  }

  findGame(isWanted: (game: Game) => boolean): Game | undefined {
    return [...this.games].find(isWanted);
  }

  wantsRematch({ id, session, seat }: Game): boolean {
    const opponent = session.players[otherSeat(seat as Seat)];
    return [...this.challenges.values()].some((one) => one.rematchOf === id && one.challenger === opponent);
  }

  /** For what goes wrong in the background. */
  report(error: unknown): void {
    if (error instanceof Unagreed) this.unagreed.add(error.rules);
    else void this.visitor.attempt(this.line, '', () => Promise.reject(error));
    this.draw();
  }

  add(game: Game): void {
    if (this.games.has(game)) return;
    this.games.add(game);
    const opponent = game.session.players[otherSeat(game.seat as Seat)];
    for (const [key, one] of this.challenges) {
      if (one.challenger === opponent && game.event.tags.some(([, id]) => id === one.id))
        this.challenges.delete(key);
    }
    game.watch(({ status }) => {
      if (status === 'concluded') this.games.delete(game);
      this.draw();
    });
    // Its clock runs, wherever on this page the player is.
    const { status, moves } = game.view;
    const isNew = status === 'playing' && moves.length < 2 && !isUnhurried(game.session);
    const hasJustBegun = this.visitor.client.connection.now() - game.session.start < JUST_BEGUN_SECONDS;
    // Whoever has left the pool may still be paired, and has not asked for that game.
    if (isNew && hasJustBegun && !this.isBusy && !isUnasked(game)) this.enter(game);
  }

  /** At a board whose clock leaves no time for another. */
  private get isBusy(): boolean {
    return this.atTable?.view.status === 'playing' && !isUnhurried(this.atTable.session);
  }

  private hear(challenge: Challenge): void {
    // A link's answer is accepted where the link is kept, or the link could make two games.
    if (claimsInvitation(challenge.event) || recall(`ignored ${challenge.id}`)) return;
    const key = keyOf(challenge);
    if (challenge.event.created_at <= (this.dismissed.get(key) ?? 0)) return;
    if (challenge.acceptUntil > (this.challenges.get(key)?.acceptUntil ?? 0))
      this.challenges.set(key, challenge);
    // A flood is left to the next tick.
    if (this.challenges.size <= this.shownChallenges) this.draw();
  }

  private dismiss(key: string, until: number): void {
    this.challenges.delete(key);
    this.dismissed.set(key, until);
    this.draw();
  }

  private challengeRow(key: string, challenge: Challenge): HTMLElement {
    const { visitor } = this;
    const { client, consent } = visitor;
    const { rules, timeControl, seat = 'second', variant, opponentVariant } = challenge;
    const accept = async (): Promise<undefined> => {
      const game = await client.accept(this.challenges.get(key) ?? challenge);
      this.dismiss(key, game.session.createdAt);
      this.enter(game);
    };
    const sides =
      variant === opponentVariant
        ? ''
        : ` with ${variant ?? 'any variant'} against ${opponentVariant ?? 'any variant'}`;
    const about = [
      ...(challenge.rematchOf ? ['A rematch'] : []),
      visitor.labelOf(rules),
      ...(variant && variant === opponentVariant ? [variant] : []),
      timeControlText(timeControl),
      `you move ${seat}${sides}`,
    ];
    const yes = button('Accept', 'primary', () => visitor.attempt(this.line, 'Accepting…', accept));
    const no = button('Ignore', '', () => {
      const until = client.connection.now() + PATIENCE_SECONDS;
      if (challenge.acceptUntil > until) remember(`ignored ${challenge.id}`, 'yes');
      this.dismiss(key, until);
    });
    const isCovered = consent.covers(rules);
    const row = entry(
      visitor.person(challenge.challenger, rules),
      about.join(' · '),
      ...(isCovered ? [yes, no] : [no]),
    );
    if (!isCovered) row.append(consent.question(rules, () => this.draw()));
    return row;
  }

  private gameRow(game: Game): Row {
    const { id, session, view } = game;
    const seat = game.seat as Seat;
    const left = view.turn && game.secondsLeft(view.turn);
    // To the minute, or the row would be made anew each second.
    const time = left === null ? [] : [left < 120 ? 'under 2 min left' : `${durationText(left)} left`];
    const about = [
      this.visitor.labelOf(session.rules),
      `move ${Math.floor(view.moves.length / 2) + 1}`,
      ...time,
    ].join(' · ');
    const label = view.isMyTurn ? 'Your move' : view.status === 'playing' ? 'Their move' : 'See the result';
    const make = (): HTMLElement =>
      entry(
        this.visitor.person(session.players[otherSeat(seat)], session.rules),
        about,
        anchor(label, `#${id}`, view.isMyTurn ? 'button primary' : 'button'),
      );
    return { key: `${id} ${about} ${label}`, make };
  }

  /** Known players first, then each key's first challenge. Otherwise as they came, so that no stranger slips under a finger. */
  private challengeRows(): Row[] {
    const counts = new Map<string, number>();
    const ranked = [...this.challenges].map(([key, challenge]) => {
      const earlier = counts.get(challenge.challenger) ?? 0;
      counts.set(challenge.challenger, earlier + 1);
      return { key, challenge, rank: 2 * earlier + Number(!this.known.has(challenge.challenger)) };
    });
    const rows = ranked
      .sort((a, b) => a.rank - b.rank)
      .slice(0, this.shownChallenges)
      .map(({ key, challenge }) => ({
        key: `${key} ${this.visitor.consent.covers(challenge.rules)}`,
        make: () => this.challengeRow(key, challenge),
      }));
    const showMore = (): void => {
      this.shownChallenges *= 2;
      this.draw();
    };
    const more = { key: 'more', make: () => element('li', '', button('Show more', '', showMore)) };
    return rows.length < ranked.length ? [...rows, more] : rows;
  }

  private sections(): [title: string, rows: Row[]][] {
    const { visitor, links } = this;
    const games = [...this.games].sort(
      ({ view: a }, { view: b }) =>
        Number(b.isMyTurn) - Number(a.isMyTurn) || (a.deadline ?? 0) - (b.deadline ?? 0),
    );
    const foreign = [...this.unagreed].map((rules) => ({
      key: rules,
      make: () =>
        element(
          'li',
          '',
          'You have a game under other rules.',
          visitor.consent.question(rules, () => location.reload()),
        ),
    }));
    const open = links.all.map((invitation) => ({
      key: invitation.secret,
      make: () =>
        entry(
          visitor.labelOf(invitation.rules),
          `${timeControlText(invitation.timeControl)} · you move ${invitation.seat}`,
          anchor('Show the link', `#${fragmentOf(invitation)}`, 'button'),
        ),
    }));
    return [
      ['Challenges to you', this.challengeRows()],
      ['Your games', [...games.map((game) => this.gameRow(game)), ...foreign]],
      ['Your open links', open],
    ];
  }

  private news(): string | undefined {
    const turns = [...this.games].filter(({ view }) => view.isMyTurn).length;
    if (turns > 0) return turns === 1 ? 'Your move' : `Your move in ${turns} games`;
    if (this.links.isAwaited) return 'Your friend is here';
    return this.challenges.size > 0 ? 'A challenge' : undefined;
  }

  private draw(): void {
    const now = this.visitor.client.connection.now();
    for (const [key, { acceptUntil }] of this.challenges) {
      if (acceptUntil + RENEWAL_SECONDS < now) this.challenges.delete(key);
    }
    const news = this.news();
    document.title = news ? `● ${news} · ${this.plainTitle}` : this.plainTitle;
    for (const watcher of this.watchers) watcher();
    const sections = this.sections().filter(([, rows]) => rows.length > 0);
    const drawn = sections.flatMap(([, rows]) => rows.map(({ key }) => key)).join();
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const cards = sections.map(([title, rows]) =>
      element(
        'section',
        'card',
        element('h2', '', title),
        element('ul', '', ...rows.map((row) => row.make())),
      ),
    );
    this.element.replaceChildren(...cards, this.line);
  }
}
