import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { FrameTap } from './frame-tap.js';
import type { RelayStats } from './stats.js';

/** Above this, a stored answer waits for its reader. */
const HIGH_WATER_BYTES = 256 * 1024;
/** When all readers together leave this much unread, each that is behind by more than a burst is dropped. */
const MAX_TOTAL_BACKLOG_BYTES = 128 * 1024 * 1024;

/** A connection's output. Frames of one turn leave in one write, and a reader that does not read is dropped. */
export class Outbox {
  tap: FrameTap | undefined;
  private isCorked: boolean = false;
  private countedBytes: number = 0;
  private draining: Promise<void> | undefined;

  constructor(
    private readonly socket: WebSocket,
    private readonly stream: Duplex,
    private readonly maxBacklogBytes: number,
    private readonly stats: RelayStats,
  ) {}

  send(message: readonly unknown[]): void {
    this.sendFrame(JSON.stringify(message));
  }

  /** `json` is the event as it was serialized once, for all subscribers. */
  sendEvent(framePrefix: string, json: string): void {
    this.stats.eventsSent++;
    this.sendFrame(`${framePrefix}${json}]`);
  }

  /** Absent while there is room. Also resolves when the connection ends. */
  drained(): Promise<void> | undefined {
    if (this.stream.writableLength < HIGH_WATER_BYTES || !this.stream.writable) return undefined;
    this.draining ??= new Promise((resolve) => {
      const done = (): void => {
        this.stream.off('drain', done).off('close', done);
        this.draining = undefined;
        resolve();
      };
      this.stream.on('drain', done).on('close', done);
    });
    return this.draining;
  }

  /** Brings the relay's total up to date, and drops this reader if it is too far behind. */
  checkBacklog(): void {
    const backlog = this.stream.destroyed ? 0 : this.stream.writableLength;
    this.stats.backlogBytes += backlog - this.countedBytes;
    this.countedBytes = backlog;
    const isCrowded = this.stats.backlogBytes > MAX_TOTAL_BACKLOG_BYTES;
    if (backlog <= (isCrowded ? HIGH_WATER_BYTES : this.maxBacklogBytes)) return;
    this.stats.slowReadersDropped++;
    this.socket.terminate();
  }

  private sendFrame(frame: string): void {
    if (this.tap) this.tap.outbound(frame, () => this.write(frame));
    else this.write(frame);
  }

  private write(frame: string): void {
    if (this.socket.readyState !== this.socket.OPEN) return;
    if (!this.isCorked) {
      this.isCorked = true;
      this.stream.cork();
      process.nextTick(() => {
        this.isCorked = false;
        this.stream.uncork();
        this.checkBacklog();
      });
    }
    this.socket.send(frame);
  }
}
