// The page of a player, and the search for one by name or by the start of a key.

import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import { isHex64 } from '../../../shared/hex.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { marked } from '../../../shared/session/tags.js';
import { pager, person, ratingBadge, standingBadge, table, withheldNote } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { nameIn } from '../names.js';
import { offersPlay } from '../paths.js';
import { Allowance, listPicked, namesOf, newestMatch, parseCursor } from '../reading.js';
import { link, PageRefusal, type Visit } from '../visit.js';
import { shortKey, timeText } from '../wording.js';
import { gameList, playedUnder } from './game-table.js';
import { listGames } from './listed-games.js';
import { mayStartId, unmatchedWords, wordsIn } from './search.js';
import { publicKeyIn, readRules } from './selection.js';
import { ratingPlots } from './standings.js';

const PAGE_SIZE = 30;

export async function playerPage(visit: Visit, reference: string): Promise<Page> {
  const player = publicKeyIn(reference);
  if (player === undefined)
    throw new PageRefusal(404, 'Not a key', 'A player’s key is 64 hex characters or an npub.');
  const rules = readRules(visit.query);
  const name = (await namesOf(visit, [player])).get(player);
  const hasPublished = await newestMatch(visit, { kinds: [Kind.ruleSystem], authors: [player] });
  const actions = [
    offersPlay(visit.parts) &&
      html`<a class="button primary" href="${link(visit, '/play')}#challenge/${player}">Challenge</a>`,
    hasPublished &&
      html`<a class="button" href="${link(visit, '/', { publisher: player })}">Rule Systems of this key</a>${standingBadge(visit, player)}`,
  ].filter(Boolean);
  const narrowing =
    rules &&
    html`<p>${await playedUnder(visit, rules)} <a href="${link(visit, `/players/${player}`)}">Show all of this player’s games</a></p>`;
  const ifNone = html`<p class="notice">No games of this player${rules && ' under these rules'} are kept here.</p>`;
  const body = html`<div class="heading"><h1 dir="auto">${name || 'A player without a name'}</h1>
<p class="lead"><code>${npubEncode(player)}</code></p>
${name && html`<p class="muted">The key chose this name itself, and any other key can take it too.</p>`}
${actions.length > 0 ? html`<p class="row">${actions}</p>` : ''}</div>
${await ratingPlots(visit, player, rules)}
<section><h2>Games</h2>${narrowing}<div class="stack">${await gameList(visit, { rules, player }, ifNone)}</div></section>`;
  return { title: [name, shortKey(player)].filter(Boolean).join(' '), section: '/games', body };
}

/** When each key last began a game, which helps to tell namesakes apart. Undefined where that is not known. */
async function lastGames(visit: Visit, keys: readonly string[]): Promise<Map<string, number | 'none'>> {
  const times = new Map<string, number | 'none'>();
  const allowance = new Allowance();
  for (const player of keys) {
    if (allowance.isSpent()) break;
    const { events, next, hasWithheld, hasDamaged } = await listGames(visit, { player }, 1, null, allowance);
    if (events[0]) times.set(player, events[0].session.createdAt);
    else if (next === undefined && !hasWithheld && !hasDamaged) times.set(player, 'none');
  }
  return times;
}

async function matchTable(visit: Visit, keys: string[], rules: string | undefined): Promise<Html> {
  const names = await namesOf(visit, keys);
  const times = await lastGames(visit, keys);
  const rank = (key: string): number => Number(times.get(key)) || 0;
  const rows = keys
    .toSorted((a, b) => rank(b) - rank(a))
    .map((key) => {
      const time = times.get(key);
      const last =
        typeof time === 'number'
          ? html`<time>${timeText(time, 'day')}</time>`
          : html`<span class="muted">${time && 'None here'}</span>`;
      return [html`${person(visit, key, names, rules)}${ratingBadge(visit, key, rules)}`, last];
    });
  return html`<div class="matches">${table('Players', ['Player', 'Last game'], rows)}</div>`;
}

/** Each key whose name, or whose own start, has all the words. */
export async function playerMatches(visit: Visit, sought: string, rules: string | undefined): Promise<Html> {
  const words = wordsIn(sought);
  // A player without a profile is known only from a session, and only by key.
  const kinds = words.every(mayStartId) ? [Kind.profile, Kind.gameSession] : [Kind.profile];
  const seen = new Set<string>();
  const pick = (event: NostrEvent): string[] | undefined => {
    const isProfile = event.kind === Kind.profile;
    const named = isProfile ? [event.pubkey] : marked(event, 'p', 'player').slice(0, 2).filter(isHex64);
    const name = isProfile ? nameIn(event) : '';
    const keys = named.filter((key) => !seen.has(key) && unmatchedWords(words, name, key).length === 0);
    for (const key of keys) seen.add(key);
    return keys.length > 0 ? keys : undefined;
  };
  const found = await listPicked(
    visit,
    filterOf({ kinds }),
    PAGE_SIZE,
    pick,
    parseCursor(visit.query.get('after')),
  );
  const none =
    found.next === undefined
      ? html`<section class="card empty"><h2>No ${visit.query.has('after') ? 'further ' : ''}player found</h2>
<p>A search looks for all of its words in the names that this server holds, and at the start of keys.</p>
<p><a href="${link(visit, '/games')}">Show all games</a></p></section>`
      : html`<p class="notice">No match so far. There are older names to search.</p>`;
  return html`${found.events.length > 0 ? await matchTable(visit, found.events.flat(), rules) : none}
${withheldNote(found)}
${pager(visit, '/games', { rules, player: sought }, found.next)}`;
}
