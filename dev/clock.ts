// The relay's clock, which a test can set, freeze and advance.

import { type Clock, LAST_SECOND_OF_9999, unixSeconds } from '../shared/clock.js';
import { Failure } from '../shared/failure.js';

/** The relay's clock, in Unix seconds. It follows the machine's until it is set, frozen or advanced. */
export interface DevClock {
  readonly isFrozen: boolean;
  /** Whole seconds, as `created_at` takes them. */
  now(): number;
  /** A running clock runs on from there; a frozen one stays there. */
  set(time: number | Date): void;
  advance(seconds: number): void;
  freeze(): void;
  resume(): void;
}

export interface ClockState {
  readonly offsetMs: number;
  readonly frozenAtMs?: number;
}

export const MACHINE_TIME: ClockState = { offsetMs: 0 };

export class ControlledClock implements DevClock {
  state: ClockState = MACHINE_TIME;

  /** `onChange` is told in words of each change that a control makes. */
  constructor(private readonly onChange: (summary: string) => void) {}

  /** Called when `set` has turned the time back. */
  onGoneBack: (() => void) | undefined;

  readonly read: Clock = () => this.state.frozenAtMs ?? Date.now() + this.state.offsetMs;

  get isFrozen(): boolean {
    return this.state.frozenAtMs !== undefined;
  }

  now(): number {
    return unixSeconds(this.read);
  }

  set(time: number | Date): void {
    this.moveTo(time);
    this.report('set to');
  }

  advance(seconds: number): void {
    if (typeof seconds !== 'number' || !(seconds >= 0)) {
      throw new Failure('usage', 'the clock advances by a number of seconds, 0 or more; set it to go back');
    }
    this.moveTo(this.read() / 1000 + seconds);
    this.report(`advanced by ${seconds} s to`);
  }

  freeze(): void {
    this.state = { offsetMs: 0, frozenAtMs: this.read() };
    this.report('frozen at');
  }

  resume(): void {
    this.state = { offsetMs: this.read() - Date.now() };
    this.report('resumed at');
  }

  private report(change: string): void {
    this.onChange(`the clock was ${change} ${this.now()} (${new Date(this.read()).toISOString()})`);
  }

  private moveTo(time: number | Date): void {
    const seconds = time instanceof Date ? time.getTime() / 1000 : time;
    // The present in milliseconds is far beyond the year 9999, so that slip is caught.
    if (typeof seconds !== 'number' || !(seconds >= 0 && seconds <= LAST_SECOND_OF_9999)) {
      throw new Failure('usage', 'a time is in Unix seconds (not milliseconds), from 1970 to the year 9999');
    }
    const atMs = Math.round(seconds * 1000);
    const goesBack = Math.floor(atMs / 1000) < this.now();
    this.state = this.isFrozen ? { offsetMs: 0, frozenAtMs: atMs } : { offsetMs: atMs - Date.now() };
    if (goesBack) this.onGoneBack?.();
  }
}
