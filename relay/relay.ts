// The Nostr relay. It owns its connections; the store and the signature pool belong to the caller.

import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { Capacity } from '../shared/capacity.js';
import { Refusal } from '../shared/nostr/refusal.js';
import type { RelayContext } from './context.js';
import type { Receipts } from './receipts/receipts.js';
import { type ConnectionServices, connectionServices } from './services.js';
import { ClientSocket } from './socket/client-socket.js';
import type { TapFactory } from './socket/frame-tap.js';
import { RelayStats } from './stats.js';
import type { Role } from './store/event-log.js';
import { Attendance } from './timer/attendance.js';
import type { TimeWatch } from './timer/time-watch.js';
import type { Housekeeping } from './write/housekeeping.js';

/** How long a client gets to answer the closing handshake. */
const CLOSE_GRACE_MS = 1000;

/** Answers a WebSocket handshake with a plain HTTP error. */
export function refuseUpgrade(stream: Duplex, status: number, reason: string): void {
  const headers = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    'Connection: close',
    'Content-Type: text/plain; charset=utf-8',
    `Content-Length: ${Buffer.byteLength(reason) + 1}`,
  ];
  stream.on('error', () => {});
  stream.end(`${headers.join('\r\n')}\r\n\r\n${reason}\n`, () => stream.destroy());
}

export class Relay {
  readonly stats: RelayStats = new RelayStats();
  readonly housekeeping: Housekeeping;
  readonly receipts: Receipts;
  readonly time: TimeWatch;
  readonly feed: ConnectionServices['feed'];
  private readonly services: ConnectionServices;
  private readonly handshakes: WebSocketServer;
  private readonly connections: Capacity<ClientSocket> = new Capacity({ max: Number.POSITIVE_INFINITY });
  private readonly heartbeat: NodeJS.Timeout;
  private isClosing: boolean = false;

  static async start(context: RelayContext, makeTap?: TapFactory): Promise<Relay> {
    const head = await context.log.head();
    const relay = new Relay(context, await Attendance.start(context), head, makeTap);
    await relay.receipts.start();
    return relay;
  }

  private constructor(
    readonly context: RelayContext,
    readonly attendance: Attendance,
    head: number,
    private readonly makeTap: TapFactory | undefined,
  ) {
    this.time = attendance.time;
    this.services = connectionServices(context, this, head);
    this.housekeeping = this.services.pipeline.housekeeping;
    this.receipts = this.services.receipts;
    this.feed = this.services.feed;
    // A frame up to twice the limit is read, so that its refusal can name it. A larger one closes with 1009.
    const maxPayload = 2 * context.limits.maxFrameBytes;
    this.handshakes = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload });
    this.heartbeat = setInterval(() => {
      for (const connection of this.connections.holders())
        this.services.inputSlices.run(connection.address, connection, () => {
          connection.heartbeat();
          return false;
        });
    }, context.limits.pingSeconds * 1000).unref();
  }

  /** Takes over an HTTP upgrade. `address` is what the client's limits are counted by. */
  accept(request: IncomingMessage, stream: Duplex, head: Buffer, address: string): void {
    const refusal = this.checkRoom(address);
    if (refusal) {
      this.stats.countRefusal(refusal);
      refuseUpgrade(stream, refusal.prefix === 'rate-limited' ? 429 : 503, String(refusal));
      return;
    }
    this.handshakes.handleUpgrade(request, stream, head, async (socket) => {
      const url = `ws://${request.headers.host}${request.url}`;
      const connection = new ClientSocket(this.services, socket, stream, address, url, this.makeTap);
      this.connections.hold(connection, address);
      this.stats.connections++;
      await connection.ended;
      this.stats.connections--;
      this.connections.release(connection);
    });
  }

  /** A store that has moved away is an archive to its readers, since its games go on elsewhere. */
  get role(): Role {
    return this.attendance.hasMovedAway ? 'archive' : this.context.log.role;
  }

  /** Whether this relay is the timer of the games that name that address. */
  times(url: string): boolean {
    return this.role === 'timing' && this.attendance.addresses.has(url);
  }

  dropConnections(isUnwelcome: (address: string) => boolean): void {
    for (const connection of this.connections.holders())
      if (isUnwelcome(connection.address)) connection.drop();
  }

  /** Call in the turn in which what is withheld changes. It ends each request whose answer could now mislead. */
  reconsiderReads(): void {
    for (const connection of this.connections.holders()) connection.reconsiderReads();
  }

  /** Answers and delivers every event already taken, then closes the connections. */
  async close(): Promise<void> {
    this.isClosing = true;
    clearInterval(this.heartbeat);
    const connections = [...this.connections.holders()];
    const answered = Promise.all(connections.map((connection) => connection.stopReading()));
    await Promise.all([this.housekeeping.stop(), this.receipts.stop(), this.attendance.stop(answered)]);
    await this.services.feed.stop();
    for (const connection of connections) connection.close('the relay is stopping');
    const impatience = setTimeout(() => this.dropConnections(() => true), CLOSE_GRACE_MS);
    await Promise.all(connections.map(({ ended }) => ended));
    clearTimeout(impatience);
  }

  private checkRoom(address: string): Refusal | undefined {
    const { rateLimit, maxConnections, maxConnectionsPerAddress } = this.context.limits;
    if (this.isClosing) return new Refusal('error', 'the relay is stopping');
    if (rateLimit === 0) return undefined;
    if (this.stats.connections >= maxConnections) {
      return new Refusal('rate-limited', `the relay is at its limit of ${maxConnections} connections`);
    }
    if (this.connections.heldBy(address) >= maxConnectionsPerAddress) {
      return new Refusal('rate-limited', `over ${maxConnectionsPerAddress} connections from this address`);
    }
    return undefined;
  }
}
