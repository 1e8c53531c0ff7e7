// The page that lists games, each with the result that is claimed for it.

import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import type { GameSession } from '../../../shared/session/session.js';
import { seatOf } from '../../../shared/session/tags.js';
import { heading, pager, person, table } from '../fragments.js';
import { fewConclusions, gameIn } from '../game/record.js';
import type { Html, Page } from '../layout.js';
import { findRuleSystem, listPicked, namesOf, parseCursor } from '../reading.js';
import { link, type Visit } from '../visit.js';
import { shortHex, timeText, verdictText, verdictTitle } from '../wording.js';
import { labelOf } from './rule-system-cards.js';
import { eventIdIn, publicKeyIn, readField } from './selection.js';

const PAGE_SIZE = 30;

async function claimText(visit: Visit, session: GameSession): Promise<Html> {
  const claims = await fewConclusions(visit, session);
  if (claims === 'withheld') return html`<span class="badge warn">Withheld</span>`;
  if (claims === 'unread') return html`<span class="muted">See the game</span>`;
  const [first] = claims;
  if (!first) return html`<span class="muted">No claim</span>`;
  const isDisputed = claims.some((claim) => verdictText(claim) !== verdictText(first));
  return html`${verdictTitle(first)}${isDisputed ? html` <span class="badge warn">Claims differ</span>` : ''}`;
}

async function gameTable(visit: Visit, sessions: GameSession[], rules: string | undefined): Promise<Html> {
  const names = await namesOf(
    visit,
    sessions.flatMap(({ players }) => Object.values(players)),
  );
  const player = (key: string): Html =>
    html`<a class="player" href="${link(visit, '/games', { rules, player: key })}">${person(key, names)}</a>`;
  const rows: Html[][] = [];
  for (const session of sessions) {
    const { id, game, players, createdAt } = session;
    rows.push([
      html`<a href="${link(visit, `/games/${id}`)}"><bdi>${game}</bdi>
<code>${id.slice(0, 8)}</code></a>`,
      player(players.first),
      player(players.second),
      await claimText(visit, session),
      html`<time>${timeText(createdAt)}</time>`,
    ]);
  }
  const columns = ['Game', 'First player', 'Second player', 'Claimed result', 'Began'];
  return html`<div class="games">${table('Games', columns, rows)}</div>`;
}

function noGames(visit: Visit, isCutShort: boolean, player: string | undefined): Html {
  const { parts, relayUrl } = visit;
  if (isCutShort)
    return html`<p class="notice">No game so far. There are older sessions to look through.</p>`;
  if (player !== undefined) {
    return html`<section class="card empty"><h2>No games of this player</h2>
<p><a href="${link(visit, '/games')}">Show all games</a></p></section>`;
  }
  const advice =
    parts.stores.log.role === 'archive'
      ? html`This server is an archive. Games appear once its operator mirrors the relay that timed them.`
      : html`Point a game client at <code>${relayUrl}</code>. A game appears as soon as its session is published.`;
  return html`<section class="card empty"><h2>No games here yet</h2><p>${advice}</p></section>`;
}

async function leadFor(visit: Visit, rules: string | undefined): Promise<Html> {
  if (rules === undefined)
    return html`Games kept on this server, newest first. A result here is a player’s claim: open a game to check it.`;
  const event = await findRuleSystem(visit, rules);
  const absence = visit.parts.moderation.isWithheld(rules) ? 'withheld' : 'not held here';
  const name = event ? labelOf(event) : `${shortHex(rules)} (${absence})`;
  return html`Played under <a href="${link(visit, `/rules/${rules}`)}"><bdi>${name}</bdi></a>, newest first. A result here is a player’s claim.`;
}

export async function gamesPage(visit: Visit): Promise<Page> {
  const rules = readField(visit.query, 'rules', 'an event id', eventIdIn);
  const player = readField(visit.query, 'player', 'a public key', publicKeyIn);
  const filter = filterOf({
    kinds: [Kind.gameSession],
    '#p': player ? [player] : undefined,
    '#e': rules ? [rules] : undefined,
  });
  const pick = async (event: NostrEvent): Promise<GameSession | undefined> => {
    const session = await gameIn(visit, event);
    // A session may name any other key in a `p` tag too.
    return session && (player === undefined || seatOf(session.players, player)) ? session : undefined;
  };
  const { events, next } = await listPicked(
    visit,
    filter,
    PAGE_SIZE,
    pick,
    parseCursor(visit.query.get('after')),
  );
  const body = html`${heading('Games', await leadFor(visit, rules))}<div class="stack">
<form class="search" role="search" action="${link(visit, '/games')}">
<input type="search" name="player" value="${player && npubEncode(player)}" aria-label="A player’s key" placeholder="A player’s npub">
${rules && html`<input type="hidden" name="rules" value="${rules}">`}
<button class="primary">Show games</button></form>
${events.length > 0 ? await gameTable(visit, events, rules) : noGames(visit, next !== undefined, player)}
${pager(visit, '/games', { rules, player }, next)}
</div>`;
  return { title: 'Games', section: '/games', body };
}
