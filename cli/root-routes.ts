import { relayInformation } from '../relay/information.js';
import type { App, BackendParts } from './backend.js';
import { VERSION } from './version.js';

const INFORMATION_TYPE = 'application/nostr+json';
const CORS: Readonly<Record<string, string>> = {
  'Access-Control-Allow-Origin': '*',
  'Access-Control-Allow-Headers': 'Authorization, *',
  'Access-Control-Allow-Methods': 'GET, HEAD, PUT, POST, DELETE',
};

/** NIP-11 for whoever asks for it by name, and the health check. */
export function addRootRoutes({ options, relay }: BackendParts, app: App): void {
  app.options('/', ({ body }) => body(null, 204, CORS));
  app.get('/', ({ req, body }, next) => {
    const isAsked = req.header('Accept')?.toLowerCase().includes(INFORMATION_TYPE);
    if (!isAsked || options.only === 'blossom') return next();
    const information = relayInformation(relay.context, { ...options.identity, version: VERSION });
    return body(JSON.stringify(information), 200, {
      ...CORS,
      'Content-Type': INFORMATION_TYPE,
      Vary: 'Accept',
    });
  });
  app.get('/healthz', ({ text }) => text('ok\n'));
}
