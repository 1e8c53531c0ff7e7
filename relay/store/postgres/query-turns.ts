import type { Sql, SqlValue } from '../../../shared/sql.js';
import { FairQueue } from '../../fairness/fair-queue.js';
import type { TimeSlices } from '../../fairness/time-slices.js';

/**
 * Shares out a pool's connections by address, one statement at a time, and then the main thread's time for the
 * answers. The pool alone would serve in order of arrival.
 */
export class QueryTurns {
  private readonly waiting: FairQueue<() => void> = new FairQueue();

  constructor(
    private readonly pool: Sql,
    private freePlaces: number,
    private readonly slices: TimeSlices,
  ) {}

  /** The pool for one scan. An address's long scans share a lane, so a crowd of them delays a short one little. */
  for(address: string = ''): Sql {
    let statements = 0;
    return {
      query: async <Row>(text: string, values?: readonly SqlValue[]): Promise<Row[]> => {
        const isLong = ++statements > 1;
        if (this.freePlaces > 0) this.freePlaces--;
        else await new Promise<void>((resolve) => this.waiting.push(resolve, address, isLong));
        try {
          const rows = await this.pool.query<Row>(text, values);
          // The place is kept meanwhile, so that answers cannot pile up in memory.
          if (this.slices.isSpent()) await this.slices.next(address, isLong);
          return rows;
        } finally {
          this.passOn();
        }
      },
    };
  }

  private passOn(): void {
    const resume = this.waiting.shift();
    if (resume) resume();
    else this.freePlaces++;
  }
}
