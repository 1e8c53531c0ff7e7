import { html } from 'hono/html';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import type { GameSession } from '../../../shared/session/session.js';
import { gameIn } from '../game-record.js';
import { findRuleSystem, listPicked, namesOf, parseCursor } from '../reading.js';
import { eventIdIn, readField } from '../selection.js';
import { link, type Visit } from '../visit.js';
import { shortHex, timeText } from '../wording.js';
import { heading, pager, person, table } from './fragments.js';
import type { Html, Page } from './layout.js';
import { labelOf } from './rule-system-cards.js';

const PAGE_SIZE = 30;

async function gameTable(visit: Visit, sessions: GameSession[]): Promise<Html> {
  const names = await namesOf(
    visit,
    sessions.flatMap(({ players }) => Object.values(players)),
  );
  const rows = sessions.map(({ id, game, players, createdAt }) => [
    html`<a href="${link(visit, `/games/${id}`)}"><bdi>${game}</bdi>
<code>${id.slice(0, 8)}</code></a>`,
    person(players.first, names),
    person(players.second, names),
    html`<time>${timeText(createdAt)}</time>`,
  ]);
  return html`<div class="games">${table('Games', ['Game', 'First player', 'Second player', 'Began'], rows)}</div>`;
}

function noGames({ parts, relayUrl }: Visit, isCutShort: boolean): Html {
  if (isCutShort)
    return html`<p class="notice">No game so far. There are older sessions to look through.</p>`;
  const advice =
    parts.stores.log.role === 'archive'
      ? html`This server is an archive. Games appear once its operator mirrors the relay that timed them.`
      : html`Point a game client at <code>${relayUrl}</code>. A game appears as soon as its session is published.`;
  return html`<section class="card empty"><h2>No games here yet</h2><p>${advice}</p></section>`;
}

async function leadFor(visit: Visit, rules: string | undefined): Promise<Html> {
  if (rules === undefined)
    return html`Games kept on this server, newest first. Open one to replay its verdict.`;
  const event = await findRuleSystem(visit, rules);
  const name = event ? labelOf(event) : shortHex(rules);
  return html`Played under <a href="${link(visit, `/rules/${rules}`)}"><bdi>${name}</bdi></a>, newest first.`;
}

export async function gamesPage(visit: Visit): Promise<Page> {
  const rules = readField(visit.query, 'rules', 'an event id', eventIdIn);
  const filter = filterOf({ kinds: [Kind.gameSession], '#e': rules === undefined ? undefined : [rules] });
  const after = parseCursor(visit.query.get('after'));
  const { events, next } = await listPicked(visit, filter, PAGE_SIZE, (event) => gameIn(visit, event), after);
  const body = html`${heading('Games', await leadFor(visit, rules))}<div class="stack">
${events.length > 0 ? await gameTable(visit, events) : noGames(visit, next !== undefined)}
${pager(visit, '/games', { rules }, next)}
</div>`;
  return { title: 'Games', section: '/games', body };
}
