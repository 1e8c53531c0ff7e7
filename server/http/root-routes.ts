import { relayInformation } from '../../relay/information.js';
import type { App, BackendParts } from '../parts.js';
import { VERSION } from '../version.js';

const INFORMATION_TYPE = 'application/nostr+json';
const MANAGEMENT_NIPS: readonly number[] = [86, 98];

export const ROOT_CORS: Readonly<Record<string, string>> = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers': 'Authorization, Content-Type, *',
  'Access-Control-Allow-Methods': 'GET, HEAD, PUT, POST, DELETE',
};

/** NIP-11, for whoever asks for it by name. */
export function addRootRoutes({ options, relay, moderation }: BackendParts, app: App): void {
  app.options('/', ({ body }) => body(null, 204, ROOT_CORS));
  app.get('/', ({ req, body }, next) => {
    const isAsked = req.header('Accept')?.toLowerCase().includes(INFORMATION_TYPE);
    if (!isAsked || options.only === 'blossom') return next();
    const identity = { ...options.identity, version: VERSION };
    const information = relayInformation(
      relay.context,
      identity,
      moderation.admins.size > 0 ? MANAGEMENT_NIPS : [],
    );
    return body(JSON.stringify(information), 200, {
      ...ROOT_CORS,
      'Content-Type': INFORMATION_TYPE,
      Vary: 'Accept',
    });
  });
}
