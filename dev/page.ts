// The HTML of the development page, with its live log and its controls.

import { html } from 'hono/html';
import { type Html, renderPage } from '../server/pages/layout.js';
import type { BackendParts } from '../server/parts.js';
import type { Dev } from './api.js';

// The frame alone: dev.browser.ts fills in all that changes, through the same routes as any script.

const LOG: Html = html`<section aria-labelledby="log-title">
<div class="row log-bar">
<h2 id="log-title">Live log</h2>
<input id="search" type="search" placeholder="Filter" aria-label="Filter the log">
<label><input id="problems" type="checkbox"> Problems only</label>
<button id="clear-log" class="small" type="button">Clear</button>
</div>
<div id="log" class="log" role="log" aria-live="off" tabindex="0" aria-label="Frames and requests"></div>
</section>`;

const CLOCK: Html = html`<section class="card" aria-labelledby="clock-title">
<div class="row card-bar"><h2 id="clock-title">Clock</h2><span id="clock-state" class="badge"></span></div>
<p class="clock"><span id="clock-date"></span> <span id="clock-seconds" class="muted"></span></p>
<div class="row">
<button id="freeze" class="small" type="button">Freeze</button>
<button class="small" type="button" data-advance="1">+1 s</button>
<button class="small" type="button" data-advance="10">+10 s</button>
<button class="small" type="button" data-advance="60">+1 min</button>
</div>
<form id="set-clock" class="row">
<input name="time" type="datetime-local" step="1" required aria-label="Time in UTC">
<button class="small">Set</button>
</form>
</section>`;

const FAULTS: Html = html`<section class="card" aria-labelledby="faults-title">
<div class="row card-bar"><h2 id="faults-title">Faults</h2>
<button class="small" type="button" data-action="disconnect">Disconnect all</button></div>
<ul id="faults" class="entries"></ul>
<form id="add-fault" class="fields">
<label class="wide">Fault <select name="fault">
<option value="delay answer">Delay the relay's answers</option>
<option value="delay publish">Delay events on their way in</option>
<option value="withhold-ok">Withhold the OK</option>
<option value="refuse publish">Refuse events</option>
<option value="refuse query">Refuse queries</option>
<option value="drop publish">Drop the connection on an event</option>
<option value="delay download">Delay blobs</option>
<option value="blob-missing">Serve blobs missing</option>
<option value="blob-cut-short">Serve blobs cut short</option>
<option value="blob-corrupt">Serve blobs corrupt</option>
</select></label>
<label class="wide">Reason <input name="reason" value="rate-limited: slow down"></label>
<label>Milliseconds <input name="ms" type="number" min="0" value="1500" required></label>
<label>Kind <input name="kind" type="number" min="0" placeholder="any"></label>
<label>Times <input name="times" type="number" min="1" placeholder="always"></label>
<button class="small primary">Add fault</button>
</form>
</section>`;

const SNAPSHOTS: Html = html`<section class="card" aria-labelledby="snapshots-title">
<h2 id="snapshots-title">Snapshots</h2>
<ul id="snapshots" class="entries"></ul>
<div class="row">
<button class="small" type="button" data-action="snapshot">Take a snapshot</button>
<button class="small" type="button" data-action="reset">Reset to the seed</button>
</div>
</section>`;

function copyable(name: string, value: string): Html {
  return html`<div><dt>${name}</dt><dd><div class="command"><code>${value}</code></div></dd></div>`;
}

function facts({ relayUrl, caFile, example, ruleSystems, accounts, opponent, matchmaker }: Dev): Html {
  return html`<section class="keys" aria-labelledby="facts-title">
<h2 id="facts-title">Addresses and keys</h2>
<p class="muted">The accounts are the same for everyone: never use them elsewhere.</p>
<dl class="facts">
${copyable('Relay', relayUrl)}
${caFile && copyable('Certificate authority, for NODE_EXTRA_CA_CERTS', caFile)}
${[example, ...ruleSystems].map(({ id, game }) => copyable(`Rule System of ${game}`, id))}
${opponent && copyable('Opponent', opponent)}
${matchmaker && copyable('Matchmaker', matchmaker)}
${copyable('A finished game', example.session)}
${accounts.map(({ nsec, pubkey }, index) => copyable(`Account ${index} (${pubkey.slice(0, 8)}…)`, nsec))}
</dl>
</section>`;
}

export function devPage(parts: BackendParts, dev: Dev): Promise<Response> {
  const body = html`<div class="heading"><h1>Development backend</h1>
<p class="lead">Every frame as it passes, and the means to make things go wrong.
<span id="link" class="badge" role="status"></span></p></div>
<noscript><p class="notice warn">This page needs JavaScript.</p></noscript>
<div class="columns">
${LOG}
<div class="stack controls">${CLOCK}${FAULTS}${SNAPSHOTS}</div>
</div>
${facts(dev)}
<p id="error" class="notice bad toast" role="alert" hidden></p>`;
  return renderPage(parts, { title: 'Dev', section: '/dev', body, assets: ['dev.css', 'dev.js'] });
}
