// The HTML of the page on which a developer plays the built-in opponent.

import { html } from 'hono/html';
import { command, heading } from '../server/pages/fragments.js';
import { renderPage } from '../server/pages/layout.js';
import type { BackendParts } from '../server/parts.js';
import type { Dev } from './api.js';

// The frame alone: browser/play/ fills it in, as any client of the relay could.

export function playPage(parts: BackendParts, { opponent, example, ruleSystems }: Dev): Promise<Response> {
  const page = { title: 'Play', section: '/dev/play' };
  if (opponent === undefined) {
    const body = html`${heading('Nobody to play', 'Start the backend with an opponent.')}${command({ parts }, 'dev', '--opponent')}`;
    return renderPage(parts, { ...page, body });
  }
  const offer = { opponent, ruleSystems: [...ruleSystems, example].map(({ id, game }) => ({ id, game })) };
  const body = html`<h1 class="play-title">Play</h1>
<noscript><p class="notice warn">This page needs JavaScript.</p></noscript>
<div id="play" class="game-view" data-offer="${JSON.stringify(offer)}"></div>`;
  return renderPage(parts, { ...page, body, assets: ['play.css', 'play.js'] });
}
