// Keeps a player's remaining time through the periods of a time control.

export class Period {
  duration: i64 = 0;
  increment: i64 = 0;
  /** The moves that end the period; 0 if only running out of time ends it. */
  quota: i64 = 0;
}

export class Clock {
  constructor(
    public period: i32,
    public plies: i64,
    public remaining: i64,
  ) {}

  static entering(periods: Period[], period: i32): Clock {
    return new Clock(period, 0, periods[period].duration);
  }

  /** The clock after a move that took `elapsed` seconds; null if the flag fell. */
  charged(periods: Period[], elapsed: i64): Clock | null {
    let index = this.period;
    let plies = this.plies;
    let left = this.remaining - elapsed;
    if (index >= periods.length) return null;
    // A period without a quota passes its debt on to the next one.
    while (left < 0 && periods[index].quota === 0) {
      if (++index === periods.length) return null;
      plies = 0;
      left += periods[index].duration;
    }
    // Only under a quota can time still be owed here, and there the increment may pay for this very move.
    const period = periods[index];
    left += period.increment;
    if (left < 0) return null;
    if (period.quota === 0 || plies + 1 < period.quota) return new Clock(index, plies + 1, left);
    return Clock.entering(periods, min(index + 1, periods.length - 1));
  }

  toJson(): string {
    return `{"period":${this.period},"plies_in_period":${this.plies},"remaining":${this.remaining}}`;
  }
}
