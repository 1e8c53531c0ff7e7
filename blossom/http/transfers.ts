// Shares the places for uploads or downloads among clients.

import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { Capacity } from '../../shared/capacity.js';
import type { HttpRefusal } from './refusal.js';
import type { BlossomSettings } from './settings.js';

interface Transfer {
  socket: Socket;
}

/**
 * Bounds the uploads or the downloads in progress, so that no client can keep the others out. One client may
 * have every place while nobody else asks, which suits a server whose clients all come through one proxy.
 */
export class Transfers {
  private readonly places: Capacity<Transfer>;
  private readonly clientOf: (request: IncomingMessage) => string;

  constructor(
    { clientOf }: BlossomSettings,
    capacity: number,
    private readonly refusal: () => HttpRefusal,
  ) {
    this.places = new Capacity({
      max: capacity,
      victim: (places, address) => places.newestOfGreediest(address),
      evict: ({ socket }) => socket.destroy(),
    });
    this.clientOf = clientOf ?? (({ socket }) => socket.remoteAddress ?? '');
  }

  async run<T>(request: IncomingMessage, work: () => Promise<T>): Promise<T> {
    const holder = { socket: request.socket };
    if (!this.places.hold(holder, this.clientOf(request))) throw this.refusal();
    try {
      return await work();
    } finally {
      this.places.release(holder);
    }
  }
}
