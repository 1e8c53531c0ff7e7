// The page that lists all games, or the players that a visitor looks for.

import { html } from 'hono/html';
import { heading } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { link, type Visit } from '../visit.js';
import { gameList, playedUnder } from './game-table.js';
import { playerMatches, playerPage } from './players.js';
import { publicKeyIn, readRules } from './selection.js';

function noGames(visit: Visit, rules: string | undefined): Html {
  if (rules !== undefined) {
    return html`<section class="card empty"><h2>No games under these rules</h2>
<p><a href="${link(visit, '/games')}">Show all games</a></p></section>`;
  }
  const advice =
    visit.parts.stores.log.role === 'archive'
      ? html`This server is an archive. Games appear once its operator mirrors the relay that timed them.`
      : html`Point a game client at <code>${visit.relayUrl}</code>. A game appears as soon as its session is published.`;
  return html`<section class="card empty"><h2>No games here yet</h2><p>${advice}</p></section>`;
}

export async function gamesPage(visit: Visit): Promise<Page> {
  const rules = readRules(visit.query);
  const sought = visit.query.get('player')?.trim() ?? '';
  if (publicKeyIn(sought)) return playerPage(visit, sought);
  const title = sought ? 'Players' : 'Games';
  const ofGames = rules ? await playedUnder(visit, rules) : 'Games kept on this server, newest first.';
  const lead = sought ? 'Anybody can take any name, so go by the key beside it.' : ofGames;
  const body = html`${heading(title, lead)}<div class="stack">
<form class="search" role="search" action="${link(visit, '/games')}">
<input type="search" name="player" value="${sought}" aria-label="A player’s name or key" placeholder="Name or npub">
${rules && html`<input type="hidden" name="rules" value="${rules}">`}
<button class="primary">Find a player</button></form>
${sought ? await playerMatches(visit, sought, rules) : await gameList(visit, { rules }, noGames(visit, rules))}
</div>`;
  return { title, section: '/games', body };
}
