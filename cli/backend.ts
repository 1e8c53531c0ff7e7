import type { IncomingMessage } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { Hono } from 'hono';
import { blossomRoutes } from '../blossom/routes.js';
import { type Scrubber, startScrubber } from '../blossom/scrubber.js';
import type { TapFactory } from '../relay/frame-tap.js';
import { Relay } from '../relay/relay.js';
import { SignaturePool } from '../relay/signatures/pool.js';
import { guardedFetch } from '../rules/guarded-fetch.js';
import type { SourceStatus } from '../rules/mirror/follower.js';
import type { Clock } from '../shared/clock.js';
import { messageOf } from '../shared/failure.js';
import { type Logger, silentLogger } from '../shared/logger.js';
import { addressReader } from './client-address.js';
import { frontDoor } from './front-door.js';
import { type Limits, settleLimits } from './limits.js';
import type { Handlers } from './listener.js';
import { addManagementRoute } from './operator/management-route.js';
import { ModerationLists } from './operator/moderation-lists.js';
import { addMonitoringRoutes } from './operator/monitoring-routes.js';
import { OperatorRules } from './operator/operator-rules.js';
import { type Readiness, readinessOf } from './operator/readiness.js';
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
  moderation: OperatorRules;
  relay: Relay;
  scrubber: Scrubber;
  readiness: Readiness;
  /** What a client's limits are counted by. */
  addressOf(request: IncomingMessage): string;
  /** How many responses have had each status. */
  httpResponses: Map<number, number>;
}

type Closer = () => Promise<void>;

/** Adds routes, ahead of the blob store's, or starts work. What it returns is called before the stores close. */
export type Extension = (parts: BackendParts, app: App) => Promise<Closer | undefined>;

/** `ServerOptions`, and what only our own commands set. */
export interface BackendOptions extends ServerOptions {
  clock?: Clock;
  tap?: TapFactory;
  extensions?: readonly Extension[];
  mirrorStatus?: () => SourceStatus[];
}

/** Everything behind the port. */
export interface Backend extends BackendParts, Handlers {
  /** Resolves when every event taken is answered and the WebSockets are closed. */
  drain(): Promise<void>;
  /** Call once requests have stopped coming. */
  close(): Promise<void>;
}

function blobRoutes(parts: BackendParts): App {
  const { options, urls, limits, clock, logger, stores, signatures, moderation } = parts;
  return blossomRoutes({
    store: stores.blobs,
    limits,
    clock,
    logger,
    publicUrl: urls.originFor,
    clientOf: parts.addressOf,
    mayUpload: (pubkey) => moderation.refuseUpload(pubkey),
    checkSignature: signatures.check,
    isWithheld: (sha256) => moderation.isWithheld(sha256),
    fetchUrl: async (url, bounds) => guardedFetch(url, { ...bounds, allowPrivate: options.allowPrivate }),
  });
}

/** Whatever is opened puts its closer on `closers`. */
async function openParts(options: BackendOptions, urls: OwnUrls, closers: Closer[]): Promise<BackendParts> {
  const { clock = Date.now, logger = silentLogger } = options;
  const limits = settleLimits(options.limits);
  const addressOf = addressReader(options.trustProxy ?? []);
  const stores = await openStores({ ...options, limits });
  const signatures = new SignaturePool(options.signatures !== 'wasm');
  closers.push(stores.close, () => signatures.close());
  const lists = await ModerationLists.open(stores.log, logger);
  closers.push(() => lists.close());

  const moderation = new OperatorRules(lists, options);
  const { kinds, publishers } = moderation;
  const common = { signatures, moderation, limits, clock, logger };
  const relay = await Relay.start(
    { ...common, log: stores.log, kinds, publishers, isOwnUrl: urls.isOwn },
    options.tap,
  );
  lists.onChange = () => {
    moderation.updateKinds();
    relay.dropConnections((address) => lists.get('address').has(address));
  };
  const scrubber = startScrubber(stores.blobs, { logger });
  closers.push(scrubber.stop, () => relay.close());
  const readiness = readinessOf(stores, options.only);
  return {
    ...common,
    options,
    urls,
    stores,
    relay,
    scrubber,
    readiness,
    addressOf,
    httpResponses: new Map(),
  };
}

/** Assembles the relay and the blob store over one deployment's stores. */
export async function openBackend(options: BackendOptions, urls: OwnUrls): Promise<Backend> {
  const closers: Closer[] = [];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const parts = await openParts(options, urls, closers);
    const app: App = new Hono();
    app.onError((error, { text }) => {
      parts.logger('error', 'a request failed', { cause: messageOf(error) });
      return text('the server could not answer; try again later\n', 503);
    });
    addRootRoutes(parts, app);
    addManagementRoute(parts, app);
    addMonitoringRoutes(parts, app);
    for (const extend of options.extensions ?? []) {
      const stop = await extend(parts, app);
      if (stop) closers.push(stop);
    }
    if (options.only !== 'relay') app.route('/', blobRoutes(parts));
    return { ...parts, ...frontDoor(parts, app), drain: () => parts.relay.close(), close };
  } catch (error) {
    await close();
    throw error;
  }
}
