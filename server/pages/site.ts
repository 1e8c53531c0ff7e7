// Answers the catalogue's paths, each within a bound on its time.

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import { html } from 'hono/html';
import { alreadySent } from '../../blossom/http/replies.js';
import { DamagedEvent } from '../../relay/store/damaged-event.js';
import type { Capacity } from '../../shared/capacity.js';
import { messageOf } from '../../shared/failure.js';
import type { BackendParts } from '../parts.js';
import { Assets } from './assets.js';
import { blobStorePage } from './catalogue/blob-store.js';
import { gamesPage } from './catalogue/games.js';
import type { History } from './catalogue/history.js';
import { playerPage } from './catalogue/players.js';
import type { Ratings } from './catalogue/ratings.js';
import { reportPage } from './catalogue/report.js';
import { requireRuleSystem, ruleSystemPage } from './catalogue/rule-system.js';
import { ruleSystemsPage } from './catalogue/rule-systems.js';
import { eventIdIn } from './catalogue/selection.js';
import { ratingsAsJson, standingsPage } from './catalogue/standings.js';
import { statusPage } from './catalogue/status.js';
import { heading } from './fragments.js';
import { downloadHeaders, sendBundle, sendEventLines } from './game/downloads.js';
import { gamePage } from './game/page.js';
import { isDamage } from './game/record.js';
import { type Page, renderPage } from './layout.js';
import type { CataloguePath } from './paths.js';
import { createPlaces, type OpenVisit } from './places.js';
import { playPage } from './play/page.js';
import { link, PageRefusal, redirect, type Visit } from './visit.js';

/** For a page in all, and for a download without progress. */
const MAX_VISIT_MS = 15_000;
const RETRY_SECONDS = 5;
const RATINGS_WAIT_MS = 500;

type RequestContext = Context<{ Bindings: HttpBindings }>;
type PagePath = Exclude<CataloguePath, '/assets/:name'>;

async function contentAt(
  visit: Visit,
  path: PagePath,
  { req, env }: RequestContext,
): Promise<Page | Response> {
  if (path === '/status') return statusPage(visit);
  if (visit.parts.options.only === 'blossom') {
    if (path === '/') return blobStorePage(visit);
    throw new PageRefusal(404, 'No relay here', 'This server keeps blobs alone, and no events.');
  }
  if (path === '/play') return playPage(visit);
  if (path === '/') return ruleSystemsPage(visit);
  if (path === '/games') return gamesPage(visit);
  if (path === '/players/:key') return playerPage(visit, req.param('key') ?? '');
  if (path === '/players/:key/ratings.json') return ratingsAsJson(visit, req.param('key') ?? '');

  const reference = req.param('id') ?? '';
  const id = eventIdIn(reference);
  if (id === undefined) {
    throw new PageRefusal(404, 'Not an id', 'An event’s id is 64 hex characters, a note or an nevent.');
  }
  // The browser's checks start from the id in the address bar, which they read as hex.
  if (id !== reference) return redirect(link(visit, path.replace(':id', id)));
  if (path === '/rules/:id') return ruleSystemPage(visit, id);
  if (path === '/rules/:id/report') return reportPage(visit, id);
  if (path === '/rules/:id/standings') return standingsPage(visit, id);
  if (path === '/games/:id') return gamePage(visit, id);
  if (path === '/games/:id/events.jsonl') return sendEventLines(visit, env, id);
  if (path === '/games/:id/game.html') return sendBundle(visit, env, id);
  const line = `${JSON.stringify(await requireRuleSystem(visit, id))}\n`;
  return new Response(line, {
    headers: { ...downloadHeaders('application/json'), 'Access-Control-Allow-Origin': '*' },
  });
}

function unavailable(title: string, reason: string): PageRefusal {
  return new PageRefusal(503, title, `${reason} Try again in a moment.`);
}

export class Site {
  private readonly assets: Assets = new Assets();
  /** Pages must never crowd out players, nor slow downloads the pages. */
  private readonly pages: Capacity<OpenVisit> = createPlaces();
  private readonly downloads: Capacity<OpenVisit> = createPlaces();

  constructor(
    private readonly parts: BackendParts,
    private readonly history: History,
    private readonly ratings: Ratings | undefined,
  ) {}

  async answer(path: CataloguePath, context: RequestContext): Promise<Response> {
    if (path === '/assets/:name') return this.assets.serve(context.req.param('name') ?? '', context.req.raw);
    // Clients ask `HEAD /` to learn whether the server is there, which takes no store.
    const isProbe = path === '/' && context.env.incoming.method === 'HEAD';
    // After a start, a page goes without ratings rather than wait long for them.
    if (this.ratings?.isWhole === false) await Promise.race([this.ratings.loaded, sleep(RATINGS_WAIT_MS)]);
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

  private async visit(path: PagePath, context: RequestContext): Promise<Page | Response> {
    const { parts, history } = this;
    const { slices } = parts.stores.log;
    const { incoming, outgoing } = context.env;
    const isDownload = path.startsWith('/games/:id/');
    const places = isDownload ? this.downloads : this.pages;
    const address = parts.addressOf(incoming);
    const patience = new AbortController();
    const { signal } = patience;
    const busy = (): PageRefusal => unavailable('Busy', 'The server is making as many pages as it can.');
    const place = { sinceMs: performance.now(), giveWay: (): void => patience.abort(busy()) };
    // The status page shares its questions to the stores, and must show when the others are stuck.
    if (path !== '/status' && !places.hold(place, address)) throw busy();
    incoming.once('close', place.giveWay);

    const giveUp = (): void => patience.abort(new Error(`no page within ${MAX_VISIT_MS} ms`));
    const timer = setTimeout(giveUp, MAX_VISIT_MS);
    const turn = async (): Promise<void> => {
      if (slices.isSpent()) await slices.next(address);
      signal.throwIfAborted();
      if (isDownload) timer.refresh();
    };
    const origin = parts.urls.originFor(incoming);
    const relayUrl = parts.urls.public?.relay ?? origin.replace(/^http/, 'ws');
    const query = new URL(context.req.url).searchParams;
    const ratings = this.ratings?.isWhole ? this.ratings : undefined;
    const visit = { parts, history, ratings, query, origin, relayUrl, address, signal, turn };
    const overdue = once(signal, 'abort').then(() =>
      outgoing.headersSent ? alreadySent() : Promise.reject(signal.reason),
    );
    // The place is given up when the work ends, not the wait: questions must not pile up on a silent store.
    const work = contentAt(visit, path, context).finally(() => {
      places.release(place);
      clearTimeout(timer);
      incoming.off('close', place.giveWay);
    });
    return Promise.race([work, overdue]);
  }

  private refusalPage(error: unknown): Page {
    if (!(error instanceof PageRefusal)) {
      if (error instanceof DamagedEvent) this.parts.stores.account.losses.notice(error);
      this.parts.logger('error', 'a page could not be made', { cause: messageOf(error) });
      return this.refusalPage(
        isDamage(error)
          ? new PageRefusal(
              500,
              'The record is damaged',
              'An event for this page cannot be read, so none is shown.',
            )
          : unavailable('The store did not answer', 'This says nothing about what the server holds.'),
      );
    }
    const { status, title, message } = error;
    const base = this.parts.urls.basePath;
    const body = html`${heading(title, message)}<p class="row">
<a class="button" href="${base}/">Front page</a>
${status === 503 ? html`<a class="button" href="${base}/status">Status</a>` : ''}</p>`;
    return { title, body, status };
  }
}
