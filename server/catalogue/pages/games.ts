import { html } from 'hono/html';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { printable } from '../../../shared/printable.js';
import { type BySeat, NonConforming, readPlayers } from '../../../shared/session/tags.js';
import { findRuleSystem, listEvents, namesOf, parseCursor } from '../reading.js';
import { eventIdIn, readField } from '../selection.js';
import { link, type Visit } from '../visit.js';
import { shortHex, timeText } from '../wording.js';
import { heading, pager, person, table } from './fragments.js';
import type { Html, Page } from './layout.js';
import { labelOf } from './rule-system-cards.js';

const PAGE_SIZE = 30;

function playersOf(session: NostrEvent): BySeat<string> | undefined {
  try {
    return readPlayers(session);
  } catch (error) {
    if (error instanceof NonConforming) return undefined;
    throw error;
  }
}

async function gameTable(visit: Visit, sessions: NostrEvent[]): Promise<Html> {
  const players = sessions.map(playersOf);
  const names = await namesOf(
    visit,
    players.flatMap((pair) => Object.values(pair ?? {})),
  );
  const player = (pubkey?: string): Html =>
    pubkey ? person(pubkey, names) : html`<span class="muted">not named</span>`;
  const rows = sessions.map((session, index) => [
    html`<a href="${link(visit, `/games/${session.id}`)}"><bdi>${printable(tagValue(session, 'game') ?? 'session', 32)}</bdi>
<code>${session.id.slice(0, 8)}</code></a>`,
    player(players[index]?.first),
    player(players[index]?.second),
    html`<time>${timeText(session.created_at)}</time>`,
  ]);
  return html`<div class="games">${table('Games', ['Game', 'First player', 'Second player', 'Began'], rows)}</div>`;
}

function noGames({ parts, relayUrl }: Visit): Html {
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
  const { events, next } = await listEvents(visit, filter, PAGE_SIZE, parseCursor(visit.query.get('after')));
  const body = html`${heading('Games', await leadFor(visit, rules))}<div class="stack">
${events.length > 0 ? await gameTable(visit, events) : noGames(visit)}
${pager(visit, '/games', { rules }, next)}
</div>`;
  return { title: 'Games', section: '/games', body };
}
