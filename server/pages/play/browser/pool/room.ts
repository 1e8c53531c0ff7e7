// The wait in the pool. An entry cannot be taken back, but a game counts only once both have signed for it.
// So this signs for a game only while its screen is in sight.

import { linkedAbort } from '../../../../../shared/linked-abort.js';
import type { NostrEvent } from '../../../../../shared/nostr/event.js';
import { Kind } from '../../../../../shared/nostr/kinds.js';
import { readFounding } from '../../../../../shared/session/founding.js';
import { tryReading } from '../../../../../shared/session/sifter.js';
import { NonConforming } from '../../../../../shared/session/tags.js';
import { element, setText } from '../../../browser/dom.js';
import { laysDown, type Proposal } from '../../proposal.js';
import { isInSight, keepAsking } from '../asking.js';
import { room, type Stay } from '../waiting-rooms.js';
import { anchor, buttonRow, statusLine } from '../widgets.js';
import type { PoolList } from './list.js';

const WAITING = 'Waiting for an opponent on these terms, for as long as you keep this page in sight.';
/** By this much, the club's clock may be behind ours. */
const SKEW_SECONDS = 2;

/** The visitor is the first player of `proposal`, though the club draws the seats. */
function isAskedFor(pairing: NostrEvent, player: string, proposal: Proposal): boolean {
  const founding = tryReading(pairing, readFounding);
  if (founding instanceof NonConforming) return false;
  const { first, second } = proposal.variants;
  const asSecond: Proposal = { ...proposal, seat: 'second', variants: { first: second, second: first } };
  return [proposal, asSecond].some((terms) => laysDown(founding, player, terms));
}

export function poolRoom(stay: Stay, proposal: Proposal, pool: PoolList): HTMLElement {
  const { visitor, inbox, signal } = stay;
  const { client, pubkey } = visitor;
  const line = statusLine();
  const leave = anchor('Stop waiting', '#', 'button');
  const waiting = linkedAbort(signal);
  let pairing: NostrEvent | undefined;

  const begin = (): void => {
    const event = pairing;
    if (!event || !isInSight() || signal.aborted) return;
    pairing = undefined;
    leave.hidden = true;
    // Once it may be signed, the game is shown wherever the player has gone.
    const accepting = async (): Promise<undefined> => void stay.enter(await client.accept({ event }));
    void visitor.attempt(line, 'You have an opponent…', accepting).then(() => {
      Object.assign(leave, { hidden: false, textContent: 'Back' });
    });
  };
  const onEvent = (event: NostrEvent): void => {
    if (waiting.signal.aborted || !isAskedFor(event, pubkey, proposal)) return;
    waiting.abort();
    pairing = event;
    begin();
  };
  const since = client.connection.now() - SKEW_SECONDS;
  const filter = { kinds: [Kind.pairing], authors: [pool.club], '#p': [pubkey], since };
  signal.addEventListener('abort', client.connection.subscribe(filter, { onEvent }));
  inbox.watch(begin, signal);

  setText(line, WAITING);
  const asking = { proposal, opponent: pool.club, isPool: true, standsUntil: pool.ownStandsUntil };
  keepAsking(visitor, asking, waiting.signal).catch((error: unknown) => {
    if (!waiting.signal.aborted) void visitor.attempt(line, '', () => Promise.reject(error));
  });
  const card = room(stay, { ...proposal, isByLot: true }, ['Play anyone'], line, buttonRow(leave));
  return element('div', 'home', card, pool.element);
}
