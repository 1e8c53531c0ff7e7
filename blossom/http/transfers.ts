import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { FairPlaces } from '../../shared/fair-places.js';
import type { HttpRefusal } from './refusal.js';
import type { BlossomSettings } from './settings.js';

/** Bounds the uploads or the downloads in progress, so that no client can keep the others out. */
export class Transfers {
  private readonly places: FairPlaces<{ socket: Socket }>;
  private readonly clientOf: (request: IncomingMessage) => string;

  constructor(
    { clientOf }: BlossomSettings,
    capacity: number,
    private readonly refusal: () => HttpRefusal,
  ) {
    this.places = new FairPlaces(capacity, ({ socket }) => socket.destroy());
    this.clientOf = clientOf ?? (({ socket }) => socket.remoteAddress ?? '');
  }

  async run<T>(request: IncomingMessage, work: () => Promise<T>): Promise<T> {
    const client = this.clientOf(request);
    const holder = { socket: request.socket };
    if (!this.places.take(client, holder)) throw this.refusal();
    try {
      return await work();
    } finally {
      this.places.release(client, holder);
    }
  }
}
