// The page of one Rule System, with its module and its relatives.

import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import { KERNEL_ABI } from '../../../shared/module/abi.js';
import type { RuleSystem } from '../../../shared/module/rule-system.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { committedTarget, leadingZeroBits } from '../../../shared/nostr/proof-of-work.js';
import { formatBytes, printable } from '../../../shared/printable.js';
import {
  absenceText,
  checkPanel,
  command,
  fact,
  holdingBadge,
  outsideLink,
  person,
  referenceTo,
  standingBadge,
  table,
} from '../fragments.js';
import type { Html, Page } from '../layout.js';
import { findRuleSystem, type Holding, holdingOf, listEvents, type Names, namesOf } from '../reading.js';
import { link, PageRefusal, type Visit } from '../visit.js';
import { labelAndNotes, timeText } from '../wording.js';
import { listRanked } from './ranking.js';
import { labelOf, storedRuleSystem } from './rule-system-cards.js';
import type { Narrowing } from './selection.js';
import { leaders } from './standings.js';

const MAX_RELATIVES = 8;
const MAX_URLS = 8;

export async function requireRuleSystem(visit: Visit, id: string): Promise<NostrEvent> {
  if (visit.parts.moderation.isWithheld(id)) {
    throw new PageRefusal(451, 'Withheld', 'The operator withholds this event. It has not been deleted.');
  }
  const event = await findRuleSystem(visit, id);
  if (event) return event;
  throw new PageRefusal(404, 'No such Rule System', 'This server holds no Rule System with that id.');
}

function moduleCard(visit: Visit, ruleSystem: RuleSystem, holding: Holding): Html {
  const { game, digest, abi, urls } = ruleSystem;
  const more = urls.length > MAX_URLS ? html`<p class="muted">The event names more.</p>` : html``;
  const places = [...urls.slice(0, MAX_URLS).map((url) => html`<div>${outsideLink(url)}</div>`), more];
  const download =
    holding.state === 'held'
      ? html`<a class="button" href="${link(visit, `/${digest}.wasm`)}" download="${game}.wasm">Download the module</a>`
      : html`<p class="notice warn">${absenceText(holding.state, 'module')}</p>`;
  return html`<section class="card"><h2>Module</h2><dl class="facts">
${fact('SHA-256', html`<code data-claim="digest">${digest}</code>`)}
${fact('ABI', html`<code>${abi}</code>`)}
${fact('Size', holding.state === 'held' ? formatBytes(holding.size) : undefined)}
${fact('Named addresses', urls.length > 0 ? places : undefined)}
</dl>${download}</section>`;
}

/** `page` is where it is read, if not as the blob that it is. */
async function documentText(
  visit: Visit,
  what: string,
  document: RuleSystem['spec'],
  page?: string,
): Promise<Html | undefined> {
  if (!document) return undefined;
  const { digest, url } = document;
  const holding = await holdingOf(visit, digest, true);
  const here =
    holding.state === 'held'
      ? html`<a href="${link(visit, page ?? `/${digest}`)}">Read the ${what}</a> (${formatBytes(holding.size)})`
      : absenceText(holding.state, what);
  // This server's own address for it would add nothing to the line above.
  const isElsewhere = url && !url.startsWith(`${visit.origin}/${digest}`);
  return html`<div>${here}</div>${isElsewhere ? html`<div>${outsideLink(url)}</div>` : ''}<code>${digest}</code>`;
}

async function eventCard(
  visit: Visit,
  event: NostrEvent,
  { spec, source, report }: RuleSystem,
): Promise<Html> {
  const target = committedTarget(event);
  const work = `${leadingZeroBits(event.id)} bits${target === undefined ? '' : `, committed to ${target}`}`;
  const sourceText =
    source && html`${outsideLink(source.url)} at <code>${printable(source.commit, 80)}</code>`;
  return html`<section class="card"><h2>Event</h2><dl class="facts">
${fact('Id', html`<code>${event.id}</code>`)}
${fact('Publisher', html`<code data-claim="publisher">${npubEncode(event.pubkey)}</code>`)}
${fact('Dated', timeText(event.created_at))}
${fact('Proof of work', work)}
${fact('Specification', await documentText(visit, 'specification', spec))}
${fact('Source', sourceText)}
${fact('The publisher’s test report', await documentText(visit, 'report', report, `/rules/${event.id}/report`))}
</dl><a href="${link(visit, `/rules/${event.id}/event.json`)}">The signed event, as JSON</a></section>`;
}

