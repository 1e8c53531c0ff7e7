import type { IncomingMessage } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { refuseUpgrade } from '../../relay/relay.js';
import { MONITORING_PATHS } from '../operator/monitoring-routes.js';
import type { App, BackendParts } from '../parts.js';
import type { Handlers } from './listener.js';

const BLOCKED = 'blocked: the operator has blocked this address';

/** Hands each request to the routes and each WebSocket to the relay, unless its address is blocked. */
export function dispatcher(parts: BackendParts, app: App): Handlers {
  const { options, urls, relay, moderation, httpResponses, addressOf } = parts;
  // The globals stay as they are, since a library user's process is not ours.
  const route = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const isBlocked = (request: IncomingMessage): boolean => {
    const blocked = moderation.lists.get('address');
    return blocked.size > 0 && blocked.has(addressOf(request));
  };
  // An administrator who has blocked their own address, or the proxy's, must be able to undo it.
  const isAlwaysOpen = ({ method, url = '' }: IncomingMessage): boolean =>
    MONITORING_PATHS.includes(url) || (urls.isRelayPath(url) && (method === 'POST' || method === 'OPTIONS'));

  return {
    request(request, response): void {
      response.on('finish', () =>
        httpResponses.set(response.statusCode, (httpResponses.get(response.statusCode) ?? 0) + 1),
      );
      if (isBlocked(request) && !isAlwaysOpen(request)) {
        const headers = { 'Access-Control-Allow-Origin': '*', 'X-Reason': BLOCKED, Connection: 'close' };
        response.writeHead(403, headers).end(`${BLOCKED}\n`);
        return;
      }
      // NIP-11 and NIP-86 live at the relay's address, with whatever path that has.
      if (urls.public && urls.isRelayPath(request.url)) request.url = request.url?.replace(/^[^?]*/, '/');
      route(request, response);
    },
    upgrade(request, stream, head): void {
      if (options.only === 'blossom') refuseUpgrade(stream, 404, 'this server runs no relay');
      else if (!urls.isRelayPath(request.url)) refuseUpgrade(stream, 404, 'the relay is at /');
      else if (isBlocked(request)) refuseUpgrade(stream, 403, BLOCKED);
      else relay.accept(request, stream, head, addressOf(request));
    },
  };
}
