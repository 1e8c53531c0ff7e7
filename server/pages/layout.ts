// The frame around every page.

import { html } from 'hono/html';
import { npubEncode } from 'nostr-tools/nip19';
import { parseServerUrl } from '../../shared/server-url.js';
import type { BackendParts, NavigationLink } from '../parts.js';
import { VERSION } from '../version.js';
import { offersPlay } from './paths.js';

/** What the `html` tag makes. Every string put into it is escaped. */
export type Html = ReturnType<typeof html>;

export interface Page {
  title: string;
  /** The path of the navigation link to mark as current. */
  section?: string;
  body: Html;
  /** Further scripts and stylesheets, by their names under /assets/. */
  assets?: readonly string[];
  status?: number;
}

const POLICY: readonly string[] = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "worker-src 'self'",
  "form-action 'self'",
  "base-uri 'none'",
  "frame-ancestors 'none'",
  // With these, a script that assigns to `innerHTML` throws.
  "require-trusted-types-for 'script'",
  'trusted-types sandbox',
];

const HEADERS: Readonly<Record<string, string>> = {
  'Content-Type': 'text/html; charset=utf-8',
  'Content-Security-Policy': POLICY.join('; '),
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'same-origin',
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cache-Control': 'no-store',
};

function navigationOf(parts: BackendParts): NavigationLink[] {
  const { options } = parts;
  const ofRelay = [
    { path: '/', label: 'Rule Systems' },
    { path: '/games', label: 'Games' },
    ...(offersPlay(parts) ? [{ path: '/play', label: 'Play' }] : []),
  ];
  const own = options.only === 'blossom' ? [{ path: '/', label: 'Blob store' }] : ofRelay;
  return [...own, { path: '/status', label: 'Status' }, ...(options.navigation ?? [])];
}

function assetTag(address: string): Html {
  return address.endsWith('.css')
    ? html`<link rel="stylesheet" href="${address}">`
    : html`<script type="module" src="${address}"></script>`;
}

function mirrorsRow({ mirrorLinks: { mirrors, sources }, relay }: BackendParts): Html | string {
  if (mirrors.length + sources.length === 0) return '';
  const linksTo = (servers: string[]): Html[] =>
    servers.map(
      (server, index) =>
        html`${index > 0 ? ', ' : ''}<a href="${parseServerUrl(server).http}" rel="noreferrer">${server}</a>`,
    );
  const { key } = relay.receipts;
  return html`<div class="footer-row mirrors">
${sources.length > 0 ? html`<span>A mirror of ${linksTo(sources)}</span>` : ''}
${mirrors.length > 0 ? html`<span>Mirrored at ${linksTo(mirrors)}</span>` : ''}
${key && html`<span>This server’s key: <code>${npubEncode(key)}</code></span>`}
</div>`;
}

/** A whole page, with the headers that keep it from loading or running anything but our own files. */
export async function renderPage(parts: BackendParts, page: Page): Promise<Response> {
  const base = parts.urls.basePath;
  const { name = 'rulekeep', contact } = parts.options.identity ?? {};
  const assets = ['site.css', 'site.js', ...(page.assets ?? [])];
  const links = navigationOf(parts).map(
    ({ path, label }) =>
      html`<a href="${base}${path}" aria-current="${path === page.section ? 'page' : 'false'}">${label}</a>`,
  );
  const document = await html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>${page.title} · ${name}</title>
<link rel="icon" href="${base}/assets/icon.svg">
${assets.map((asset) => assetTag(`${base}/assets/${asset}`))}
</head>
<body>
<a class="skip" href="#main">Skip to the content</a>
<header class="masthead"><div class="masthead-row">
<a class="brand" href="${base}/"><img src="${base}/assets/icon.svg" alt="" width="28" height="28"><span>${name}</span></a>
<nav aria-label="Main">${links}</nav>
</div></header>
<main id="main" tabindex="-1">${page.body}</main>
<footer>${mirrorsRow(parts)}<div class="footer-row">
<span>rulekeep ${VERSION}</span>
${contact && html`<span>Operator: ${contact}</span>`}
<span>Times are UTC</span>
</div></footer>
</body>
</html>
`;
  return new Response(String(document), { status: page.status ?? 200, headers: HEADERS });
}
