// Serves the relay's NIP-11 document at the root.

import { relayInformation } from '../../relay/information.js';
import type { App, BackendParts } from '../parts.js';
import { VERSION } from '../version.js';

const INFORMATION_TYPE = 'application/nostr+json';
const MANAGEMENT_NIPS: readonly number[] = [86, 98];

/** NIP-11 names the software by a URL. Clients show its last part as the name. */
export const SOFTWARE_PATH = '/software/rulekeep';
const ABOUT = `rulekeep ${VERSION}

A Nostr relay and a Blossom blob server that keep the rules of games for ever.
It is free software, under the MIT licence.
`;

export const ROOT_CORS: Readonly<Record<string, string>> = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers': 'Authorization, Content-Type, *',
  'Access-Control-Allow-Methods': 'GET, HEAD, PUT, POST, DELETE',
};

/** NIP-11, for whoever asks for it by name. */
export function addRootRoutes(
  { options, urls, relay, moderation, clock, mirrorLinks }: BackendParts,
  app: App,
): void {
  app.options('/', ({ body }) => body(null, 204, ROOT_CORS));
  app.get(SOFTWARE_PATH, ({ text }) => text(ABOUT));
  app.get('/', ({ req, env, body }, next) => {
    const isAsked = req.header('Accept')?.toLowerCase().includes(INFORMATION_TYPE);
    if (!isAsked || options.only === 'blossom') return next();
    const software = (urls.public?.http ?? urls.originFor(env.incoming)) + SOFTWARE_PATH;
    const identity = {
      ...options.identity,
      software,
      version: VERSION,
      self: relay.receipts.key,
      role: relay.role,
      club: moderation.club,
      kept_clubs: moderation.clubs.size > 0 ? [...moderation.clubs] : undefined,
    };
    const information = relayInformation(
      relay.context,
      identity,
      moderation.admins.size > 0 ? MANAGEMENT_NIPS : [],
    );
    if (relay.role === 'timing') information.timer_addresses = relay.receipts.whereabouts(urls.told);
    if (mirrorLinks.mirrors.length > 0) information.mirrors = mirrorLinks.mirrors;
    if (mirrorLinks.sources.length > 0) information.mirror_of = mirrorLinks.sources;
    return body(JSON.stringify(information), 200, {
      ...ROOT_CORS,
      'Content-Type': INFORMATION_TYPE,
      Vary: 'Accept',
      // Clients learn the relay's clock from this.
      Date: new Date(clock()).toUTCString(),
      'Access-Control-Expose-Headers': 'Date',
    });
  });
}
