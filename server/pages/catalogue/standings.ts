// Shows the club's ratings: the standings of a Rule System, and the course of one player.

import { html } from 'hono/html';
import { counted } from '../../../shared/printable.js';
import { heading, person, table } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { findRuleSystem, namesOf } from '../reading.js';
import { link, PageRefusal, type Visit } from '../visit.js';
import { ratingText, shortHex, timeText } from '../wording.js';
import { plot } from './plot.js';
import type { PlayerStanding, Ratings } from './ratings.js';
import { labelOf } from './rule-system-cards.js';
import { publicKeyIn } from './selection.js';

const PAGE_SIZE = 50;
const LEADERS = 5;
const MAX_PLOTS = 12;
const MAX_POINTS = 300;
const UNREAD = 'The ratings have not all been read yet. Try again in a moment.';

function requireRatings({ ratings, parts }: Visit): Ratings {
  if (!parts.moderation.club) throw new PageRefusal(404, 'No ratings here', 'This server names no club.');
  if (!ratings) throw new PageRefusal(503, 'Not yet', UNREAD);
  return ratings;
}

/** By the id of each Rule System. A query for them could be slowed by strangers' events that name the player. */
export function ratingsAsJson(visit: Visit, player: string): Response {
  const own = requireRatings(visit).standingsOf(publicKeyIn(player) ?? '');
  const body = Object.fromEntries(own.map(([rules, { rating }]) => [rules, rating]));
  return Response.json(body, { headers: { 'Cache-Control': 'no-store' } });
}

async function nameOfRules(visit: Visit, rules: string): Promise<string> {
  const event = await findRuleSystem(visit, rules);
  return event ? labelOf(event) : shortHex(rules);
}

async function standingsTable(visit: Visit, rules: string, from: number, count: number): Promise<Html> {
  const shown = (visit.ratings?.ranking(rules) ?? []).slice(from, from + count).map((one) => ({ ...one }));
  const names = await namesOf(
    visit,
    shown.map(({ player }) => player),
  );
  const rows = shown.map(({ player, rating, wins, draws, losses }, at) => [
    String(from + at + 1),
    person(visit, player, names, rules),
    html`<strong>${ratingText(rating)}</strong>`,
    ...[wins + draws + losses, wins, draws, losses].map(String),
  ]);
  const columns = ['#', 'Player', 'Rating', 'Games', 'Won', 'Drawn', 'Lost'];
  return html`<div class="standings">${table('Standings', columns, rows)}</div>`;
}

/** For the page of a Rule System, if it has any. */
export async function leaders(visit: Visit, rules: string): Promise<Html | string> {
  const players = visit.ratings?.ranking(rules).length ?? 0;
  if (players === 0) return '';
  return html`<section><h2>Standings</h2>${await standingsTable(visit, rules, 0, LEADERS)}
<p class="after-table"><a href="${link(visit, `/rules/${rules}/standings`)}">All ${counted(players, 'player')}</a></p></section>`;
}

export async function standingsPage(visit: Visit, rules: string): Promise<Page> {
  const { query } = visit;
  const ratings = requireRatings(visit);
  const players = ratings.ranking(rules).length;
  const from = /^\d{1,9}$/.test(query.get('after') ?? '0') ? Number(query.get('after')) : Infinity;
  if (from >= Math.max(players, 1))
    throw new PageRefusal(404, 'No such page', 'The standings end before it.');
  const name = await nameOfRules(visit, rules);
  const step = (label: string, rel: string, after: number): Html =>
    html`<a class="button" rel="${rel}" href="${link(visit, `/rules/${rules}/standings`, { after: after > 0 ? String(after) : '' })}">${label}</a>`;
  const steps = [
    ...(from > 0 ? [step('Higher', 'prev', from - PAGE_SIZE)] : []),
    ...(from + PAGE_SIZE < players ? [step('Lower', 'next', from + PAGE_SIZE)] : []),
  ];
  const lead = html`Under <a href="${link(visit, `/rules/${rules}`)}"><bdi>${name}</bdi></a>, by Elo rating.`;
  const none = html`<p class="notice">The club has rated no game under these rules.</p>`;
  const body = html`${heading('Standings', lead)}<div class="stack">
${players > 0 ? await standingsTable(visit, rules, from, PAGE_SIZE) : none}
${steps.length > 0 ? html`<nav class="row pager" aria-label="Pages">${steps}</nav>` : ''}
<p class="muted">Rated by ${person(visit, ratings.club, await namesOf(visit, [ratings.club]))}, the club of this server.
<code>rulekeep club --check</code> verifies every rating.</p></div>`;
  return { title: `Standings of ${name}`, section: '/', body };
}

async function ratingPlot(visit: Visit, rules: string, standing: PlayerStanding): Promise<Html> {
  const title = html`<a href="${link(visit, `/rules/${rules}/standings`)}"><bdi>${await nameOfRules(visit, rules)}</bdi></a>`;
  const { rating, wins, draws, losses, course } = standing;
  course.sort((a, b) => a.number - b.number);
  const [{ at: began = 0, before = 0 } = {}] = course;
  const ended = course.at(-1)?.at ?? began;
  const every = Math.ceil(course.length / MAX_POINTS);
  const points = [
    // The rating before the first game has no time of its own.
    { atMs: 1000 * (began - (ended - began + 1) / course.length), value: before },
    ...course
      .filter((_, at) => (course.length - 1 - at) % every === 0)
      .map(({ at, after }) => ({ atMs: 1000 * at, value: after })),
  ];
  const least = course.reduce((low, { after }) => Math.min(low, after), before);
  const most = course.reduce((high, { after }) => Math.max(high, after), before);
  const ranking = visit.ratings?.ranking(rules) ?? [];
  return plot({
    title,
    figure: ratingText(rating),
    remark: `place ${ranking.indexOf(standing) + 1} of ${ranking.length} · ${wins} won, ${draws} drawn, ${losses} lost`,
    points,
    format: ratingText,
    floor: least - (most - least) / 4,
    captions: [`since ${timeText(began, 'day')}`, `${ratingText(least)} to ${ratingText(most)}`],
  });
}

/** For the page of a player, under these rules or all. */
export async function ratingPlots(visit: Visit, player: string, only?: string): Promise<Html | string> {
  if (visit.parts.moderation.club && !visit.ratings) return html`<p class="notice">${UNREAD}</p>`;
  const own = (visit.ratings?.standingsOf(player) ?? []).filter(([rules]) => !only || rules === only);
  const plots: Html[] = [];
  for (const [rules, standing] of own.slice(0, MAX_PLOTS))
    plots.push(await ratingPlot(visit, rules, standing));
  return plots.length > 0
    ? html`<section><h2>Rating</h2><div class="halves courses">${plots}</div></section>`
    : '';
}
