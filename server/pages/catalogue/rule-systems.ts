// The front page, which lists Rule Systems and lets a visitor narrow or search them.

import { html } from 'hono/html';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { command, heading, pager, withheldNote } from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { listPicked, type Names, namesOf, ownKeys } from '../reading.js';
import { link, redirect, type Visit } from '../visit.js';
import { shortHex, shortKey } from '../wording.js';
import { listRanked } from './ranking.js';
import { ruleSystemCards } from './rule-system-cards.js';
import { searchFor } from './search.js';
import { type Narrowing, placeOfIdentifier, readSelection } from './selection.js';

export const PAGE_SIZE = 24;
/** The games and publishers offered as filters are the commonest among this many of the newest. */
const SAMPLE_SIZE = 500;
const MAX_CHOICES = 100;
/** Room for a page's address, or an `nevent` with its relays. */
const MAX_PASTED_LENGTH = 4096;

function commonest(values: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([a, ofA], [b, ofB]) => ofB - ofA || (a < b ? -1 : 1)).map(([value]) => value);
}

/** The operator's own publishers come first, so that no flood of strangers' events can bury them. */
async function choicesOf(visit: Visit, chosen: Narrowing): Promise<Record<'game' | 'publisher', string[]>> {
  type Choice = Record<'game' | 'publisher', string>;
  const choiceIn = (event: NostrEvent): Choice => ({
    game: tagValue(event, 'game') ?? '',
    publisher: event.pubkey,
  });
  const newest = async (authors?: string[]): Promise<Choice[]> =>
    (await listPicked(visit, filterOf({ kinds: [Kind.ruleSystem], authors }), SAMPLE_SIZE, choiceIn)).events;
  const named = ownKeys(visit);
  const samples = [named.length > 0 ? await newest(named) : [], await newest()];
  const pick = (field: keyof Choice): string[] => {
    const ranked = samples.flatMap((choices) => commonest(choices.map((choice) => choice[field])));
    const top = [...new Set(ranked)].slice(0, MAX_CHOICES);
    const current = chosen[field];
    return current === undefined || top.includes(current) ? top : [...top, current];
  };
  return { game: pick('game'), publisher: pick('publisher') };
}

function filters(
  visit: Visit,
  chosen: Narrowing,
  choices: Record<'game' | 'publisher', string[]>,
  names: Names,
): Html {
  const options = (field: keyof Narrowing, values: string[], show: (value: string) => string): Html[] =>
    values.map(
      (value) =>
        html`<option value="${value}"${chosen[field] === value ? ' selected' : ''}>${show(value)}</option>`,
    );
  const menu = (field: keyof Narrowing, items: Html[]): Html | string =>
    items.length === 0
      ? ''
      : html`<select name="${field}" aria-label="The ${field}"><option value="">All ${field}s</option>${items}</select>`;
  const publishers = (keys: string[]): Html[] =>
    options('publisher', keys, (key) => [shortKey(key), names.get(key)].filter(Boolean).join(' '));
  const own = ownKeys(visit);
  // A mark in an option's text could be copied into a name, and the label of a group cannot.
  const group = (label: string, isOwn: boolean): Html[] => {
    const keys = choices.publisher.filter((key) => own.includes(key) === isOwn);
    return keys.length === 0 ? [] : [html`<optgroup label="${label}">${publishers(keys)}</optgroup>`];
  };
  const groups = [...group('Named by the operator', true), ...group('Not named by the operator', false)];
  return html`<form class="search" role="search" action="${link(visit, '/')}">
<input type="search" name="q" value="${chosen.q}" maxlength="${MAX_PASTED_LENGTH}" aria-label="Search Rule Systems"
placeholder="Words, id, digest or npub">
${menu('game', options('game', choices.game, String))}
${menu('publisher', own.length > 0 ? groups : publishers(choices.publisher))}
${menu('module', options('module', chosen.module ? [chosen.module] : [], shortHex))}
<button class="primary">Search</button>
</form>`;
}

function firstSteps(visit: Visit): Html {
  const { parts, relayUrl } = visit;
  const { module = 'game.wasm', keyFile = 'my.key' } = parts.options.localUse ?? {};
  const { only, publishers = [] } = parts.options;
  const elsewhere = only === 'relay' ? ['--server', 'BLOB_SERVER_URL'] : [];
  const closed = html`<p>Uploads are closed. The operator opens them by restarting with
<code>--publisher my.key</code>, after making that key:</p>${command(visit, 'keygen', '--out', 'my.key')}`;
  return html`<section class="card empty">
<h2>No Rule Systems yet</h2>
${publishers.length === 0 && only !== 'relay' ? closed : ''}
<p>Publish a game’s WebAssembly module with a key that may upload, and it appears here:</p>
${command(visit, 'publish', module, '--relay', relayUrl, ...elsewhere, '--key', keyFile)}
${publishers.length > 0 && !only && !parts.options.localUse ? html`<p>At its start, <code>rulekeep serve</code> prints such a command for the example game.</p>` : ''}
<p>The operator can also keep copies of what another server holds, with <code>--mirror URL --from KEY</code>.</p>
</section>`;
}

function nothingFound(visit: Visit, { q }: Narrowing, isCutShort: boolean): Html {
  if (isCutShort) return html`<p class="notice">No match so far. There are older Rule Systems to search.</p>`;
  return html`<section class="card empty"><h2>Nothing matches</h2>
<p>A search looks for all of its words in the label, the notes, the game and the publisher’s name, and at the start of ids and keys.</p>
<p><a href="${link(visit, '/')}">Show all Rule Systems</a>
${q && html`· <a href="${link(visit, '/games', { player: q })}">Look for a player instead</a>`}</p></section>`;
}

async function listing(visit: Visit, chosen: Narrowing): Promise<Html> {
  const { q, game, publisher, module } = chosen;
  const one = (value?: string): string[] | undefined => (value === undefined ? undefined : [value]);
  const filter = filterOf({
    kinds: [Kind.ruleSystem],
    authors: one(publisher),
    '#x': one(module),
    '#game': one(game),
  });
  const found = await listRanked(visit, filter, PAGE_SIZE, searchFor(visit, q), visit.query.get('after'));
  const choices = await choicesOf(visit, chosen);
  const { events, next } = found;
  const isNarrowed = Object.values(chosen).some(Boolean) || visit.query.has('after');
  if (events.length === 0 && next === undefined && !isNarrowed)
    return found.hasWithheld ? withheldNote(found) : firstSteps(visit);
  const names = await namesOf(visit, [...choices.publisher, ...events.map(({ pubkey }) => pubkey)]);
  return html`<div class="stack">
${filters(visit, chosen, choices, names)}
${events.length > 0 ? await ruleSystemCards(visit, events, names) : nothingFound(visit, chosen, next !== undefined)}
${withheldNote(found)}
${pager(visit, '/', { ...chosen }, next)}
</div>`;
}

export async function ruleSystemsPage(visit: Visit): Promise<Page | Response> {
  const chosen = readSelection(visit.query);
  const place = chosen.q && (await placeOfIdentifier(visit, chosen.q));
  if (place) return redirect(place);
  const lead =
    visit.parts.options.identity?.description ??
    'The rules of games, signed by their publishers and kept for ever. Each names a WebAssembly module that you can check for yourself.';
  const body = html`${heading('Rule Systems', lead)}${await listing(visit, chosen)}`;
  return { title: 'Rule Systems', section: '/', body };
}
