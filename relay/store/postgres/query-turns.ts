// Shares out a pool's connections by address, one statement at a time, and then the main thread's time for the answers.
// The pool alone would serve in order of arrival.

import type { Sql, SqlValue } from '../../../shared/sql.js';
import type { TimeSlices } from '../../fairness/time-slices.js';
import { Turns } from '../../fairness/turns.js';

/** Gives the pool as one scan of an address sees it. */
export function poolInTurns(pool: Sql, connections: number, slices: TimeSlices): (address?: string) => Sql {
  const turns = new Turns({ inAll: connections });
  return (address = '') => {
    let statements = 0;
    return {
      query: <Row>(text: string, values?: readonly SqlValue[]): Promise<Row[]> => {
        // An address's long scans share a lane, so a crowd of them delays a short one little.
        const isLong = ++statements > 1;
        const ask = async (): Promise<Row[]> => {
          const rows = await pool.query<Row>(text, values);
          // The place is kept meanwhile, so that answers cannot pile up in memory.
          if (slices.isSpent()) await slices.next(address, isLong);
          return rows;
        };
        return turns.run(address, ask, isLong);
      },
    };
  };
}
