// Hands each request to the routes and each WebSocket to the relay, unless its address is blocked.

import type { IncomingMessage } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { BLOB_PATH } from '../../blossom/http/routes.js';
import { refuseUpgrade } from '../../relay/relay.js';
import { MONITORING_PATHS } from '../operator/monitoring-routes.js';
import type { App, BackendParts } from '../parts.js';
import type { PortHandlers } from './listener.js';
import type { OwnUrls } from './own-urls.js';
import { SOFTWARE_PATH } from './root-routes.js';

const BLOCKED = 'blocked: the operator has blocked this address';

/**
 * A proxy may pass on only the public URL's path, without stripping it. So NIP-11, NIP-86 and what they and the pages
 * link to are served below it too. The monitoring routes are not, since a proxy hides those by their path.
 */
function withoutPublicPath(url: string, urls: OwnUrls): string {
  const base = urls.basePath;
  if (!base || !url.startsWith(base)) return url;
  if (urls.isRelayPath(url)) return url.replace(/^[^?]*/, '/');
  const below = url.slice(base.length);
  const path = below.replace(/\?.*/, '');
  return path === SOFTWARE_PATH || BLOB_PATH.test(path) ? below : url;
}

export function dispatcher(parts: BackendParts, app: App): PortHandlers {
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
      request.url = withoutPublicPath(request.url ?? '/', urls);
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
