// The screens between the form and the board: for the inviter, the invited friend, and a challenger.

import type { Game } from '../../../../client/game/api.js';
import { Failure } from '../../../../shared/failure.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { foundingOf } from '../../../../shared/session/session.js';
import { marked, otherSeat } from '../../../../shared/session/tags.js';
import { copyButton } from '../../browser/copy.js';
import { button, element, setText } from '../../browser/dom.js';
import { timeControlText, timeText } from '../../wording.js';
import { type Invitation, proofTag, stateOfInvitation } from '../invitation.js';
import { fromOtherSide, isUnhurried, LONG_STAND_SECONDS, type Proposal } from '../proposal.js';
import { keepAsking, loadPlayable } from './asking.js';
import { becomeGuest } from './identity.js';
import { nameField, WHERE_IT_IS } from './identity-card.js';
import type { PlayInbox } from './inbox.js';
import { Preview } from './preview.js';
import type { Visitor } from './visitor.js';
import { anchor, buttonRow, formOf, statusLine } from './widgets.js';

/** One screen's time in sight. */
export interface Stay {
  visitor: Visitor;
  inbox: PlayInbox;
  signal: AbortSignal;
  /** Goes to the game, in the place of this screen. */
  enter(game: Pick<Game, 'id'>): void;
  showAgain(): void;
}

/** The terms as the visitor holds them, beside the board. */
export function room(
  { visitor }: Stay,
  proposal: Proposal & { isByLot?: boolean },
  title: (Node | string)[],
  ...rest: Node[]
): HTMLElement {
  const { rules, seat, variants, timeControl } = proposal;
  const [own, other] = [variants[seat], variants[otherSeat(seat)]];
  const facts = [
    ['Game', visitor.labelOf(rules)],
    ['Clock', timeControlText(timeControl)],
    [
      'You move',
      `${proposal.isByLot ? 'by lot' : seat}, with ${own}${own === other ? '' : ` against ${other}`}`,
    ],
  ].flatMap(([name = '', value = '']) => [element('dt', '', name), element('dd', '', value)]);
  const preview = new Preview(
    element('div', '', element('h2', '', ...title), element('dl', 'terms', ...facts), ...rest),
  );
  // A fault shows again, with its cause, when the game is asked for.
  loadPlayable(visitor, proposal).then(
    (loaded) => preview.draw(loaded, proposal),
    () => {},
  );
  return preview.element;
}

function waitingText(proposal: Proposal, who: string): string {
  return isUnhurried(proposal)
    ? `The game starts when ${who}. You can close this page, and will find it under “Your games”.`
    : `Waiting. The game starts when ${who}, and only while you keep this page in sight.`;
}

/** Calls `onUsed` once the link has made its game, on whichever device. */
function watchUse({ visitor, signal }: Stay, invitation: Invitation, onUsed: () => void): void {
  const { connection } = visitor.client;
  const since = Math.max(invitation.until - LONG_STAND_SECONDS, 0);
  let looking = Promise.resolve();
  let isDue = false;
  const look = async (): Promise<void> => {
    isDue = false;
    const state = await stateOfInvitation(connection, invitation).catch(() => undefined);
    if (state?.session && !signal.aborted) onUsed();
  };
  const ask = (): void => {
    if (!isDue) looking = looking.then(look);
    isDue = true;
  };
  const filter = { kinds: [Kind.gameSession], authors: [invitation.inviter], since };
  signal.addEventListener('abort', connection.subscribe(filter, { onEvent: ask, onSync: ask }));
}

