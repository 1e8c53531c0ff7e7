import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { counted, printable } from '../../../shared/printable.js';
import type { SessionEvents } from '../../../shared/session/events.js';
import type { GameSession } from '../../../shared/session/session.js';
import { SEATS, seatOf } from '../../../shared/session/tags.js';
import { type GameRecord, readGame } from '../game-record.js';
import { type Names, namesOf } from '../reading.js';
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
import { checkPanel, command, fact, table } from './fragments.js';
import type { Html, Page } from './layout.js';
import { labelOf } from './rule-system-cards.js';

const MAX_CONCLUSIONS = 10;

function seatName({ players }: GameSession, signer: string): string {
  return SEAT_NAMES[seatOf(players, signer) ?? 'second'];
}

function moveSection({ session, plies }: SessionEvents): Html {
  const isSecond = (signer: string): number => Number(signer === session.players.second);
  const rows = plies
    .toSorted((a, b) => a.step - b.step || isSecond(a.signer) - isSecond(b.signer))
    .map(({ step, signer, content, draw, created_at }) => [
      String(step),
      seatName(session, signer),
      html`<code>${printable(content)}</code>${draw ? html` <span class="badge">offers a draw</span>` : ''}`,
      clockText(created_at - session.start),
    ]);
  return html`<section id="moves" class="moves"><h2>Moves</h2>
<p class="muted">${counted(plies.length, 'move')} as published. Only a replay tells which of them count.</p>
${table('Moves', ['Step', 'Player', 'Move', 'Time'], rows)}</section>`;
}

function conclusionCard({ session, conclusions }: SessionEvents): Html {
  const claims = conclusions.slice(0, MAX_CONCLUSIONS).map((conclusion) => {
    const when = clockText(conclusion.created_at - session.start);
    return fact(`${seatName(session, conclusion.signer)} player claims, at ${when}`, verdictText(conclusion));
  });
  const more = conclusions.length - claims.length;
  return html`<section class="card"><h2>Conclusion</h2>
${claims.length > 0 ? html`<dl class="facts">${claims}</dl>` : html`<p class="muted">Neither player has published one.</p>`}
${more > 0 ? html`<p class="muted">And ${counted(more, 'later claim')}.</p>` : ''}</section>`;
}

function termsCard(visit: Visit, { game: { session } }: GameRecord, names: Names): Html {
  const players = SEATS.map((seat) => {
    const pubkey = session.players[seat];
    const name = names.get(pubkey);
    const who = html`${name && html`<div><bdi>${name}</bdi></div>`}<code data-claim="${seat} player">${npubEncode(pubkey)}</code>`;
    return fact(`${SEAT_NAMES[seat]} player, ${session.variants[seat]}`, who);
  });
  const timing = 'relay' in session.timing ? session.timing.relay : session.timing.timestamper;
  const whose = visit.parts.urls.isOwn(timing) ? 'this server' : 'another server';
  return html`<section class="card"><h2>Terms</h2><dl class="facts">
${players}
${fact('Time control', timeControlText(session.timeControl))}
${fact(`Timed by ${whose}`, html`<code>${printable(timing, 200)}</code>`)}
${fact('Session', html`<code>${session.id}</code>`)}
</dl><a href="${link(visit, `/games/${session.id}/events.jsonl`)}" download="game.jsonl">The signed events, as JSON lines</a></section>`;
}

export async function gamePage(visit: Visit, id: string): Promise<Page> {
  const record = await readGame(visit, id);
  const { session } = record.game;
  const { first, second } = session.players;
  const names = await namesOf(visit, [first, second]);
  const nameOf = (pubkey: string): string => names.get(pubkey) || shortKey(pubkey);
  const rules = record.rules
    ? html`<a href="${link(visit, `/rules/${session.rules}`)}"><bdi>${labelOf(record.rules)}</bdi></a>`
    : html`<code>${shortHex(session.rules)}</code>, which this server does not hold`;
  const explanation =
    'Your browser checks every signature, then has the game’s own module judge the moves in a sandbox. It cannot tell whether this server has left an event out.';
  const body = html`<div class="heading">
<div class="row"><a class="game" href="${link(visit, '/', { game: session.game })}">${session.game}</a></div>
<h1><bdi>${nameOf(first)}</bdi> <span class="versus">against</span> <bdi>${nameOf(second)}</bdi></h1>
<p class="lead">Began <time>${timeText(session.start)}</time> under ${rules}</p>
</div>
<div class="columns"><div class="stack">
${checkPanel('Verdict', 'Replay in this browser', explanation)}
<section><h2>From a terminal</h2>${command('replay', id, '--relay', visit.relayUrl)}</section>
${moveSection(record.game)}
</div><div class="stack">${conclusionCard(record.game)}${termsCard(visit, record, names)}</div></div>`;
  return { title: `A game of ${session.game}`, section: '/games', body, assets: ['replay.js'] };
}

export async function gameEvents(visit: Visit, id: string): Promise<NostrEvent[]> {
  return (await readGame(visit, id)).events;
}
