// The HTML of one game's page, which its script then replays.

import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import { readOrigin } from '../../../mirror/store/store.js';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { counted, printable } from '../../../shared/printable.js';
import { timingRelayOf } from '../../../shared/receipt/selection.js';
import type { Trust } from '../../../shared/receipt/trust.js';
import type { GameSession } from '../../../shared/session/session.js';
import { SEATS, seatOf } from '../../../shared/session/tags.js';
import { plainMove } from '../board/moves.js';
import { labelOf } from '../catalogue/rule-system-cards.js';
import { command, fact, ratingBadge, referenceTo, table } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { type Names, namesOf, newestMatch, ownKeys } from '../reading.js';
import { link, type Visit } from '../visit.js';
import {
  clockText,
  SEAT_NAMES,
  shortHex,
  shortKey,
  timeControlText,
  timeText,
  verdictText,
} from '../wording.js';
import type { GamePageData } from './page-data.js';
import { earliestConclusions, publishedMoves, readGame } from './record.js';

function seatName({ players }: GameSession, signer: string): string {
  return SEAT_NAMES[seatOf(players, signer) ?? 'second'];
}

const PART_NOTICE =
  'So many events name this game that only the earliest are shown. A replay reads them all.';

async function moveSection(visit: Visit, session: GameSession): Promise<Html> {
  const { items: plies, isWhole } = await publishedMoves(visit, session);
  const rows: (Html | string)[][] = [];
  for (const { step, seat, move, draw, at } of plies) {
    await visit.turn();
    rows.push([
      String(step),
      SEAT_NAMES[seat],
      html`<code>${plainMove(move)}</code>${draw ? html` <span class="badge">offers a draw</span>` : ''}`,
      clockText(at - session.start),
    ]);
  }
  const remark = isWhole ? 'Only a replay tells which of them count.' : PART_NOTICE;
  return html`<section id="moves" class="moves published"><h2>Moves</h2>
<p class="muted">${counted(plies.length, 'move')} as published. ${remark}</p>
${table('Moves', ['Step', 'Player', 'Move', 'Time'], rows)}</section>`;
}

async function conclusionCard(visit: Visit, session: GameSession): Promise<Html> {
  const { items, isWhole } = await earliestConclusions(visit, session);
  const claims = items.map((conclusion) => {
    const when = clockText(conclusion.created_at - session.start);
    return fact(`${seatName(session, conclusion.signer)} player claims, at ${when}`, verdictText(conclusion));
  });
  const caveat =
    claims.length === 0
      ? 'Neither player has published a conclusion.'
      : 'Only a replay tells which are true.';
  return html`<section class="card"><h2>Claims</h2>
${claims.length > 0 ? html`<dl class="facts">${claims}</dl>` : ''}
<p class="muted">${isWhole ? caveat : PART_NOTICE}</p></section>`;
}

function termsCard(visit: Visit, session: GameSession, names: Names): Html {
  const players = SEATS.map((seat) => {
    const pubkey = session.players[seat];
    const name = names.get(pubkey);
    const who = html`<a class="person" href="${link(visit, `/players/${pubkey}`)}">${name && html`<div><bdi>${name}</bdi></div>`}<code>${npubEncode(pubkey)}</code></a>${ratingBadge(visit, pubkey, session.rules)}`;
    return fact(`${SEAT_NAMES[seat]} player, ${session.variants[seat]}`, who);
  });
  const timing = 'relay' in session.timing ? session.timing.relay : session.timing.timestamper;
  const whose = visit.parts.relay.attendance.addresses.has(timing) ? 'this server' : 'another server';
  return html`<section class="card"><h2>Terms</h2><dl class="facts">
${players}
${fact('Time control', timeControlText(session.timeControl))}
${fact(`Timed by ${whose}`, html`<code>${printable(timing, 200)}</code>`)}
${fact('Session', html`<code>${session.id}</code>`)}
</dl></section>`;
}

function originLine(origin: readonly string[]): Html | string {
  if (origin.length === 0) return '';
  const places = origin.map((place) => html`<code>${printable(place, 200)}</code> → `);
  return html`<p id="origin">This is a copy. It came by way of ${places}this server.</p>`;
}

/** A module's memory has no bound in a browser, so only one that the operator stands behind runs unasked. */
async function ownDigestOf(visit: Visit, rules: NostrEvent | undefined): Promise<string | undefined> {
  const digest = rules && tagValue(rules, 'x');
  const authors = ownKeys(visit);
  if (digest === undefined || visit.parts.options.ownModules?.includes(digest)) return digest;
  if (authors.length === 0) return undefined;
  return (await newestMatch(visit, { kinds: [Kind.ruleSystem], authors, '#x': [digest] })) && digest;
}

/** An archive at a dead relay's address is still no timer. */
function trustOf({ parts: { relay, limits } }: Visit, session: GameSession): Trust {
  const { key } = relay.receipts;
  const isTimer = relay.times(timingRelayOf(session));
  const announcement = { key, windowSeconds: limits.maxPastSeconds, signsReceipts: true };
  return { store: { key, isTimer }, relay: isTimer ? announcement : undefined };
}

export async function gamePage(visit: Visit, id: string): Promise<Page> {
  const record = await readGame(visit, id);
  const { session } = record;
  const conclusions = await conclusionCard(visit, session);
  const moves = await moveSection(visit, session);
  const { first, second } = session.players;
  const names = await namesOf(visit, [first, second]);
  const nameOf = (pubkey: string): Html =>
    html`<a class="person" href="${link(visit, `/players/${pubkey}`)}"><bdi>${names.get(pubkey) || shortKey(pubkey)}</bdi></a>`;
  const rules = record.rules
    ? html`<a href="${link(visit, `/rules/${session.rules}`)}"><bdi>${labelOf(record.rules)}</bdi></a>`
    : html`<code>${shortHex(session.rules)}</code>, which this server does not hold`;
  const origin = await readOrigin(visit.parts.stores.log, id);
  const data: GamePageData = {
    trust: trustOf(visit, session),
    names: Object.fromEntries(names),
    ratings: Object.fromEntries(
      [first, second].map((key) => [key, visit.ratings?.standing(session.rules, key)?.rating]),
    ),
    ownDigest: await ownDigestOf(visit, record.rules),
    nowMs: visit.parts.clock(),
  };
  const body = html`<div id="game" class="game-view" data-game="${JSON.stringify(data)}"></div>
<div class="stated"><div class="heading">
<div class="row"><a class="game" href="${link(visit, '/', { game: session.game })}">${session.game}</a></div>
<h1>${nameOf(first)} <span class="versus">against</span> ${nameOf(second)}</h1>
<p class="lead">Began <time>${timeText(session.start)}</time></p></div>
<noscript><p class="notice">The board and the checks need JavaScript. The command below makes the same checks.</p></noscript>
<div class="halves">${conclusions}${termsCard(visit, session, names)}</div></div>
${moves}
<section class="elsewhere"><h2>Check it elsewhere</h2>
<p>Played under ${rules}. This server sends the script of this page, so the last word belongs to a check of your own.</p>
${originLine(origin)}
${command(visit, 'replay', referenceTo(visit, id), '--relay', visit.relayUrl)}
<p class="row"><a class="button" href="${link(visit, `/games/${id}/game.html`)}" download="game.html">One file that checks itself offline</a>
<a class="button" href="${link(visit, `/games/${id}/events.jsonl`, { wait: '1' })}" download="game.jsonl">The signed events, as JSON lines</a></p>
</section>`;
  return { title: `A game of ${session.game}`, section: '/games', body, assets: ['replay.js'] };
}
