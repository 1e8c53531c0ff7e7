// Opens a socket to a relay whose web server may redirect, or ask us to wait.

import { setTimeout as sleep } from 'node:timers/promises';
import { parseServerUrl, type ServerUrl, tryServerUrl } from '../../shared/server-url.js';
import { HandshakeFailure, RelaySocket, type SocketOptions } from './relay-socket.js';
import { type Patience, retryWaits } from './retry-waits.js';

/** Another path on the same server: where it redirects, or the path without its trailing slash and query. */
function otherPath(url: ServerUrl, { status, location }: HandshakeFailure): ServerUrl | undefined {
  if (location === undefined)
    return status < 500 && url.address !== url.relay ? parseServerUrl(url.relay) : undefined;
  const target = tryServerUrl(URL.parse(location, url.address)?.href ?? '');
  return target?.origin === url.origin ? target : undefined;
}

/** `adopt` gets each socket before it opens, since a relay may speak first. */
export async function openSocket<T>(
  given: ServerUrl,
  options: SocketOptions & Patience,
  adopt: (socket: RelaySocket) => T,
): Promise<T> {
  const waits = retryWaits(options);
  for (let url = given; ; ) {
    const socket = new RelaySocket(url, options);
    const adopted = adopt(socket);
    try {
      await socket.opened;
      return adopted;
    } catch (error) {
      if (!(error instanceof HandshakeFailure)) throw error;
      if (error.status === 429) {
        const waitMs = waits.shift();
        if (waitMs === undefined) throw error;
        await sleep(waitMs, undefined, { signal: options.signal }).catch(() => {
          throw error;
        });
        continue;
      }
      const other = url === given ? otherPath(url, error) : undefined;
      if (!other) throw error;
      url = other;
    }
  }
}
