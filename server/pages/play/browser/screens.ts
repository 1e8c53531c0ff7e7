// Shows the screen that the address's fragment names: a game, an invitation, or else the lobby.

import type { Game } from '../../../../client/game/api.js';
import { Failure } from '../../../../shared/failure.js';
import { isHex64 } from '../../../../shared/hex.js';
import { parsePublicKey } from '../../../../shared/nostr/identifiers.js';
import { button, element } from '../../browser/dom.js';
import { fragmentOf, invite, readInvitation } from '../invitation.js';
import type { Proposal } from '../proposal.js';
import { Unagreed } from './consent.js';
import { identityCard } from './identity-card.js';
import { PlayInbox } from './inbox.js';
import { Lobby } from './lobby.js';
import { PoolList } from './pool/list.js';
import { poolRoom } from './pool/room.js';
import { tableScreen } from './table.js';
import type { Visitor } from './visitor.js';
import { challengerRoom, invitationRoom, type Stay } from './waiting-rooms.js';
import { anchor, buttonRow } from './widgets.js';

const NO_RULES =
  'The operator has published no Rule System here, so no game can be started. A link or a challenge still works.';

type Screen = (stay: Stay) => Promise<HTMLElement | undefined> | HTMLElement | undefined;

export class Screens {
  readonly inbox: PlayInbox;
  private readonly lobby?: Lobby;
  private readonly pool?: PoolList;
  private leaving?: AbortController;
  /** A challenge has no address of its own, since a reload or a stranger's link must not send one. */
  private challenging?: Screen;

  constructor(
    private readonly visitor: Visitor,
    private readonly root: HTMLElement,
  ) {
    this.inbox = new PlayInbox(visitor, (game) => this.enter(game));
    if (visitor.data.ruleSystems.length > 0) {
      const { club } = visitor.data;
      const enterPool = (proposal: Proposal): void =>
        this.wait((stay) => pool && poolRoom(stay, proposal, pool));
      const pool: PoolList | undefined = club ? new PoolList(visitor, club, enterPool) : undefined;
      this.pool = pool;
      this.lobby = new Lobby(visitor, {
        enterPool,
        invite: (proposal) => {
          const invitation = invite(proposal, visitor.pubkey, visitor.client.connection.now());
          this.inbox.links.keep(invitation);
          location.assign(`#${fragmentOf(invitation)}`);
        },
        challenge: (proposal, opponent) => this.wait((stay) => challengerRoom(stay, proposal, opponent)),
      });
    }
    addEventListener('hashchange', () => this.show());
    void this.show();
  }

  private wait(screen: Screen): void {
    this.challenging = screen;
    if (location.hash === '#waiting') void this.show();
    else location.assign('#waiting');
  }

  /** The way back passes over a screen that only waited for this game. */
  private enter({ id }: Pick<Game, 'id'>): void {
    location[/^#(invite\/|waiting$)/.test(location.hash) ? 'replace' : 'assign'](`#${id}`);
  }

  private screenAt(fragment: string): Screen {
    const { challenging } = this;
    this.challenging = undefined;
    if (fragment === 'waiting' && challenging) return challenging;
    if (!fragment.startsWith('invite')) {
      return (stay) => (isHex64(fragment) ? tableScreen(stay, fragment) : this.home(fragment));
    }
    const invitation = readInvitation(fragment);
    if (!invitation) throw new Failure('usage', 'the link is cut short or changed; ask for it again');
    return (stay) => invitationRoom(stay, invitation);
  }

  private home(fragment: string): HTMLElement {
    const { lobby } = this;
    const [, opponent] = /^challenge\/(.+)/.exec(fragment) ?? [];
    if (opponent) lobby?.aimAt(parsePublicKey(opponent));
    void lobby?.load();
    const form = lobby?.element ?? element('p', 'notice', NO_RULES);
    return element(
      'div',
      'home',
      this.inbox.element,
      this.pool?.element ?? '',
      form,
      identityCard(this.visitor),
    );
  }

  private failure(error: unknown, fragment: string): HTMLElement {
    const again = (): void => void this.show();
    const title = `That ${isHex64(fragment) ? 'game' : 'link'} cannot be opened`;
    if (error instanceof Unagreed) {
      const question = this.visitor.consent.question(error.rules, again);
      return element('div', 'card', element('h2', '', 'A game under other rules'), question);
    }
    return element(
      'div',
      'card',
      element('h2', '', title),
      element('p', '', this.visitor.explain(error)),
      buttonRow(button('Try again', '', again), anchor('New game', '#', 'button')),
    );
  }

  private async show(): Promise<void> {
    const { visitor, inbox, root } = this;
    const isFirst = !this.leaving;
    this.leaving?.abort();
    this.leaving = new AbortController();
    const { signal } = this.leaving;
    const fragment = location.hash.slice(1);
    const stay: Stay = {
      visitor,
      inbox,
      signal,
      enter: (game) => this.enter(game),
      showAgain: () => void this.show(),
    };
    inbox.watch(() => this.pool?.draw(), signal);
    const screen = await (async () => this.screenAt(fragment)(stay))().catch((error: unknown) => {
      const stop = visitor.client.connection.watchOnline(
        (isOnline) => isOnline && !signal.aborted && stay.showAgain(),
      );
      signal.addEventListener('abort', stop);
      return this.failure(error, fragment);
    });
    if (signal.aborted || !screen) return;
    root.replaceChildren(screen);
    inbox.shownAt = fragment;
    if (isFirst) return;
    // What had the focus is gone.
    screen.tabIndex = -1;
    screen.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}
