// A connection's input, handed to `ws` a little at a time. A `readable` listener keeps the stream from flowing, so
// `ws` gets a `data` event only for what is read here, and the rest waits in the kernel.

import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Peer } from '../context.js';
import type { Buffered } from '../fairness/memory-budget.js';
import type { ConnectionServices } from '../services.js';

const STEP_BYTES = 4096;
/** What a buffer costs beside its bytes, which matters when they come one at a time. */
const BUFFER_OVERHEAD_BYTES = 256;
const CONTROL_HEADER_BYTES = 6;

export class SocketInput implements Buffered {
  private isPaused: boolean = false;
  private isReading: boolean = false;
  private isBehind: boolean = false;
  /** Read since the last whole message, less pings and pongs. */
  private unfinishedBytes: number = 0;
  /** The memory that those may keep alive. */
  private heldBytes: number = 0;

  constructor(
    private readonly services: ConnectionServices,
    private readonly socket: WebSocket,
    private readonly stream: Duplex,
    private readonly peer: Peer,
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
    stream.on('readable', () => this.read());
  }

  /** Paused, the connection's input stays in the kernel. */
  setPaused(isPaused: boolean): void {
    if (this.isPaused === isPaused) return;
    this.isPaused = isPaused;
    if (!isPaused) this.read();
  }

  giveUp(): void {
    this.socket.terminate();
  }

  private read(): void {
    if (this.isReading) return;
    this.isReading = true;
    this.services.inputSlices.run(this.peer.address, this.peer, () => {
      this.isReading = this.step();
      return this.isReading;
    });
  }

  /** Handles a little of the input, and says whether there is more. */
  private step(): boolean {
    const { stream } = this;
    if (this.isPaused || stream.destroyed) return false;
    const bytes = Math.min(stream.readableLength, STEP_BYTES);
    this.unfinishedBytes += bytes;
    if (bytes > 0) {
      this.heldBytes += bytes + BUFFER_OVERHEAD_BYTES;
      stream.read(bytes);
      if (this.heldBytes > 0) this.services.memory.buffers.hold(this, this.peer.address, this.heldBytes);
    }
    this.isBehind = stream.readableLength > 0;
    // Only a read that finds nothing asks for the next `readable`, or for the end.
    if (!this.isBehind) stream.read();
    return this.isBehind;
  }

  private release(): void {
    this.unfinishedBytes = this.heldBytes = 0;
    this.services.memory.buffers.release(this);
  }
}
