// How a game ended, and the score of each seat.

export enum Seat {
  First,
  Second,
}

export class Verdict {
  constructor(
    public status: string,
    /** The second player has the rest of 100. */
    public firstScore: i64,
  ) {}

  static draw(status: string): Verdict {
    return new Verdict(status, 50);
  }

  static loss(status: string, loser: Seat): Verdict {
    return new Verdict(status, loser === Seat.First ? 0 : 100);
  }

  equals(other: Verdict): bool {
    return this.status === other.status && this.firstScore === other.firstScore;
  }

  toJson(): string {
    return `{"result":{"first":${this.firstScore},"second":${100 - this.firstScore}},"status":"${this.status}"}`;
  }
}
