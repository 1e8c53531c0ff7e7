// A connection's output. Frames of one turn leave in one write, and a reader that does not read is dropped.

import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Refusal } from '../../shared/nostr/refusal.js';
import type { Buffered } from '../fairness/memory-budget.js';
import type { ConnectionServices } from '../services.js';
import { fromWire, toWire, type WireText } from '../wire-text.js';
import type { FrameTap } from './frame-tap.js';
import { textFrame } from './text-frames.js';

/** Above this, a stored answer waits for its reader. */
const HIGH_WATER_BYTES = 256 * 1024;
const FLUSH_BYTES = 64 * 1024;

export class SocketOutput implements Buffered {
  tap: FrameTap | undefined;
  private unsent: string = '';
  private isFlushDue: boolean = false;
  private burstBytes: number = 0;
  private countedBytes: number = 0;
  private draining: Promise<void> | undefined;

  constructor(
    private readonly services: ConnectionServices,
    private readonly socket: WebSocket,
    private readonly stream: Duplex,
    private readonly address: string,
    private readonly challenge: string,
  ) {
    stream.on('drain', () => this.checkBacklog());
  }

  sendChallenge(): void {
    this.send(['AUTH', this.challenge]);
  }

  /** Counts the refusal, and sends its text between `head` and `tail`. */
  sendRefusal(head: readonly unknown[], refusal: Refusal, tail: readonly unknown[] = []): void {
    this.services.stats.countRefusal(refusal);
    // Some clients start to listen too late for the first challenge, so it comes again where it is needed.
    if (refusal.prefix === 'auth-required') this.sendChallenge();
    this.sendFrame(toWire(JSON.stringify([...head, String(refusal), ...tail])), refusal);
  }

  send(message: readonly unknown[]): void {
    this.sendFrame(toWire(JSON.stringify(message)));
  }

  sendPastTap(frame: string): void {
    this.write(toWire(frame));
  }

  /** `json` is the event as it was serialized once, for all subscribers. */
  sendEvent(framePrefix: WireText, json: WireText): void {
    this.gatherEvent(framePrefix, json);
    this.flushSoon();
  }

  /** The same, but the caller flushes. */
  gatherEvent(framePrefix: WireText, json: WireText): void {
    if (this.socket.readyState !== this.socket.OPEN) return;
    this.services.stats.eventsSent++;
    const frame = `${framePrefix}${json}]` as WireText;
    if (this.tap) this.sendFrame(frame);
    else this.gather(frame);
  }

  /** Call before closing the socket, which drops what this turn has gathered. */
  flush(): void {
    const { unsent } = this;
    this.unsent = '';
    if (unsent === '' || this.socket.readyState !== this.socket.OPEN) return;
    this.stream.write(unsent, 'latin1');
    this.checkBacklog();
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
    const { memory, limits } = this.services;
    if (this.backlogBytes > limits.maxBacklogBytes) this.giveUp();
    memory.buffers.hold(this, this.address, this.backlogBytes);
    this.countBacklog();
  }

  giveUp(): void {
    if (this.backlogBytes === 0) return;
    this.services.stats.slowReadersDropped++;
    this.socket.terminate();
    this.countBacklog();
  }

  private countBacklog(): void {
    this.services.stats.backlogBytes += this.backlogBytes - this.countedBytes;
    this.countedBytes = this.backlogBytes;
  }

  private get backlogBytes(): number {
    return this.stream.destroyed ? 0 : this.stream.writableLength;
  }

  private sendFrame(frame: WireText, refusal?: Refusal): void {
    if (this.tap) this.tap.outbound(fromWire(frame), () => this.write(frame), refusal);
    else this.write(frame);
  }

  private write(frame: WireText): void {
    this.gather(frame);
    this.flushSoon();
  }

  private flushSoon(): void {
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    process.nextTick(() => {
      this.isFlushDue = false;
      this.flush();
    });
  }

  private gather(frame: WireText): void {
    this.unsent += textFrame(frame);
    // One event can go to every subscription of every connection within a turn, so the bounds cannot wait for its end.
    if (this.unsent.length >= FLUSH_BYTES) this.flushEarly();
  }

  /** The rest of a long burst waits uncopied until the turn ends, so a reader that is dropped for it costs little. */
  private flushEarly(): void {
    const before = this.burstBytes;
    this.burstBytes += this.unsent.length;
    this.flush();
    if (before === 0) process.nextTick(() => this.endBurst());
    if (before < HIGH_WATER_BYTES && this.burstBytes >= HIGH_WATER_BYTES) this.stream.cork();
  }

  private endBurst(): void {
    if (this.burstBytes >= HIGH_WATER_BYTES) this.stream.uncork();
    this.burstBytes = 0;
  }
}
