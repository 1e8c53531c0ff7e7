// Serves TLS and plain connections on the same port.

import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import { createSecureContext, TLSSocket } from 'node:tls';
import type { PortListener } from '../../server/http/listener.js';
import { type Endpoint, OwnUrls } from '../../server/http/own-urls.js';
import { codeOf } from '../../shared/failure.js';
import type { TrafficLog } from '../log/traffic-log.js';
import { openAuthority } from './authority.js';
import { issueServerCertificate, type KeyPair } from './certificates.js';

const TLS_HANDSHAKE_BYTE = 0x16;
const SILENCE_MS = 20_000;

/**
 * Makes a plain server take TLS on the same port, told apart by the first byte. So the seeded `http://` url
 * holds with and without TLS, and the controls need no certificate. Returns what ends the connections
 * that have yet to say anything, and all later ones.
 */
function acceptTlsToo(
  server: Server,
  pair: KeyPair,
  onFailure: (code: string | undefined) => void,
): () => void {
  const secureContext = createSecureContext(pair);
  const takers = server.listeners('connection') as ((socket: Socket) => void)[];
  const undecided = new Set<Socket>();
  const handOver = (socket: Socket): void => {
    for (const take of takers) take.call(server, socket);
  };

  function secure(socket: Socket): TLSSocket {
    const secured = new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] });
    let code: string | undefined;
    const failed = (): void => onFailure(code);
    secured.once('close', failed).once('secure', () => secured.off('close', failed));
    secured.on('error', (error) => {
      code = codeOf(error);
    });
    return secured;
  }

  server.removeAllListeners('connection').on('connection', (socket) => {
    const giveUp = (): void => void socket.destroy();
    undecided.add(socket);
    socket.on('error', giveUp).on('close', () => undecided.delete(socket));
    socket.setTimeout(SILENCE_MS, giveUp).once('readable', () => {
      undecided.delete(socket);
      const start: Buffer | null = socket.setTimeout(0, giveUp).read();
      if (!start) return giveUp();
      socket.unshift(start);
      handOver(start[0] === TLS_HANDSHAKE_BYTE ? secure(socket) : socket);
    });
  });
  return () => {
    server.removeAllListeners('connection').on('connection', (socket) => socket.destroy());
    for (const socket of undecided) socket.destroy();
  };
}

/** Links go back under the scheme that their request came by. */
class BothSchemesUrls extends OwnUrls {
  override readonly originFor: OwnUrls['originFor'];

  constructor(endpoint: Endpoint) {
    super({ ...endpoint, isTls: true }, undefined);
    const under = (isTls: boolean): OwnUrls => new OwnUrls({ ...endpoint, isTls }, undefined);
    const [secure, plain] = [under(true), under(false)];
    this.originFor = (request: IncomingMessage) =>
      (request.socket instanceof TLSSocket ? secure : plain).originFor(request);
  }
}

export interface Tls {
  caFile: string;
  attach(listener: PortListener): { urls: OwnUrls; close(): void };
}

/** Does all that takes time beforehand, so that no connection can arrive between listening and `attach`. */
export async function prepareTls(caDirectory: string | undefined, log: TrafficLog): Promise<Tls> {
  const authority = await openAuthority(caDirectory);
  const pair = issueServerCertificate(authority);
  const onFailure = (code: string | undefined): void =>
    log.add({
      type: 'note',
      summary: `a client gave up in the TLS handshake${code ? ` (${code})` : ''}`,
      advice: `it must trust ${authority.file}; for Node, set NODE_EXTRA_CA_CERTS to that before it starts`,
    });
  return {
    caFile: authority.file,
    attach: ({ server, endpoint }) => ({
      urls: new BothSchemesUrls(endpoint),
      close: acceptTlsToo(server, pair, onFailure),
    }),
  };
}
