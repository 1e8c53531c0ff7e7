// Bounds the HTTP connections, and the requests that wait on them.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Capacity } from '../../shared/capacity.js';
import { networkOf } from './client-address.js';

export const MAX_HTTP_SOCKETS = 4096;
/** Requests that a client has sent ahead of their turn: on one socket, and on all before each gets only one. */
export const MAX_PIPELINED_REQUESTS = 64;
const MAX_WAITING_REQUESTS = 4096;

/** Node parses all that a socket has sent at once, so past this many in a turn a client's other sockets wait. */
const PIPELINED_PER_TURN = 256;
const RESUMED_PER_TURN = 4;

interface Use {
  client: string;
  isAnswering: boolean;
  waiting: number;
}

function clientOf({ remoteAddress = '' }: Socket): string {
  const address = remoteAddress.replace(/%.*/, '');
  return address.includes(':') && ipaddr.isValid(address) ? networkOf(ipaddr.process(address)) : address;
}

/** Bounds the sockets that have not become WebSockets, and what each may ask for at once. */
export class HttpSockets {
  private readonly uses: Map<Socket, Use> = new Map();
  private readonly places: Capacity<Socket> = new Capacity({
    max: MAX_HTTP_SOCKETS,
    // The client with most sockets loses its oldest idle one, or else its oldest.
    victim: (places) => {
      const oldestFirst = [...places.largestShare().holders];
      return oldestFirst.find((socket) => !this.uses.get(socket)?.isAnswering) ?? oldestFirst[0];
    },
    evict: (socket) => socket.destroy(),
  });
  private readonly paused: Set<Socket> = new Set();
  private waiting: number = 0;
  private pipelinedThisTurn: number = 0;
  private isTurnWatched: boolean = false;

  /** A new socket always gets in, since its request may be a player's handshake. */
  add(socket: Socket): void {
    const client = clientOf(socket);
    this.places.hold(socket, client);
    this.uses.set(socket, { client, isAnswering: false, waiting: 0 });
    socket.once('close', () => this.remove(socket));
  }

  remove(socket: Socket): void {
    const use = this.uses.get(socket);
    if (!use) return;
    this.uses.delete(socket);
    this.places.release(socket);
    this.paused.delete(socket);
    this.waiting -= use.waiting;
  }

  /**
   * Node starts every pipelined request at once and holds all their answers in memory. Here each waits until
   * the one before it has left.
   */
  inTurn({ socket }: IncomingMessage, response: ServerResponse, answer: () => void): void {
    const use = this.uses.get(socket);
    if (use && !response.socket) this.countPipelined(socket, use);
    if (!use || socket.destroyed) return;
    const begin = (): void => {
      use.isAnswering = true;
      // Ahead of Node's own listener, which hands the socket to the next response.
      response.prependListener('finish', () => {
        use.isAnswering = false;
      });
      answer();
    };
    if (response.socket) {
      begin();
    } else if (use.waiting >= (this.waiting < MAX_WAITING_REQUESTS ? MAX_PIPELINED_REQUESTS : 1)) {
      socket.destroy();
    } else {
      use.waiting++;
      this.waiting++;
      // A turn later: Node is still handing the socket over, and other clients get a word in.
      response.once('socket', () =>
        setImmediate(() => {
          if (!this.uses.has(socket)) return;
          use.waiting--;
          this.waiting--;
          begin();
        }),
      );
    }
  }

  private countPipelined(socket: Socket, { client }: Use): void {
    this.watchTurn();
    if (++this.pipelinedThisTurn % PIPELINED_PER_TURN !== 0) return;
    for (const [other, use] of this.uses) {
      if (use.client === client && other !== socket && !this.paused.has(other))
        this.paused.add(other.pause());
    }
  }

  private watchTurn(): void {
    if (this.isTurnWatched) return;
    this.isTurnWatched = true;
    setImmediate(() => {
      this.isTurnWatched = false;
      this.pipelinedThisTurn = 0;
      let left = RESUMED_PER_TURN;
      for (const socket of this.paused) {
        if (left-- === 0) return this.watchTurn();
        this.paused.delete(socket.resume());
      }
    });
  }
}
