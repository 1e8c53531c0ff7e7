// Assembles the relay, the blob store and the routes over one deployment's stores.

import { Hono } from 'hono';
import { blossomRoutes } from '../blossom/http/routes.js';
import { guardedFetch } from '../client/network/guarded-fetch.js';
import { Relay } from '../relay/relay.js';
import { SignaturePool } from '../relay/signatures/pool.js';
import { addClubs } from '../relay/store/clubs.js';
import { Closers } from '../shared/closers.js';
import { messageOf } from '../shared/failure.js';
import { silentLogger } from '../shared/logger.js';
import { parsePublicKey, parseSecretKey } from '../shared/nostr/identifiers.js';
import { parseServerUrl } from '../shared/server-url.js';
import { scrubStores } from '../storage/recovery/account/scrub.js';
import { ensureKey, settleKeys } from '../storage/server-key.js';
import { openStores } from '../storage/stores.js';
import { addressReader } from './http/client-address.js';
import { dispatcher } from './http/dispatch.js';
import type { PortHandlers } from './http/listener.js';
import { addOriginRoute } from './http/origin-route.js';
import type { OwnUrls } from './http/own-urls.js';
import { addRootRoutes } from './http/root-routes.js';
import { settleLimits } from './limits.js';
import { mirrorLinksOf } from './mirror-links.js';
import { type Figures, processUse } from './operator/figures.js';
import { addManagementRoute } from './operator/management-route.js';
import { ModerationLists } from './operator/moderation-lists.js';
import { addMonitoringRoutes } from './operator/monitoring-routes.js';
import { OperatorRules } from './operator/operator-rules.js';
import { readinessOf } from './operator/readiness.js';
import type { App, BackendOptions, BackendParts } from './parts.js';

/** Everything behind the port. */
export interface Backend extends BackendParts, PortHandlers {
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
    checkSignature: (token, request) => signatures.check(token, { address: parts.addressOf(request) }),
    isWithheld: (sha256) => moderation.isWithheld(sha256),
    onRefusal: options.onBlobRefusal,
    fetchUrl: async (url, bounds) => guardedFetch(url, { ...bounds, allowPrivate: options.allowPrivate }),
  });
}

/** Whatever is opened puts its closer on `closers`. */
async function openParts(options: BackendOptions, urls: OwnUrls, closers: Closers): Promise<BackendParts> {
  const { clock = Date.now, logger = silentLogger, worker } = options;
  const leads = worker?.leads ?? true;
  const limits = settleLimits(options.limits);
  const mirrorLinks = mirrorLinksOf(options);
  const addressOf = addressReader(options.trustProxy ?? []);
  const formerUrls = options.formerUrls?.map((url) => parseServerUrl(url).relay);
  const retireKeys = options.retireKeys?.map(parsePublicKey);
  const given = options.serverKey;
  const serverKey =
    given === undefined
      ? undefined
      : parseSecretKey(typeof given === 'string' ? given : Buffer.from(given).toString('hex'));
  const named = options.club === undefined ? [] : [parsePublicKey(options.club)];
  const stores = await openStores({ ...options, limits, siblings: worker?.link, leavesAccount: !leads });
  const signatures = new SignaturePool(options.signatures !== 'wasm', worker?.count);
  closers.add(stores.close, () => signatures.close());
  await settleKeys(stores, serverKey, retireKeys);
  const lists = await ModerationLists.open(stores.log, logger);
  closers.add(() => lists.close());

  const moderation = new OperatorRules(lists, options, await addClubs(stores.log, named));
  const { kinds } = moderation;
  // No stranger's events, and no daily allowance, may keep a rating out.
  const publishers = new Set([...moderation.publishers, ...named]);
  const common = { signatures, moderation, limits, clock, logger };
  const relay = await Relay.start(
    {
      ...common,
      log: stores.log,
      place: stores.place,
      losses: stores.account.losses,
      kinds,
      publishers,
      isOwnUrl: urls.isOwn,
      formerUrls,
      readSecretKey: () => ensureKey(stores.key),
      mayGoBackInTime: options.mayGoBackInTime,
      isClockSetByHand: options.clock !== undefined && !options.countsClockJumps,
      leavesSweeps: !leads,
      takesNoEvents: options.only === 'blossom',
    },
    options.tap,
  );
  lists.onWithholdingChange = () => relay.reconsiderReads();
  lists.onChange = () => {
    moderation.updateKinds();
    relay.dropConnections((address) => lists.get('address').has(address));
  };
  const scrubber = leads
    ? scrubStores(stores.account, (event) => signatures.check(event, { address: 'scrub' }), { logger })
    : undefined;
  closers.add(
    () => scrubber?.stop(),
    () => relay.close(),
  );
  if (options.acceptClock) await relay.attendance.acceptClock();
  const readiness = readinessOf(stores, relay.time, options.only);
  const httpResponses = new Map<number, number>();
  const ownFigures = (): Figures => ({
    ...processUse(),
    workers: 1,
    stats: relay.stats,
    stalls: relay.time.stalls,
    behindSeconds: relay.time.behindSeconds,
    httpResponses,
    scrubbed: scrubber?.counts(),
    mirrors: options.mirrorStatus?.() ?? [],
  });
  const figures = worker?.link.share(ownFigures) ?? (async () => ownFigures());
  return {
    ...common,
    options,
    urls,
    mirrorLinks,
    stores,
    relay,
    figures,
    readiness,
    addressOf,
    httpResponses,
  };
}

async function assemble(options: BackendOptions, urls: OwnUrls, closers: Closers): Promise<Backend> {
  const parts = await openParts(options, urls, closers);
  const app: App = new Hono();
  app.onError((error, { text }) => {
    parts.logger('error', 'a request failed', { cause: messageOf(error) });
    return text('the server could not answer; try again later\n', 503);
  });
  addRootRoutes(parts, app);
  addOriginRoute(parts, app);
  addManagementRoute(parts, app);
  addMonitoringRoutes(parts, app);
  for (const extend of options.extensions ?? []) {
    const stop = await extend(parts, app);
    if (stop) closers.add(stop);
  }
  if (options.only !== 'relay') app.route('/', blobRoutes(parts));
  return { ...parts, ...dispatcher(parts, app), drain: () => parts.relay.close(), close: closers.close };
}

/** Assembles the relay and the blob store over one deployment's stores. */
export function openBackend(options: BackendOptions, urls: OwnUrls): Promise<Backend> {
  const closers = new Closers();
  return assemble(options, urls, closers).catch(closers.closeAndThrow);
}
