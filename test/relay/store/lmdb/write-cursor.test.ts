import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { withView } from '../../../../relay/store/lmdb/write-view.js';
import { sha256 } from '../../../support/events.js';
import { openLog } from './support.js';

it('keeps a chain whole through transactions in which the file is mapped anew, and spares most ranges', async () => {
  const { tables } = await openLog();
  const { root, ids, events } = tables;
  const step = fc.record({ name: fc.nat(2000), isPut: fc.boolean() });
  const ranges = vi.spyOn(ids.table, 'getKeys');
  const held = new Set<string>();
  for (let round = 0; round < 9; round++) {
    root.transactionSync(() =>
      withView(tables, new Set(), () => {
        for (const [index, { name, isPut }] of fc
          .sample(step, { seed: round, numRuns: 20 + 100 * round })
          .entries()) {
          if (index === 3) events.putSync(round + 1, Buffer.alloc(2 ** (17 + round)));
          const key = sha256(`${name}`);
          expect(ids.find(key)).toMatchObject({
            isSound: true,
            value: held.has(key) ? expect.anything() : undefined,
          });
          ids.set(key, isPut ? Buffer.alloc(100) : undefined);
          held[isPut ? 'add' : 'delete'](key);
        }
      }),
    );
  }
  expect(ranges.mock.calls.length).toBeLessThan(200);
  expect([...ids.range('0000', 'ff'.repeat(33))].map(([key]) => key)).toEqual([...held].sort());
});
