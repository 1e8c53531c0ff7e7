// A timing relay decides who loses on time. This watches the two ways in which its own time can go wrong.

import { randomUUID } from 'node:crypto';
import { messageOf } from '../../shared/failure.js';
import type { RelayContext } from '../context.js';
import { Note, readNote, writeNote } from '../store/notes.js';

const TICK_MS = 100;
/** Half of the time for which Sashité's clients wait for an answer. */
export const MIN_STALL_MS = 500;
/** Time services make such steps. The relay's time stands still until the clock has caught up. */
export const MAX_STEP_BACK_MS = 1000;
/** How often the mark is saved while games are played, and how often a stopped node looks for an operator's word. */
const STORE_INTERVAL_MS = 2000;

export interface Stalls {
  count: number;
  seconds: number;
  longestSeconds: number;
}

export class TimeWatch {
  readonly stalls: Stalls = { count: 0, seconds: 0, longestSeconds: 0 };
  private readonly timer: NodeJS.Timeout = setInterval(() => this.tick(), TICK_MS).unref();
  private tickedAtMs: number = performance.now();
  private storedAtMs: number = Number.NEGATIVE_INFINITY;
  private storing: Promise<void> | undefined;
  private hasUnsavedMark: boolean = false;
  private wasBehind: boolean = false;

  static async start(context: RelayContext): Promise<TimeWatch> {
    const { log } = context;
    const [mark, accepted] = await Promise.all([
      readNote(log, Note.clockMark),
      readNote(log, Note.clockAccepted),
    ]);
    const watch = new TimeWatch(context, 1000 * Number(mark ?? 0), accepted);
    watch.report();
    return watch;
  }

  private constructor(
    private readonly context: RelayContext,
    /** The latest time that the clock has shown. */
    private markMs: number,
    private accepted: string | undefined,
  ) {}

  /** The time by which an event's arrival is judged. It never goes back. */
  now(): number {
    const clockMs = this.context.clock();
    if (clockMs > this.markMs || !this.vouches) this.markMs = clockMs;
    return this.markMs - clockMs > MAX_STEP_BACK_MS ? clockMs : this.markMs;
  }

  /** Why this node must not vouch for times just now. Sashité's clients would misread the names of time fields in it. */
  fault(): string | undefined {
    const { behindSeconds } = this;
    if (behindSeconds === 0) return this.context.log.clockFault();
    return `the relay's clock has gone back by ${behindSeconds} s; try again later`;
  }

  /** 0 unless the clock has stepped back. */
  get behindSeconds(): number {
    const nowMs = this.now();
    return Math.round((this.markMs - nowMs) / 1000);
  }

  /** Call when an event has been taken on the strength of its time. */
  vouched(): void {
    this.hasUnsavedMark = this.vouches;
  }

  /** The operator's word that the clock is right as it stands. The other nodes follow. */
  async accept(): Promise<void> {
    await this.storing;
    const accepted = randomUUID();
    await this.context.log.setNotes(
      new Map([
        [Note.clockMark, undefined],
        [Note.clockAccepted, accepted],
      ]),
    );
    this.startAnew(accepted);
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    await this.storing;
    if (this.hasUnsavedMark) await this.keepInStore();
  }

  private get vouches(): boolean {
    return this.context.log.role === 'timing' && !this.context.mayGoBackInTime;
  }

  private startAnew(accepted: string | undefined): void {
    this.accepted = accepted;
    this.markMs = this.context.clock();
    this.hasUnsavedMark = false;
    this.report();
  }

  private tick(): void {
    const nowMs = performance.now();
    const lateMs = nowMs - this.tickedAtMs - TICK_MS;
    this.tickedAtMs = nowMs;
    if (lateMs >= MIN_STALL_MS) this.countStall(lateMs / 1000);
    this.report();
    const needsStore = this.hasUnsavedMark || this.wasBehind;
    if (!needsStore || this.storing || nowMs - this.storedAtMs < STORE_INTERVAL_MS) return;
    this.storedAtMs = nowMs;
    this.storing = this.keepInStore().finally(() => {
      this.storing = undefined;
    });
  }

  private countStall(seconds: number): void {
    const { stalls } = this;
    stalls.count++;
    stalls.seconds += seconds;
    stalls.longestSeconds = Math.max(stalls.longestSeconds, seconds);
    const message = 'the relay stood still, so a timely move may have been refused as late';
    this.context.logger('warn', message, { seconds: Number(seconds.toFixed(1)) });
  }

  private report(): void {
    const seconds = this.behindSeconds;
    if (seconds > 0 === this.wasBehind) return;
    this.wasBehind = seconds > 0;
    const remedy = 'set it right, or run "rulekeep admin acceptclock", or start once with --accept-clock';
    if (this.wasBehind) {
      this.context.logger('error', `the clock has gone back, so no game event is taken; ${remedy}`, {
        seconds,
      });
    } else this.context.logger('info', 'game events are taken again');
  }

  private async keepInStore(): Promise<void> {
    const { log, logger } = this.context;
    try {
      const accepted = await readNote(log, Note.clockAccepted);
      if (accepted !== this.accepted && this.wasBehind) return this.startAnew(accepted);
      this.accepted = accepted;
      if (!this.hasUnsavedMark) return;
      this.hasUnsavedMark = false;
      await writeNote(log, Note.clockMark, String(Math.floor(this.markMs / 1000)));
    } catch (error) {
      logger('warn', 'the time could not be kept in the store', { cause: messageOf(error) });
    }
  }
}
