// Shows a list of games, each with the result that the club has confirmed, or else what its players claim.

import { html } from 'hono/html';
import { isSameVerdict } from '../../../shared/session/referee.js';
import { seatOf } from '../../../shared/session/tags.js';
import { pager, person, ratingBadge, table, withheldNote } from '../fragments.js';
import type { Html } from '../layout.js';
import { findRuleSystem, namesOf } from '../reading.js';
import { link, type Visit } from '../visit.js';
import { claimTitle, shortHex, timeText, verdictTitle } from '../wording.js';
import { type ListedGame, listGames } from './listed-games.js';
import { labelOf } from './rule-system-cards.js';

const PAGE_SIZE = 30;

/** Only a module tells which of two claims is true, so neither is shown. */
function claimText({ session, claims, confirmed }: ListedGame): Html {
  if (claims === 'withheld') return html`<span class="badge warn">Withheld</span>`;
  if (confirmed) return html`${verdictTitle(confirmed)} <span class="badge good">Confirmed</span>`;
  if (claims === 'unread') return html`<span class="muted">See the game</span>`;
  const [one] = claims;
  if (!one) return html`<span class="muted">No claim</span>`;
  if (!claims.every((claim) => isSameVerdict(claim, one)))
    return html`<span class="badge warn">Claims differ</span>`;
  return html`${claimTitle(
    one,
    claims.flatMap(({ signer }) => seatOf(session.players, signer) ?? []),
  )}`;
}

async function gameTable(visit: Visit, games: ListedGame[], rules: string | undefined): Promise<Html> {
  const names = await namesOf(
    visit,
    games.flatMap(({ session }) => Object.values(session.players)),
  );
  const rows = games.map((listed) => {
    const { id, game, players, createdAt } = listed.session;
    return [
      html`<a href="${link(visit, `/games/${id}`)}"><bdi>${game}</bdi>
<code>${id.slice(0, 8)}</code></a>`,
      ...[players.first, players.second].map(
        (key) => html`${person(visit, key, names, rules)}${ratingBadge(visit, key, listed.session.rules)}`,
      ),
      claimText(listed),
      html`<time>${timeText(createdAt)}</time>`,
    ];
  });
  const columns = [
    'Game',
    'First player',
    'Second player',
    visit.ratings ? 'Result' : 'Claimed result',
    'Began',
  ];
  const caveat = visit.ratings
    ? 'A result is only a player’s claim until the club has confirmed it.'
    : 'A result here is only a player’s claim.';
  return html`<div class="games">${table('Games', columns, rows)}
<p class="muted after-table">${caveat} Open a game to check it.</p></div>`;
}

/** Says which Rule System a list is narrowed to. */
export async function playedUnder(visit: Visit, rules: string): Promise<Html> {
  const event = await findRuleSystem(visit, rules);
  const absence = visit.parts.moderation.isWithheld(rules) ? 'withheld' : 'not held here';
  const name = event ? labelOf(event) : `${shortHex(rules)} (${absence})`;
  const standings =
    visit.ratings?.ranking(rules)[0] &&
    html` <a href="${link(visit, `/rules/${rules}/standings`)}">Standings</a>`;
  return html`Played under <a href="${link(visit, `/rules/${rules}`)}"><bdi>${name}</bdi></a>, newest first.${standings}`;
}

/** A page of games. `ifNone` is shown only when the list is known to be empty. */
export async function gameList(
  visit: Visit,
  { rules, player }: { rules?: string; player?: string },
  ifNone: Html,
): Promise<Html> {
  const listing = await listGames(visit, { rules, player }, PAGE_SIZE, visit.query.get('after'));
  const { events: games, next, hasWithheld, hasDamaged } = listing;
  const cutShort = html`<p class="notice">No game so far. There are older sessions to look through.</p>`;
  const atEnd = visit.query.has('after') ? html`<p class="notice">There are no older games.</p>` : ifNone;
  const none = hasWithheld || hasDamaged ? '' : atEnd;
  const empty = next === undefined ? none : cutShort;
  return html`${games.length > 0 ? await gameTable(visit, games, rules) : empty}
${withheldNote(listing)}
${hasDamaged ? html`<p class="notice warn">A game may be missing from this list, since its record is damaged.</p>` : ''}
${pager(visit, player ? `/players/${player}` : '/games', { rules }, next)}`;
}
