// The wait in the pool. An entry cannot be taken back, but a game counts only once both have signed for it.
// So a page that is paired greets the other first, and signs only once it is greeted too. Else it goes on waiting.

import { Refused } from '../../../../../client/network/connection/publication.js';
import { linkedAbort } from '../../../../../shared/linked-abort.js';
import { type NostrEvent, tagValue } from '../../../../../shared/nostr/event.js';
import { Kind } from '../../../../../shared/nostr/kinds.js';
import { readFounding } from '../../../../../shared/session/founding.js';
import { foundingOf } from '../../../../../shared/session/session.js';
import { tryReading } from '../../../../../shared/session/sifter.js';
import { marked, NonConforming } from '../../../../../shared/session/tags.js';
import { element, setText } from '../../../browser/dom.js';
import { laysDown, type Proposal } from '../../proposal.js';
import { isInSight, keepAsking } from '../asking.js';
import { room, type Stay } from '../waiting-rooms.js';
import { anchor, buttonRow, statusLine } from '../widgets.js';
import type { PoolList } from './list.js';

const WAITING = 'Waiting for an opponent on these terms, for as long as you keep this page in sight.';
/** By this much, the club's clock may be behind ours. */
const SKEW_SECONDS = 2;
const PAIRED = 'You have an opponent…';
/** Ephemeral. */
const GREETING_KIND = 23_419;
/** On an entry whose player will greet. Other clients do not, and are taken to be there. */
const GREETS: string[] = ['greets', String(GREETING_KIND)];
const GREETING_MS = 8000;
const MAX_HEARD = 1000;

interface Meeting {
  pairing: NostrEvent;
  opponent: string;
  awaitsGreeting: boolean;
  endsAtMs: number;
}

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
  const { connection } = client;
  const line = statusLine();
  const leave = anchor('Stop waiting', '#', 'button');
  /** The pairings for which this page has greeted, and each greeting to it as its signer and its pairing. */
  const [greeted, heard] = [new Set<string>(), new Set<string>()];
  let waiting = linkedAbort(signal);
  let meeting: Meeting | undefined;

  const wait = (): void => {
    [meeting, waiting] = [undefined, linkedAbort(signal)];
    setText(line, WAITING);
    const { signal: asked } = waiting;
    const standsUntil = pool.ownStandsUntil;
    const asking = { proposal, opponent: pool.club, isPool: true, tags: [GREETS], standsUntil };
    keepAsking(visitor, asking, asked).catch((error: unknown) => {
      if (!asked.aborted) void visitor.attempt(line, '', () => Promise.reject(error));
    });
  };
  const accept = (event: NostrEvent): void => {
    meeting = undefined;
    leave.hidden = true;
    // Once it may be signed, the game is shown wherever the player has gone.
    const accepting = async (): Promise<undefined> => void stay.enter(await client.accept({ event }));
    void visitor.attempt(line, PAIRED, accepting).then(() => {
      Object.assign(leave, { hidden: false, textContent: 'Back' });
    });
  };
  const greet = (met: Meeting): void => {
    const { pairing, opponent } = met;
    greeted.add(pairing.id);
    const tags = [
      ['e', pairing.id],
      ['p', opponent],
    ];
    connection.publish({ kind: GREETING_KIND, tags, content: '' }, visitor.identity.signer).catch((error) => {
      // A relay that takes no greeting from us takes none from them.
      if (error instanceof Refused && error.kind === 'failed') met.awaitsGreeting = false;
    });
  };
  const goOn = (): void => {
    const game = inbox.findGame(({ event }) => greeted.has(foundingOf(event).id));
    if (game) stay.enter(game);
    if (game || !meeting || signal.aborted) return;
    const { pairing, opponent, awaitsGreeting, endsAtMs } = meeting;
    if (performance.now() > endsAtMs) wait();
    else if (greeted.has(pairing.id) && heard.has(opponent + pairing.id)) accept(pairing);
    else if (isInSight() && !awaitsGreeting) accept(pairing);
    else if (isInSight() && !greeted.has(pairing.id)) greet(meeting);
  };
  const onPairing = async (pairing: NostrEvent): Promise<void> => {
    if (waiting.signal.aborted || !isAskedFor(pairing, pubkey, proposal)) return;
    waiting.abort();
    setText(line, PAIRED);
    const opponent = marked(pairing, 'p', 'player').find((key) => key !== pubkey) ?? '';
    const ids = marked(pairing, 'e', 'open_challenge');
    const [entry] = await connection.query({ ids, authors: [opponent] }).catch(() => []);
    const awaitsGreeting = !entry || entry.tags.some((tag) => `${tag}` === `${GREETS}`);
    meeting = { pairing, opponent, awaitsGreeting, endsAtMs: performance.now() + GREETING_MS };
    goOn();
  };
  const onGreeting = (event: NostrEvent): void => {
    if (heard.size === MAX_HEARD) heard.clear();
    heard.add(`${event.pubkey}${tagValue(event, 'e')?.slice(0, 64)}`);
    goOn();
  };
  const since = connection.now() - SKEW_SECONDS;
  const pairings = { kinds: [Kind.pairing], authors: [pool.club], '#p': [pubkey], since };
  const stops = [
    connection.subscribe({ kinds: [GREETING_KIND], '#p': [pubkey] }, { onEvent: onGreeting }),
    connection.subscribe(pairings, { onEvent: onPairing }),
  ];
  for (const stop of stops) signal.addEventListener('abort', stop);
  inbox.watch(goOn, signal);
  wait();
  const card = room(stay, { ...proposal, isByLot: true }, ['Play anyone'], line, buttonRow(leave));
  return element('div', 'home', card, pool.element);
}
