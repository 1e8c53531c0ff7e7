import { html } from 'hono/html';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { filterOf, MAX_SEARCH_LENGTH, parseFilter } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { listEvents, listPicked, type Names, namesOf, parseCursor } from '../reading.js';
import { placeOfIdentifier, readSelection, type Selection } from '../selection.js';
import { link, PageRefusal, redirect, type Visit } from '../visit.js';
import { shortHex } from '../wording.js';
import { command, heading, pager, person } from './fragments.js';
import type { Html, Page } from './layout.js';
import { ruleSystemCards } from './rule-system-cards.js';

export const PAGE_SIZE = 24;
/** The games and publishers offered as filters are the commonest among this many of the newest. */
const SAMPLE_SIZE = 200;
const MAX_GAMES = 12;
const MAX_PUBLISHERS = 6;

function commonest(values: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([a, ofA], [b, ofB]) => ofB - ofA || (a < b ? -1 : 1)).map(([value]) => value);
}

/** The operator's own publishers come first, so that no flood of strangers' events can bury them. */
async function choicesOf(visit: Visit, chosen: Selection): Promise<Record<'game' | 'publisher', string[]>> {
  type Choice = Record<'game' | 'publisher', string>;
  const choiceIn = (event: NostrEvent): Choice => ({
    game: tagValue(event, 'game') ?? '',
    publisher: event.pubkey,
  });
  const newest = async (authors?: string[]): Promise<Choice[]> =>
    (await listPicked(visit, filterOf({ kinds: [Kind.ruleSystem], authors }), SAMPLE_SIZE, choiceIn)).events;
  const named = [...visit.parts.relay.context.publishers];
  const samples = [named.length > 0 ? await newest(named) : [], await newest()];
  const pick = (field: keyof Choice, max: number): string[] => {
    const ranked = samples.flatMap((choices) => commonest(choices.map((choice) => choice[field])));
    const top = [...new Set(ranked)].slice(0, max);
    const current = chosen[field];
    return current === undefined || top.includes(current) ? top : [...top, current];
  };
  return { game: pick('game', MAX_GAMES), publisher: pick('publisher', MAX_PUBLISHERS) };
}

function filters(
  visit: Visit,
  chosen: Selection,
  choices: Record<'game' | 'publisher', string[]>,
  names: Names,
): Html {
  const group = (
    title: string,
    field: keyof Selection,
    values: string[],
    show: (value: string) => Html | string,
  ): Html => {
    const chip = (value: string | undefined): Html =>
      html`<a class="chip" href="${link(visit, '/', { ...chosen, [field]: value })}"
aria-current="${String(chosen[field] === value)}">${value === undefined ? 'All' : show(value)}</a>`;
    if (values.length === 0) return html``;
    return html`<nav class="filter" aria-label="${title}"><span class="muted">${title}</span>
<div class="row">${[undefined, ...values].map(chip)}</div></nav>`;
  };
  const { q, ...others } = chosen;
  const kept = Object.entries(others).filter(([, value]) => value !== undefined);
  return html`<div class="filters">
<form class="search" role="search" action="${link(visit, '/')}">
<input type="search" name="q" value="${q}" maxlength="${MAX_SEARCH_LENGTH}" aria-label="Search Rule Systems"
placeholder="Words, id, digest or npub">
${kept.map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}
<button class="primary">Search</button>
</form>
${group('Game', 'game', choices.game, (game) => game)}
${group('Publisher', 'publisher', choices.publisher, (key) => person(key, names))}
${group('Module', 'module', chosen.module ? [chosen.module] : [], shortHex)}
</div>`;
}

function firstSteps({ parts, relayUrl }: Visit): Html {
  const { only, publishers = [] } = parts.options;
  const elsewhere = only === 'relay' ? ['--server', 'BLOB_SERVER_URL'] : [];
  const closed = html`<p>Uploads are closed. The operator opens them by restarting with
<code>--publisher my.key</code>, after making that key:</p>${command('keygen', '--out', 'my.key')}`;
  return html`<section class="card empty">
<h2>No Rule Systems yet</h2>
${publishers.length === 0 && only !== 'relay' ? closed : ''}
<p>Publish a game’s WebAssembly module with a key that may upload, and it appears here:</p>
${command('publish', 'game.wasm', '--relay', relayUrl, ...elsewhere, '--key', 'my.key')}
${publishers.length > 0 && !only ? html`<p>At its start, <code>rulekeep serve</code> prints such a command for the example game.</p>` : ''}
<p>The operator can also keep copies of what another server holds, with <code>--mirror URL --from KEY</code>.</p>
</section>`;
}

function nothingFound(visit: Visit, isCutShort: boolean): Html {
  if (isCutShort) return html`<p class="notice">No match so far. There are older Rule Systems to search.</p>`;
  return html`<section class="card empty"><h2>Nothing matches</h2>
<p>A search looks for all of its words in the label, the notes, the game and the ABI.</p>
<p><a href="${link(visit, '/')}">Show all Rule Systems</a></p></section>`;
}

async function listing(visit: Visit, chosen: Selection): Promise<Html> {
  const { q, game, publisher, module } = chosen;
  const one = (value?: string): string[] | undefined => (value === undefined ? undefined : [value]);
  const wire = { authors: one(publisher), '#x': one(module), '#game': one(game), search: q };
  const filter = parseFilter({ kinds: [Kind.ruleSystem], ...wire });
  if (filter instanceof Refusal) throw new PageRefusal(400, 'Search too long', `The ${filter.reason}.`);

  const { events, next } = await listEvents(visit, filter, PAGE_SIZE, parseCursor(visit.query.get('after')));
  const choices = await choicesOf(visit, chosen);
  if (choices.game.length === 0) return firstSteps(visit);
  const names = await namesOf(visit, [...choices.publisher, ...events.map(({ pubkey }) => pubkey)]);
  return html`<div class="stack">
${filters(visit, chosen, choices, names)}
${events.length > 0 ? await ruleSystemCards(visit, events, names) : nothingFound(visit, next !== undefined)}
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
