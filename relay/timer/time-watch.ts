// A timing relay decides who loses on time. This watches its own time: the clock, and the stretches in which this
// process took no moves.

import type { RelayContext } from '../context.js';
import {
  endedBy,
  type FoundGap,
  MAX_UNWATCHED_MS,
  pauseBetween,
  secondOf,
  stampBeyond,
} from './sign-of-life.js';

const TICK_MS = 100;
/** Half of the time for which Sashité's clients wait for an answer. */
const MIN_STALL_MS = 500;
/** Time services make such steps. The relay's time stands still until the clock has caught up. */
const MAX_STEP_BACK_MS = 1000;

export interface Stalls {
  count: number;
  seconds: number;
  longestSeconds: number;
}

/** A moment by the relay's clock, and by the monotonic one. */
export interface Moment {
  atMs: number;
  steadyMs: number;
}

export function keepsTime({ log, mayGoBackInTime }: RelayContext): boolean {
  return log.role === 'timing' && !mayGoBackInTime;
}

export class TimeWatch {
  readonly stalls: Stalls = { count: 0, seconds: 0, longestSeconds: 0 };
  /** Those that have ended, and are not in the store yet. */
  gaps: FoundGap[] = [];
  /** When this process could first take moves, and when it last could. */
  sinceMs: number | undefined;
  present: Moment | undefined;
  /** When the clock last leapt ahead, by the monotonic one. */
  jumpedAtMs: number = Number.NEGATIVE_INFINITY;
  /** Why the store takes no moves just now. */
  hindrance: string | undefined;
  private absence: string | undefined;
  private readonly timer: NodeJS.Timeout = setInterval(() => this.tick(), TICK_MS).unref();
  private tickedAtMs: number = performance.now();
  private wasBehind: boolean = false;

  constructor(
    private readonly context: RelayContext,
    /** The latest time that the clock has shown. */
    private markMs: number,
  ) {
    this.report();
    this.observe();
  }

  /** The time by which an event's arrival is judged. It never goes back. */
  now(): number {
    const clockMs = this.context.clock();
    if (clockMs > this.markMs || !keepsTime(this.context)) this.markMs = clockMs;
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

  /** Brings `present` and `gaps` up to now, unless moves are still refused. */
  observe(): void {
    if (!keepsTime(this.context)) return;
    const now = { atMs: this.now(), steadyMs: performance.now() };
    const hasWrongClock = this.fault() !== undefined;
    if (!hasWrongClock) this.sinceMs ??= now.atMs;
    const { present, absence } = this;
    this.absence = hasWrongClock ? 'its clock was wrong' : this.hindrance;
    if (this.absence) return;
    this.present = now;
    if (present) this.add(this.gapsBetween(present, now, absence));
  }

  /** The store has turned out to be of no use since that moment. */
  wasAwaySince(moment: Moment | undefined, cause: string): void {
    if (moment && this.present && moment.atMs < this.present.atMs) this.present = moment;
    this.absence = cause;
  }

  /** Takes the clock as it stands. Stamps from before cannot be compared with those to come, which is a break. */
  startAnew(): void {
    if (this.behindSeconds === 0) return;
    const { clock, limits } = this.context;
    const now = { atMs: clock(), steadyMs: performance.now() };
    const awayMs = now.steadyMs - (this.present ?? now).steadyMs;
    const from = Math.max(0, secondOf(now.atMs - awayMs) - limits.maxPastSeconds);
    const to = stampBeyond(now.atMs, limits.maxFutureSeconds);
    this.gaps = [...endedBy(this.gaps, to), { kind: 'break', from, to, cause: 'its clock was set back' }];
    this.markMs = now.atMs;
    this.sinceMs = now.atMs;
    this.present = now;
    this.report();
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private gapsBetween(then: Moment, now: Moment, absence: string | undefined): FoundGap[] {
    const { limits, isClockSetByHand } = this.context;
    const aheadMs = now.atMs - then.atMs - (now.steadyMs - then.steadyMs);
    const stalled = 'it stood still';
    if (isClockSetByHand && !absence)
      return pauseBetween(then.atMs + Math.max(aheadMs, 0), now.atMs, stalled);
    if (isClockSetByHand || aheadMs < MAX_STEP_BACK_MS)
      return pauseBetween(then.atMs, now.atMs, absence ?? stalled);
    this.jumpedAtMs = now.steadyMs;
    const cause = 'its clock jumped ahead';
    if (aheadMs < MAX_UNWATCHED_MS) return pauseBetween(then.atMs, now.atMs, cause);
    // A machine that is put back to a snapshot of its memory sees nothing but this.
    const from = Math.max(0, secondOf(then.atMs) - limits.maxPastSeconds);
    return [{ kind: 'break', from, to: stampBeyond(now.atMs, limits.maxFutureSeconds), cause }];
  }

  /** A stall during a write is seen twice. */
  private add(gaps: FoundGap[]): void {
    for (const gap of gaps) {
      const same = this.gaps.find(
        ({ kind, from, to }) => kind === gap.kind && from < gap.to && gap.from < to,
      );
      const [from, to] = [Math.min(gap.from, (same ?? gap).from), Math.max(gap.to, (same ?? gap).to)];
      this.gaps = [...this.gaps.filter((other) => other !== same), { ...(same ?? gap), from, to }];
    }
  }

  private tick(): void {
    const nowMs = performance.now();
    const lateMs = nowMs - this.tickedAtMs - TICK_MS;
    this.tickedAtMs = nowMs;
    if (lateMs >= MIN_STALL_MS) this.countStall(lateMs / 1000);
    this.report();
    this.observe();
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
}
