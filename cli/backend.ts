import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { Hono } from 'hono';
import { blossomRoutes } from '../blossom/routes.js';
import { type Scrubber, startScrubber } from '../blossom/scrubber.js';
import type { TapFactory } from '../relay/frame-tap.js';
import { type Moderation, UNMODERATED } from '../relay/moderation.js';
import { Relay, refuseUpgrade } from '../relay/relay.js';
import { SignaturePool } from '../relay/signatures/pool.js';
import { guardedFetch } from '../rules/guarded-fetch.js';
import type { Clock } from '../shared/clock.js';
import { messageOf } from '../shared/failure.js';
import { parsePublicKey } from '../shared/identifiers.js';
import { type Logger, silentLogger } from '../shared/logger.js';
import { Refusal } from '../shared/refusal.js';
import { clientAddress, networkOf, parseAddressRange } from './client-address.js';
import { type Limits, settleLimits } from './limits.js';
import type { Handlers } from './listener.js';
import type { OwnUrls } from './own-urls.js';
import { addRootRoutes } from './root-routes.js';
import type { ServerOptions } from './server-options.js';
import { openStores, type Stores } from './stores.js';

export type App = Hono<{ Bindings: HttpBindings }>;

/** The parts of a running server. */
export interface BackendParts {
  options: BackendOptions;
  urls: OwnUrls;
  limits: Limits;
  clock: Clock;
  logger: Logger;
  stores: Stores;
  signatures: SignaturePool;
  moderation: Moderation;
  relay: Relay;
  scrubber: Scrubber;
}

/** Adds routes, ahead of the blob store's, or starts work. What it returns is called before the stores close. */
export type Extension = (parts: BackendParts, app: App) => Promise<(() => Promise<void>) | undefined>;

/** `ServerOptions`, and what only our own commands set. */
export interface BackendOptions extends ServerOptions {
  clock?: Clock;
  tap?: TapFactory;
  extensions?: readonly Extension[];
}

/** Everything behind the port. */
export interface Backend extends BackendParts, Handlers {
  /** Resolves when every event taken is answered and the WebSockets are closed. */
  drain(): Promise<void>;
  /** Call once requests have stopped coming. */
  close(): Promise<void>;
}

function uploadRule(
  isOpen: boolean,
  publishers: ReadonlySet<string>,
): (pubkey: string) => Refusal | undefined {
  const reason = publishers.size === 0 ? 'uploads are closed' : 'this key may not upload';
  const refusal = new Refusal('restricted', `${reason}; the operator allows a key with --publisher`);
  return (pubkey) => (isOpen || publishers.has(pubkey) ? undefined : refusal);
}

/** Assembles the relay and the blob store over one data directory. */
export async function openBackend(options: BackendOptions, urls: OwnUrls): Promise<Backend> {
  const { clock = Date.now, logger = silentLogger, only } = options;
  const limits = settleLimits(options.limits);
  const proxies = (options.trustProxy ?? []).map(parseAddressRange);
  const publishers = new Set((options.publishers ?? []).filter((key) => key !== 'any').map(parsePublicKey));
  const kinds = options.kinds && new Set(options.kinds);

  const stores = await openStores({ ...options, limits });
  const closers: (() => Promise<void>)[] = [stores.close];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const signatures = new SignaturePool(options.signatures !== 'wasm');
    closers.push(() => signatures.close());
    const moderation = UNMODERATED;
    const { log, blobs } = stores;
    const context = {
      log,
      signatures,
      moderation,
      limits,
      clock,
      logger,
      kinds,
      publishers,
      isOwnUrl: urls.isOwn,
    };
    const relay = await Relay.start(context, options.tap);
    const scrubber = startScrubber(blobs, { logger });
    closers.push(scrubber.stop, () => relay.close());
    const parts = { options, urls, limits, clock, logger, stores, signatures, moderation, relay, scrubber };

    const app: App = new Hono();
    app.onError((error, { text }) => {
      logger('error', 'a request failed', { cause: messageOf(error) });
      return text('the server could not answer; try again later\n', 503);
    });
    addRootRoutes(parts, app);
    for (const extend of options.extensions ?? []) {
      const stop = await extend(parts, app);
      if (stop) closers.push(stop);
    }
    if (only !== 'relay') {
      const routes = blossomRoutes({
        store: blobs,
        limits,
        clock,
        logger,
        publicUrl: urls.originFor,
        mayUpload: uploadRule(options.publishers?.includes('any') ?? false, publishers),
        checkSignature: signatures.check,
        isWithheld: () => false,
        fetchUrl: async (url, bounds) => guardedFetch(url, bounds),
      });
      app.route('/', routes);
    }

    const request = getRequestListener(app.fetch, { overrideGlobalObjects: false });
    const upgrade: Handlers['upgrade'] = (incoming, stream, head) => {
      const address = clientAddress(incoming, proxies);
      if (only === 'blossom') refuseUpgrade(stream, 404, 'this server runs no relay');
      else if (!urls.isRelayPath(incoming.url)) refuseUpgrade(stream, 404, 'the relay is at /');
      else if (address) relay.accept(incoming, stream, head, networkOf(address));
      else stream.destroy();
    };
    return { ...parts, request, upgrade, drain: () => relay.close(), close };
  } catch (error) {
    await close();
    throw error;
  }
}
