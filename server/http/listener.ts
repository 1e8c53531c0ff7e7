// Binds the one port, and holds requests until the server is ready for them.

import { once } from 'node:events';
import {
  createServer,
  IncomingMessage,
  type Server,
  type ServerOptions,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { codeOf, Failure, messageOf } from '../../shared/failure.js';
import type { Endpoint } from './own-urls.js';
import { HttpSockets } from './sockets.js';

export interface PortHandlers {
  request(request: IncomingMessage, response: ServerResponse): void;
  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void;
}

export interface ListenOptions {
  host: string;
  port: number;
}

/**
 * Node takes any request with an `Upgrade` header out of HTTP. Java and curl offer `h2c` with ordinary requests, which
 * a server may ignore (RFC 9110, section 7.8). Node 20 has no `shouldUpgradeCallback`, but it asks this property.
 */
class WebSocketOrPlainRequest extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && (this.method === 'CONNECT' || /websocket/i.test(this.headers.upgrade ?? ''));
  }

  set upgrade(isOffered: boolean) {
    this.offersUpgrade = isOffered;
  }
}

const HTTP_OPTIONS: ServerOptions = {
  IncomingMessage: WebSocketOrPlainRequest,
  headersTimeout: 20_000,
  // Node closes all that are overdue in one turn, so a crowd must not pile up between two checks.
  connectionsCheckingInterval: 50,
  // Room for the largest blob on a slow line. An upload that stalls is cut much sooner.
  requestTimeout: 30 * 60_000,
  // Longer than proxies keep an idle connection, so that they never reuse one as we close it.
  keepAliveTimeout: 125_000,
};
/** Ends a socket whose answer is never read. Longer than a mirror request, which is silent while it works. */
const SILENCE_MS = 6 * 60_000;
const ACCEPT_BACKLOG = 4096;
/** How long requests under way get to finish once the server stops. */
const DRAIN_MS = 5000;

function explain(error: unknown, { host, port }: ListenOptions): Failure {
  const causes: Record<string, string> = {
    EADDRINUSE: 'the port is in use; stop what runs there, or choose another with --port',
    EACCES: 'permission denied; choose a port above 1023 with --port',
    EADDRNOTAVAIL: 'this machine has no such address; check --host',
    ENOTFOUND: 'no such host; check --host',
  };
  return new Failure(
    'usage',
    `cannot listen on ${host}:${port}: ${causes[codeOf(error) ?? ''] ?? messageOf(error)}`,
  );
}

/** The one port. It is bound before anything else is opened, and holds requests until it has handlers. */
export class PortListener {
  private handlers: PortHandlers | undefined;
  private readonly held: (() => void)[] = [];
  private readonly sockets: Set<Socket> = new Set();

  static async open(options: ListenOptions): Promise<PortListener> {
    const { host, port } = options;
    const server = createServer(HTTP_OPTIONS);
    await once(server.listen({ host, port, backlog: ACCEPT_BACKLOG }), 'listening').catch(
      (error: unknown) => {
        throw explain(error, options);
      },
    );
    return new PortListener(server, { host, port: (server.address() as AddressInfo).port, isTls: false });
  }

  private constructor(
    readonly server: Server,
    readonly endpoint: Endpoint,
  ) {
    const httpSockets = new HttpSockets();
    const onRequest: PortHandlers['request'] = (request, response) =>
      httpSockets.inTurn(request, response, () =>
        this.whenReady((handlers) => handlers.request(request, response)),
      );
    server.timeout = SILENCE_MS;
    // Routes send `100 Continue` themselves, so that a refusal comes before the body does.
    server.on('request', onRequest).on('checkContinue', onRequest);
    server.on('upgrade', (request, stream, head) => {
      stream.on('error', () => {});
      httpSockets.remove(request.socket);
      this.whenReady((handlers) => handlers.upgrade(request, stream, head));
    });
    server.on('connection', (socket) => {
      httpSockets.add(socket);
      this.sockets.add(socket);
      socket.on('close', () => this.sockets.delete(socket));
    });
    // A failed accept, as when file handles run out, passes by itself.
    server.on('error', () => {});
  }

  /** Without handlers, requests wait for the next ones. */
  serve(handlers: PortHandlers | undefined): void {
    this.handlers = handlers;
    for (const retry of this.held.splice(0)) retry();
  }

  /** Takes no new connection, and resolves when the open ones have ended or been cut. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    const sweep = setInterval(() => this.server.closeIdleConnections(), 20);
    const cut = setTimeout(
      () => {
        for (const socket of this.sockets) socket.destroy();
      },
      this.handlers ? DRAIN_MS : 0,
    );
    // Node does not count a connection that has yet to send anything as idle.
    for (const socket of this.sockets) if (socket.bytesRead === 0) socket.destroy();
    await closed;
    clearInterval(sweep);
    clearTimeout(cut);
  }

  private whenReady(handle: (handlers: PortHandlers) => void): void {
    if (this.handlers) handle(this.handlers);
    else this.held.push(() => this.whenReady(handle));
  }
}
