// Shows each Rule System of a list as a card.

import { html } from 'hono/html';
import { parseRuleSystem, type RuleSystem } from '../../../shared/module/rule-system.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { leadingZeroBits } from '../../../shared/nostr/proof-of-work.js';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { formatBytes } from '../../../shared/printable.js';
import { holdingBadge, person, standingBadge } from '../fragments.js';
import type { Html } from '../layout.js';
import { excerptOf } from '../names.js';
import { holdingOf, type Names } from '../reading.js';
import { link, type Visit } from '../visit.js';
import { labelAndNotes, timeText } from '../wording.js';

const EXCERPT_LENGTH = 200;

/** Every way into the store checks this, so a failure means a damaged store. */
export function storedRuleSystem(event: NostrEvent): RuleSystem {
  const ruleSystem = parseRuleSystem(event);
  if (ruleSystem instanceof Refusal) throw new Error(`the stored event ${event.id}: ${ruleSystem.reason}`);
  return ruleSystem;
}

export function labelOf(event: NostrEvent): string {
  return labelAndNotes(storedRuleSystem(event))[0];
}

async function card(visit: Visit, event: NostrEvent, names: Names): Promise<Html> {
  await visit.turn();
  const ruleSystem = storedRuleSystem(event);
  const [label, notes] = labelAndNotes(ruleSystem);
  const holding = await holdingOf(visit, ruleSystem.digest);
  const size = holding.state === 'held' ? ` · ${formatBytes(holding.size)}` : '';
  return html`<li class="card entry">
<div class="row spread"><span class="game">${ruleSystem.game}</span>${holdingBadge(holding)}</div>
<h2 dir="auto"><a href="${link(visit, `/rules/${event.id}`)}">${label}</a></h2>
<p class="excerpt" dir="auto">${excerptOf(notes.replace(/\s+/g, ' '), EXCERPT_LENGTH)}</p>
<p class="byline">${person(visit, event.pubkey, names)}${standingBadge(visit, event.pubkey)}</p>
<p class="muted">${timeText(event.created_at, 'day')} · ${leadingZeroBits(event.id)} bits of work${size}</p>
</li>`;
}

export async function ruleSystemCards(visit: Visit, events: NostrEvent[], names: Names): Promise<Html> {
  const cards: Html[] = [];
  // One after the other, so that a page holds one connection of the database and no more.
  for (const event of events) cards.push(await card(visit, event, names));
  return html`<ul class="grid entries">${cards}</ul>`;
}