/** `all` narrows the front page to the whole list. */
function relatives(visit: Visit, title: string, events: NostrEvent[], all: Narrowing, names: Names): Html {
  if (events.length === 0) return html``;
  const rows = events
    .slice(0, MAX_RELATIVES)
    .map((event) => [
      html`<a href="${link(visit, `/rules/${event.id}`)}"><bdi>${labelOf(event)}</bdi></a>`,
      html`${person(visit, event.pubkey, names)}${standingBadge(visit, event.pubkey)}`,
      html`<time>${timeText(event.created_at, 'day')}</time>`,
    ]);
  const more = html`<p class="after-table"><a href="${link(visit, '/', { ...all })}">Show all of them</a></p>`;
  return html`<section><h2>${title}</h2>${table(title, ['Label', 'Publisher', 'Dated'], rows)}
${events.length > MAX_RELATIVES ? more : ''}</section>`;
}

/** What the same key has published for the same game since, newest first. */
async function revisionsOf(
  visit: Visit,
  { pubkey, created_at }: NostrEvent,
  game: string,
): Promise<NostrEvent[]> {
  const later = filterOf({
    kinds: [Kind.ruleSystem],
    authors: [pubkey],
    '#game': [game],
    since: created_at + 1,
  });
  return (await listEvents(visit, later, MAX_RELATIVES + 1)).events;
}

function revisionNotice(visit: Visit, [latest]: NostrEvent[]): Html {
  if (!latest) return html``;
  return html`<p class="notice">This publisher has later rules for this game:
<a href="${link(visit, `/rules/${latest.id}`)}"><bdi>${labelOf(latest)}</bdi></a>. A game keeps the rules that it began under.</p>`;
}

export async function ruleSystemPage(visit: Visit, id: string): Promise<Page> {
  const event = await requireRuleSystem(visit, id);
  const ruleSystem = storedRuleSystem(event);
  const { game, digest, abi } = ruleSystem;
  const [label, notes] = labelAndNotes(ruleSystem);
  const holding = await holdingOf(visit, digest, true);
  const sameModule = filterOf({ kinds: [Kind.ruleSystem], '#x': [digest] });
  const isOther = async (other: NostrEvent): Promise<boolean> => other.id !== id;
  const { events: siblings } = await listRanked(visit, sameModule, MAX_RELATIVES + 1, isOther, null);
  const revisions = await revisionsOf(visit, event, game);
  const names = await namesOf(
    visit,
    [event, ...siblings].map(({ pubkey }) => pubkey),
  );
  const explanation =
    abi === KERNEL_ABI
      ? 'Your browser checks the id in its address bar, the signature and the module’s digest, then runs the module in a sandbox.'
      : 'Your browser checks the id in its address bar, the signature and the module’s digest. It cannot run a module of this ABI.';
  const body = html`<div class="heading">
<div class="row"><a class="game" href="${link(visit, '/', { game })}">${game}</a>${holdingBadge(holding)}</div>
<h1 dir="auto" data-claim="label">${label}</h1>
<p class="lead">Published by ${person(visit, event.pubkey, names)}${standingBadge(visit, event.pubkey)}</p>
<p class="row"><a class="button" href="${link(visit, '/games', { rules: id })}">Games under these rules</a></p>
</div>
<div class="columns"><div class="stack">
${revisionNotice(visit, revisions)}
${notes && html`<div class="notes" dir="auto" role="region" aria-label="The publisher’s notes" tabindex="0">${notes}</div>`}
${await leaders(visit, id)}
${checkPanel('Check it yourself', 'Verify in this browser', explanation)}
<section><h2>From a terminal</h2>
<p class="muted">Verify it with code that this server did not send you:</p>
${command(visit, 'verify', referenceTo(visit, id), '--relay', visit.relayUrl)}
<p class="muted">Keep a copy of the event and its module:</p>
${command(visit, 'mirror', visit.relayUrl, '--id', id, '--data', 'mirror')}
</section>
${relatives(visit, 'Later revisions', revisions, { game, publisher: event.pubkey }, names)}
${relatives(visit, 'Other events that name this module', siblings, { module: digest }, names)}
</div><div class="stack">${moduleCard(visit, ruleSystem, holding)}${await eventCard(visit, event, ruleSystem)}</div></div>`;
  return { title: label, section: '/', body, assets: ['verify.js'] };
}
