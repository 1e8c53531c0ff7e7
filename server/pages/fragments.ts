// The pieces of HTML that several pages share, such as headings, badges and tables.

import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import { neventOf } from '../../shared/nostr/mirrors.js';
import { printable, shellWord } from '../../shared/printable.js';
import type { Html } from './layout.js';
import { type Holding, type Names, ownKeys } from './reading.js';
import { link, type Visit } from './visit.js';
import { ratingText, shortKey } from './wording.js';

const MAX_SHOWN_URL_LENGTH = 200;

export function heading(title: string, lead: Html | string): Html {
  return html`<div class="heading"><h1>${title}</h1><p class="lead">${lead}</p></div>`;
}

/** A command to paste into a POSIX shell. Each word stays one word. */
export function command({ parts }: Pick<Visit, 'parts'>, ...words: readonly string[]): Html {
  const shown = words.map((word) => html` <span class="word">${shellWord(word)}</span>`);
  return html`<div class="command"><code>${parts.options.localUse?.program ?? 'rulekeep'}${shown}</code></div>`;
}

/** An event's id, as an `nevent` where readers can look for it on other servers too. */
export function referenceTo({ parts, relayUrl }: Visit, id: string): string {
  const others = [...parts.mirrorLinks.mirrors, ...parts.mirrorLinks.sources];
  return others.length > 0 ? neventOf(id, [relayUrl, ...others]) : id;
}

/** A link only for http(s), shown as the browser will read it. A user name could pass for the host. */
export function outsideLink(text: string): Html {
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || `${url.username}${url.password}` !== '') {
    return html`<code>${printable(text, MAX_SHOWN_URL_LENGTH)}</code>`;
  }
  const shown = printable(url.href, MAX_SHOWN_URL_LENGTH);
  return html`<a href="${url.href}" rel="nofollow noreferrer ugc">${shown}</a>`;
}

/** Leads to the key's page. Anyone can take any name, so the key stands beside it. */
export function person(visit: Visit, pubkey: string, names: Names, rules?: string): Html {
  const name = names.get(pubkey);
  const key = html`<code class="key" title="${npubEncode(pubkey)}">${shortKey(pubkey)}</code>`;
  return html`<a class="person" href="${link(visit, `/players/${pubkey}`, { rules })}">${name && html`<bdi>${name}</bdi> `}${key}</a>`;
}

/** For beside a name: the player's present rating under these rules, if the club has given one. */
export function ratingBadge({ ratings }: Visit, pubkey: string, rules: string | undefined): Html | string {
  const standing = rules && ratings?.standing(rules, pubkey);
  return standing
    ? html` <span class="badge rating" title="Rating">${ratingText(standing.rating)}</span>`
    : '';
}

/** Without it, a list would pass for whole. */
export function withheldNote({ hasWithheld }: { hasWithheld: boolean }): Html {
  if (!hasWithheld) return html``;
  return html`<p class="notice">The operator withholds events that might belong in this list. They have not been deleted.</p>`;
}

export function fact(name: string, value: Html | Html[] | string | undefined): Html {
  return value === undefined ? html`` : html`<dt>${name}</dt><dd>${value}</dd>`;
}

export function table(title: string, columns: readonly string[], rows: readonly (Html | string)[][]): Html {
  return html`<div class="table" role="region" aria-label="${title}" tabindex="0"><table>
<thead><tr>${columns.map((column) => html`<th scope="col">${column}</th>`)}</tr></thead>
<tbody>${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
</table></div>`;
}

export function holdingBadge({ state }: Holding): Html {
  if (state === 'no blob store') return html``;
  if (state === 'held') return html`<span class="badge good">Module held</span>`;
  if (state === 'lost') return html`<span class="badge bad">Module lost or damaged</span>`;
  return html`<span class="badge warn">Module ${state === 'absent' ? 'not held' : 'withheld'}</span>`;
}

/** Why a blob, such as a `module`, cannot be had here. */
export function absenceText(state: Exclude<Holding['state'], 'held'>, what: string): string {
  return {
    absent: `This server does not hold the ${what}.`,
    lost: `This server’s copy of the ${what} is lost or damaged.`,
    withheld: `The operator withholds this ${what}.`,
    'no blob store': `This server is a relay alone, and holds no ${what}s.`,
  }[state];
}

/** Where the operator has named nobody, no publisher stands out. */
export function standingBadge(visit: Visit, pubkey: string): Html {
  const own = ownKeys(visit);
  if (own.includes(pubkey)) return html` <span class="badge good">Named by the operator</span>`;
  return own.length === 0 ? html`` : html` <span class="badge warn">Not named by the operator</span>`;
}

export function pager(
  visit: Visit,
  path: string,
  query: Record<string, string | undefined>,
  next: string | undefined,
): Html {
  const isFirst = !visit.query.has('after');
  if (isFirst && next === undefined) return html``;
  const older = link(visit, path, { ...query, after: next });
  return html`<nav class="row pager" aria-label="Pages">
${isFirst ? '' : html`<a class="button" href="${link(visit, path, query)}">Newest</a>`}
${next && html`<a class="button" rel="next" href="${older}">Older</a>`}
</nav>`;
}

/** The card that browser/check-panel.ts brings to life. */
export function checkPanel(title: string, action: string, explanation: string): Html {
  return html`<section class="card check-panel">
<h2>${title}</h2>
<p class="muted">${explanation}</p>
<noscript><p class="notice">This needs JavaScript. The command below does the same.</p></noscript>
<button id="check" class="primary" type="button" hidden>${action}</button>
<ol id="checks" class="checks"></ol>
<div id="outcome" role="status"></div>
<label id="own-module" hidden>Have the module? Choose its file; it stays on your device.
<input type="file" accept=".wasm"></label>
</section>`;
}
