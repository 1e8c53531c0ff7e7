import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import { KERNEL_ABI } from '../../../shared/module/abi.js';
import type { RuleSystem } from '../../../shared/module/rule-system.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { filterOf } from '../../../shared/nostr/filter.js';
import { Kind } from '../../../shared/nostr/kinds.js';
import { committedTarget, leadingZeroBits } from '../../../shared/nostr/proof-of-work.js';
import { formatBytes, printable } from '../../../shared/printable.js';
import { findRuleSystem, type Holding, holdingOf, listEvents, type Names, namesOf } from '../reading.js';
import { link, PageRefusal, type Visit } from '../visit.js';
import { labelAndNotes, timeText } from '../wording.js';
import { checkPanel, command, fact, holdingBadge, outsideLink, person, table } from './fragments.js';
import type { Html, Page } from './layout.js';
import { labelOf, storedRuleSystem } from './rule-system-cards.js';

const MAX_SIBLINGS = 8;
const MAX_URLS = 8;

const NO_DOWNLOAD: Readonly<Record<Exclude<Holding['state'], 'held'>, string>> = {
  absent: 'This server does not hold the module.',
  withheld: 'The operator withholds this module.',
  'no blob store': 'This server is a relay alone, and holds no modules.',
};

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
      : html`<p class="notice warn">${NO_DOWNLOAD[holding.state]}</p>`;
  return html`<section class="card"><h2>Module</h2><dl class="facts">
${fact('SHA-256', html`<code data-claim="digest">${digest}</code>`)}
${fact('ABI', html`<code>${abi}</code>`)}
${fact('Size', holding.state === 'held' ? formatBytes(holding.size) : undefined)}
${fact('Named addresses', urls.length > 0 ? places : undefined)}
</dl>${download}</section>`;
}

function eventCard(visit: Visit, event: NostrEvent, { spec, source }: RuleSystem): Html {
  const target = committedTarget(event);
  const work = `${leadingZeroBits(event.id)} bits${target === undefined ? '' : `, committed to ${target}`}`;
  const specText =
    spec && html`${spec.url && html`<div>${outsideLink(spec.url)}</div>`}<code>${spec.digest}</code>`;
  const sourceText =
    source && html`${outsideLink(source.url)} at <code>${printable(source.commit, 80)}</code>`;
  return html`<section class="card"><h2>Event</h2><dl class="facts">
${fact('Id', html`<code>${event.id}</code>`)}
${fact('Publisher', html`<code data-claim="publisher">${npubEncode(event.pubkey)}</code>`)}
${fact('Dated', timeText(event.created_at))}
${fact('Proof of work', work)}
${fact('Specification', specText)}
${fact('Source', sourceText)}
</dl><a href="${link(visit, `/rules/${event.id}/event.json`)}">The signed event, as JSON</a></section>`;
}

function siblingSection(visit: Visit, siblings: NostrEvent[], digest: string, names: Names): Html {
  if (siblings.length === 0) return html``;
  const title = 'Other events that name this module';
  const rows = siblings
    .slice(0, MAX_SIBLINGS)
    .map((event) => [
      html`<a href="${link(visit, `/rules/${event.id}`)}"><bdi>${labelOf(event)}</bdi></a>`,
      person(event.pubkey, names),
      html`<time>${timeText(event.created_at, 'day')}</time>`,
    ]);
  const all = html`<p class="after-table"><a href="${link(visit, '/', { module: digest })}">Show all of them</a></p>`;
  return html`<section><h2>${title}</h2>${table(title, ['Label', 'Publisher', 'Dated'], rows)}
${siblings.length > MAX_SIBLINGS ? all : ''}</section>`;
}

export async function ruleSystemPage(visit: Visit, id: string): Promise<Page> {
  const event = await requireRuleSystem(visit, id);
  const ruleSystem = storedRuleSystem(event);
  const { game, digest, abi } = ruleSystem;
  const [label, notes] = labelAndNotes(ruleSystem);
  const holding = await holdingOf(visit, digest, true);
  const sameModule = filterOf({ kinds: [Kind.ruleSystem], '#x': [digest] });
  const { events } = await listEvents(visit, sameModule, MAX_SIBLINGS + 2);
  const siblings = events.filter((other) => other.id !== id);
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
<p class="lead">Published by <a href="${link(visit, '/', { publisher: event.pubkey })}">${person(event.pubkey, names)}</a>
· <a href="${link(visit, '/games', { rules: id })}">Games under these rules</a></p>
</div>
<div class="columns"><div class="stack">
${notes && html`<div class="notes" dir="auto" role="region" aria-label="The publisher’s notes" tabindex="0">${notes}</div>`}
${checkPanel('Check it yourself', 'Verify in this browser', explanation)}
<section><h2>From a terminal</h2>
<p class="muted">Verify it with code that this server did not send you:</p>
${command('verify', id, '--relay', visit.relayUrl)}
<p class="muted">Keep a copy of the event and its module:</p>
${command('mirror', visit.relayUrl, '--id', id, '--data', 'mirror')}
</section>
${siblingSection(visit, siblings, digest, names)}
</div><div class="stack">${moduleCard(visit, ruleSystem, holding)}${eventCard(visit, event, ruleSystem)}</div></div>`;
  return { title: label, section: '/', body, assets: ['verify.js'] };
}
