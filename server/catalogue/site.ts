import { once } from 'node:events';
import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import { html } from 'hono/html';
import { Capacity } from '../../shared/capacity.js';
import { messageOf } from '../../shared/failure.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { BackendParts } from '../parts.js';
import { Assets } from './assets.js';
import type { History } from './history.js';
import { basePathOf } from './navigation.js';
import { blobStorePage } from './pages/blob-store.js';
import { heading } from './pages/fragments.js';
import { gameEvents, gamePage } from './pages/game.js';
import { gamesPage } from './pages/games.js';
import { type Page, renderPage } from './pages/layout.js';
import { ruleSystemEvent, ruleSystemPage } from './pages/rule-system.js';
import { ruleSystemsPage } from './pages/rule-systems.js';
import { statusPage } from './pages/status.js';
import type { CataloguePath } from './paths.js';
import { eventIdIn } from './selection.js';
import { link, PageRefusal, redirect, type Visit } from './visit.js';

/** Pages must never crowd out players: beyond this many at once, a visitor is asked to come back. */
const MAX_OPEN_VISITS = 16;
export const MAX_OPEN_VISITS_PER_ADDRESS = 8;
const MAX_VISIT_MS = 15_000;
const RETRY_SECONDS = 5;

type RequestContext = Context<{ Bindings: HttpBindings }>;
type PagePath = Exclude<CataloguePath, '/assets/:name'>;

async function jsonLines(type: string, events: Promise<NostrEvent[]>): Promise<Response> {
  const lines = (await events).map((event) => `${JSON.stringify(event)}\n`);
  const headers = { 'Content-Type': type, 'X-Content-Type-Options': 'nosniff', 'Cache-Control': 'no-store' };
  return new Response(lines.join(''), { headers });
}

async function contentAt(visit: Visit, path: PagePath, reference: string = ''): Promise<Page | Response> {
  if (path === '/status') return statusPage(visit);
  if (visit.parts.options.only === 'blossom') {
    if (path === '/') return blobStorePage(visit);
    throw new PageRefusal(404, 'No relay here', 'This server keeps blobs alone, and no events.');
  }
  if (path === '/') return ruleSystemsPage(visit);
  if (path === '/games') return gamesPage(visit);

  const id = eventIdIn(reference);
  if (id === undefined) {
    throw new PageRefusal(404, 'Not an id', 'An event’s id is 64 hex characters, a note or an nevent.');
  }
  // The browser's checks start from the id in the address bar, which they read as hex.
  if (id !== reference) return redirect(link(visit, path.replace(':id', id)));
  if (path === '/rules/:id') return ruleSystemPage(visit, id);
  if (path === '/games/:id') return gamePage(visit, id);
  return path === '/rules/:id/event.json'
    ? jsonLines('application/json', ruleSystemEvent(visit, id))
    : jsonLines('application/jsonl', gameEvents(visit, id));
}

function unavailable(title: string, reason: string): PageRefusal {
  return new PageRefusal(503, title, `${reason} Try again in a moment.`);
}

/** Answers the catalogue's paths, each within a bound on its time. */
export class Site {
  private readonly assets: Assets = new Assets();
  private readonly visits: Capacity<Visit> = new Capacity({
    max: MAX_OPEN_VISITS,
    maxPerAddress: MAX_OPEN_VISITS_PER_ADDRESS,
  });

  constructor(
    private readonly parts: BackendParts,
    private readonly history: History,
  ) {}

  async answer(path: CataloguePath, context: RequestContext): Promise<Response> {
    if (path === '/assets/:name') return this.assets.serve(context.req.param('name') ?? '', context.req.raw);
    // Clients ask `HEAD /` to learn whether the server is there, which takes no store.
    const isProbe = path === '/' && context.env.incoming.method === 'HEAD';
    const content = isProbe
      ? { title: '', body: html`` }
      : await this.visit(path, context).catch((error: unknown) => this.refusalPage(error));
    const response = content instanceof Response ? content : await renderPage(this.parts, content);
    if (response.status === 503) response.headers.set('Retry-After', String(RETRY_SECONDS));
    if (path === '/') {
      response.headers.set('Vary', 'Accept');
      response.headers.set('Access-Control-Allow-Origin', '*');
    }
    return response;
  }

  private async visit(path: PagePath, { req, env }: RequestContext): Promise<Page | Response> {
    const { parts, history, visits } = this;
    const origin = parts.urls.originFor(env.incoming);
    const relayUrl = parts.urls.public?.relay ?? origin.replace(/^http/, 'ws');
    const query = new URL(req.url).searchParams;
    const patience = new AbortController();
    const { signal } = patience;
    const visit = { parts, history, query, base: basePathOf(parts), origin, relayUrl, signal };
    // The status page shares its questions to the stores, and must show when the others are stuck.
    if (!visits.hold(visit, parts.addressOf(env.incoming)) && path !== '/status') {
      throw unavailable('Busy', 'The server is making as many pages as it can.');
    }
    const giveUp = (): void => patience.abort(new Error(`no page within ${MAX_VISIT_MS} ms`));
    const timer = setTimeout(giveUp, MAX_VISIT_MS);
    const overdue = once(signal, 'abort').then(() => Promise.reject(signal.reason));
    // The place is given up when the work ends, not the wait: questions must not pile up on a silent store.
    const work = contentAt(visit, path, req.param('id')).finally(() => {
      visits.release(visit);
      clearTimeout(timer);
    });
    return Promise.race([work, overdue]);
  }

  private refusalPage(error: unknown): Page {
    if (!(error instanceof PageRefusal)) {
      this.parts.logger('error', 'a page could not be made', { cause: messageOf(error) });
      return this.refusalPage(
        unavailable('The store did not answer', 'This says nothing about what the server holds.'),
      );
    }
    const { status, title, message } = error;
    const base = basePathOf(this.parts);
    const body = html`${heading(title, message)}<p class="row">
<a class="button" href="${base}/">Front page</a>
${status === 503 ? html`<a class="button" href="${base}/status">Status</a>` : ''}</p>`;
    return { title, body, status };
  }
}