function inviterRoom(stay: Stay, invitation: Invitation): HTMLElement {
  const { visitor, inbox, signal } = stay;
  const { links } = inbox;
  const guest = button('Take the other seat in this window', 'quiet', () => becomeGuest(true));
  if (!links.has(invitation)) {
    // Anybody can write a link that names this player as its inviter.
    const adopt = button('I made it: wait here', 'primary', () => {
      links.keep(invitation);
      stay.showAgain();
    });
    const about =
      'This link names you as the inviter, but this browser did not make it, or has withdrawn it.';
    return room(
      stay,
      invitation,
      ['Is this your link?'],
      element('p', '', about),
      buttonRow(adopt, anchor('No', '#', 'button')),
    );
  }
  const address = element('code', '', location.href);
  const share = button('Share', '', () => void navigator.share({ url: location.href }).catch(() => {}));
  share.hidden = !navigator.share;
  const withdraw = button('Withdraw', '', () => {
    links.forget(invitation);
    location.replace('#');
  });
  const line = statusLine();
  const usual = isUnhurried(invitation)
    ? 'Once your friend has accepted, the game starts when you next open Play in this browser.'
    : 'Waiting for your friend. The game starts when you both have this page in sight.';
  inbox.watch(() => {
    setText(line, links.problem ? visitor.explain(links.problem) : usual);
    line.classList.toggle('fault', links.problem !== undefined);
  }, signal);
  return room(
    stay,
    invitation,
    ['Send this link to a friend'],
    element('p', 'notice address', address),
    buttonRow(copyButton(address, 'Copy the link', 'primary'), share, withdraw),
    line,
    element(
      'p',
      'muted',
      `The first to accept it plays. It is good until ${timeText(invitation.until, 'day')}.`,
    ),
    // A guest's key would be lost to the next guest's.
    ...(['unsaved', 'guest'].includes(visitor.identity.home) ? [] : [guest]),
  );
}

function friendRoom(stay: Stay, invitation: Invitation, standsUntil: number | undefined): HTMLElement {
  const { visitor, signal } = stay;
  const proposal = fromOtherSide(invitation);
  const title = ['An invitation from ', visitor.person(invitation.inviter)];
  const { field, save } = nameField(visitor);
  const line = statusLine();
  const form = formOf('', () => accept(), field, element('button', 'primary', 'Accept'));
  const tags = [proofTag(invitation, visitor.pubkey)];
  const waiting = waitingText(proposal, 'your friend has Play open');
  async function accept(): Promise<void> {
    form.hidden = true;
    await visitor.attempt(line, 'Accepting…', async () => {
      await save();
      const onSent = (): void => setText(line, waiting);
      if ((standsUntil ?? 0) >= visitor.client.connection.now()) onSent();
      const asking = {
        proposal,
        opponent: invitation.inviter,
        tags,
        until: invitation.until,
        standsUntil,
        onSent,
      };
      return void (await keepAsking(visitor, asking, signal));
    });
    form.hidden = false;
  }
  // A friend who has accepted, and then reloads or comes back, goes on waiting.
  if (standsUntil !== undefined) void accept();
  return room(stay, proposal, title, form, line, element('p', 'muted', WHERE_IT_IS[visitor.identity.home]));
}

export async function invitationRoom(stay: Stay, invitation: Invitation): Promise<HTMLElement | undefined> {
  const { visitor, signal } = stay;
  const { connection } = visitor.client;
  const { session, answers } = await stateOfInvitation(connection, invitation);
  if (signal.aborted) return undefined;
  if (session) {
    if (marked(session, 'p', 'player').includes(visitor.pubkey)) return void stay.enter(session);
    const watch = anchor('Watch the game', `${visitor.data.base}/games/${session.id}`, 'button primary');
    const about = element('p', '', 'A link makes one game, and somebody else has accepted this one.');
    return element(
      'div',
      'card',
      element('h2', '', 'This link is used'),
      about,
      buttonRow(watch, anchor('New game', '#', 'button')),
    );
  }
  if (invitation.until <= connection.now())
    throw new Failure('usage', 'the link has expired; ask for a new one');
  visitor.consent.demand(invitation.rules);
  watchUse(stay, invitation, stay.showAgain);
  if (invitation.inviter === visitor.pubkey) return inviterRoom(stay, invitation);
  return friendRoom(
    stay,
    invitation,
    answers.findLast(({ event }) => event.pubkey === visitor.pubkey)?.deadline,
  );
}

export function challengerRoom(stay: Stay, proposal: Proposal, opponent: string): HTMLElement {
  const { visitor, inbox, signal } = stay;
  const line = statusLine();
  const sent = new Set<string>();
  const onSent = (id: string): void => {
    sent.add(id);
    setText(line, waitingText(proposal, 'they accept'));
  };
  inbox.watch(() => {
    const game = inbox.findGame(({ event }) => sent.has(foundingOf(event).id));
    if (game) stay.enter(game);
  }, signal);
  void visitor.attempt(
    line,
    'Sending the challenge…',
    async () => void (await keepAsking(visitor, { proposal, opponent, onSent }, signal)),
  );
  return room(
    stay,
    proposal,
    ['You challenge ', visitor.person(opponent)],
    line,
    buttonRow(anchor('Back', '#', 'button')),
  );
}
