import { once } from 'node:events';
import { WebSocket } from 'ws';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { unlessHung } from './trial.js';

/** Whatever the relay sent: a verb, mostly an id, and the rest. */
export type Frame = [verb: string, id: string, ...rest: unknown[]];

export interface Ok {
  ok: boolean;
  reason: string;
}

/** A bare relay client. `from` is its address, anywhere in 127.0.0.0/8. */
export class RelayPeer {
  onFrame: (frame: Frame) => void = () => {};
  /** Resolves with the close code. */
  readonly closed: Promise<number>;
  private readonly waiters: Map<string, (frame: Frame | undefined) => void> = new Map();
  private requests: number = 0;

  static async connect(port: number, from: string = '127.0.0.1'): Promise<RelayPeer> {
    const peer = new RelayPeer(new WebSocket(`ws://127.0.0.1:${port}`, { localAddress: from }));
    await unlessHung('a handshake', once(peer.socket, 'open'));
    return peer;
  }

  private constructor(readonly socket: WebSocket) {
    socket.on('error', () => {});
    socket.on('message', (data) => {
      const frame: Frame = JSON.parse(String(data));
      this.onFrame(frame);
      this.waiters.get(frame[1])?.(frame);
    });
    this.closed = new Promise((resolve) => socket.on('close', resolve));
    socket.on('close', () => {
      for (const waiter of this.waiters.values()) waiter(undefined);
    });
  }

  get isOpen(): boolean {
    return this.socket.readyState === WebSocket.OPEN;
  }

  send(...message: unknown[]): void {
    this.socket.send(JSON.stringify(message));
  }

  async publish(event: NostrEvent): Promise<Ok> {
    const [answer] = await this.exchange(event.id, ['EVENT', event]);
    return { ok: answer?.[2] === true, reason: String(answer?.[3]) };
  }

  /** The frames under that id, up to the first that is no EVENT. */
  exchange(id: string, message: readonly unknown[]): Promise<Frame[]> {
    const frames: Frame[] = [];
    const answered = new Promise<Frame[]>((resolve, reject) => {
      const waiter = (frame: Frame | undefined): void => {
        if (frame) frames.push(frame);
        if (frame?.[0] === 'EVENT') return;
        this.waiters.delete(id);
        if (frame) resolve(frames);
        else reject(new Error(`the connection closed before the answer to ${message[0]}`));
      };
      this.waiters.set(id, waiter);
      if (this.isOpen) this.send(...message);
      else waiter(undefined);
    });
    return unlessHung(`the answer to ${message[0]}`, answered);
  }

  async query(...filters: unknown[]): Promise<NostrEvent[]> {
    const id = `query-${this.requests++}`;
    const frames = await this.exchange(id, ['REQ', id, ...filters]);
    const end = frames.pop();
    if (end?.[0] !== 'EOSE') throw new Error(`a query was refused: ${end?.[2]}`);
    this.send('CLOSE', id);
    return frames.map((frame) => frame[2] as NostrEvent);
  }

  close(): void {
    this.socket.terminate();
  }
}
