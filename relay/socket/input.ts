import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Buffered, ConnectionServices } from '../services.js';
import type { Sender } from './input-turns.js';

const STEP_BYTES = 4096;
/** What a buffer costs beside its bytes, which matters when they come one at a time. */
const BUFFER_OVERHEAD_BYTES = 256;
const CONTROL_HEADER_BYTES = 6;

/**
 * A connection's input, handed to `ws` a little at a time. A `readable` listener keeps the stream from flowing, so
 * `ws` gets a `data` event only for what is read here, and the rest waits in the kernel.
 */
export class SocketInput implements Sender, Buffered {
  private isPaused: boolean = false;
  private isBehind: boolean = false;
  /** Read since the last whole message, less pings and pongs. */
  private unfinishedBytes: number = 0;
  /** The memory that those may keep alive. */
  private heldBytes: number = 0;

  constructor(
    private readonly services: ConnectionServices,
    private readonly socket: WebSocket,
    private readonly stream: Duplex,
    readonly address: string,
    receive: (message: Buffer) => void,
  ) {
    const onControl = ({ length }: Buffer): void => {
      this.unfinishedBytes -= length + CONTROL_HEADER_BYTES;
      if (this.unfinishedBytes <= 0) this.release();
    };
    socket.on('ping', onControl).on('pong', onControl);
    socket.on('close', () => this.release());
    socket.on('message', (message: Buffer) => {
      this.release();
      // When a socket dies, `ws` parses all that is left at once, which for a flood would be out of turn.
      if (!(this.isBehind && stream.destroyed)) receive(message);
    });
    stream.on('readable', () => services.turns.serve(this));
  }

  /** Paused, the connection's input stays in the kernel. */
  setPaused(isPaused: boolean): void {
    if (this.isPaused === isPaused) return;
    this.isPaused = isPaused;
    if (!isPaused) this.services.turns.serve(this);
  }

  step(): boolean {
    const { stream } = this;
    if (this.isPaused || stream.destroyed) return false;
    const bytes = Math.min(stream.readableLength, STEP_BYTES);
    this.unfinishedBytes += bytes;
    if (bytes > 0) {
      this.heldBytes += bytes + BUFFER_OVERHEAD_BYTES;
      stream.read(bytes);
      if (this.heldBytes > 0) this.services.unfinished.hold(this, this.address, this.heldBytes);
    }
    this.isBehind = stream.readableLength > 0;
    // Only a read that finds nothing asks for the next `readable`, or for the end.
    if (!this.isBehind) stream.read();
    return this.isBehind;
  }

  giveUp(): void {
    this.socket.terminate();
  }

  private release(): void {
    this.unfinishedBytes = this.heldBytes = 0;
    this.services.unfinished.release(this);
  }
}
