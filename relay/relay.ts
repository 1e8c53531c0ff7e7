import { type IncomingMessage, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { Refusal } from '../shared/nostr/refusal.js';
import type { RelayContext } from './context.js';
import { LiveFeed } from './read/live-feed.js';
import { ReconciliationBudget } from './read/reconciliation-budget.js';
import type { RelayParts } from './services.js';
import { Connection } from './socket/connection.js';
import type { TapFactory } from './socket/frame-tap.js';
import { HeldBytes } from './socket/held-bytes.js';
import { MAX_UNFINISHED_BYTES } from './socket/input.js';
import { InputTurns } from './socket/input-turns.js';
import { MAX_TOTAL_BACKLOG_BYTES } from './socket/output.js';
import { RelayStats } from './stats.js';
import { StoreFaults } from './store/faults.js';
import { Housekeeping } from './write/housekeeping.js';
import { Intake } from './write/pipeline.js';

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

/** The Nostr relay. It owns its connections; the store and the signature pool belong to the caller. */
export class Relay {
  readonly stats: RelayStats = new RelayStats();
  readonly housekeeping: Housekeeping;
  private readonly parts: RelayParts;
  private readonly handshakes: WebSocketServer;
  private readonly connections: Map<string, Set<Connection>> = new Map();
  private readonly heartbeat: NodeJS.Timeout;
  private isClosing: boolean = false;

  static async start(context: RelayContext, makeTap?: TapFactory): Promise<Relay> {
    return new Relay(context, await context.log.head(), makeTap);
  }

  private constructor(
    readonly context: RelayContext,
    head: number,
    private readonly makeTap: TapFactory | undefined,
  ) {
    const faults = new StoreFaults(context.logger);
    this.housekeeping = new Housekeeping(context);
    const intake = new Intake(context, faults, this.housekeeping);
    // A frame up to twice the limit is read, so that its refusal can name it. A larger one closes with 1009.
    const maxPayload = 2 * context.limits.maxFrameBytes;
    this.parts = {
      context,
      faults,
      intake,
      feed: new LiveFeed(context, faults, head),
      stats: this.stats,
      turns: new InputTurns(),
      unfinished: new HeldBytes(Math.max(MAX_UNFINISHED_BYTES, 2 * maxPayload)),
      backlog: new HeldBytes(Math.max(MAX_TOTAL_BACKLOG_BYTES, context.limits.maxBacklogBytes)),
      reconciliationBudget: new ReconciliationBudget(),
    };
    this.handshakes = new WebSocketServer({ noServer: true, clientTracking: false, maxPayload });
    this.heartbeat = setInterval(() => {
      for (const connection of this.allConnections()) connection.heartbeat();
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
      const connection = new Connection(this.parts, socket, stream, address, this.makeTap);
      const neighbours = this.connections.get(address) ?? new Set();
      this.connections.set(address, neighbours.add(connection));
      this.stats.connections++;
      await connection.ended;
      this.stats.connections--;
      neighbours.delete(connection);
      if (neighbours.size === 0) this.connections.delete(address);
    });
  }

  dropConnections(isUnwelcome: (address: string) => boolean): void {
    for (const connection of this.allConnections()) if (isUnwelcome(connection.address)) connection.drop();
  }

  /** Answers and delivers every event already taken, then closes the connections. */
  async close(): Promise<void> {
    this.isClosing = true;
    clearInterval(this.heartbeat);
    const connections = this.allConnections();
    await Promise.all([
      this.housekeeping.stop(),
      ...connections.map((connection) => connection.stopReading()),
    ]);
    await this.parts.feed.stop();
    for (const connection of connections) connection.close('the relay is stopping');
    const impatience = setTimeout(() => this.dropConnections(() => true), CLOSE_GRACE_MS);
    await Promise.all(connections.map(({ ended }) => ended));
    clearTimeout(impatience);
  }

  private allConnections(): Connection[] {
    return [...this.connections.values()].flatMap((neighbours) => [...neighbours]);
  }

  private checkRoom(address: string): Refusal | undefined {
    const { rateLimit, maxConnections, maxConnectionsPerAddress } = this.context.limits;
    if (this.isClosing) return new Refusal('error', 'the relay is stopping');
    if (rateLimit === 0) return undefined;
    if (this.stats.connections >= maxConnections) {
      return new Refusal('rate-limited', `the relay is at its limit of ${maxConnections} connections`);
    }
    if ((this.connections.get(address)?.size ?? 0) >= maxConnectionsPerAddress) {
      return new Refusal('rate-limited', `over ${maxConnectionsPerAddress} connections from this address`);
    }
    return undefined;
  }
}
