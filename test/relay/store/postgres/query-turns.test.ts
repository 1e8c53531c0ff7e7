import { expect, it } from 'vitest';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { filterOf } from '../../../../shared/nostr/filter.js';
import { entry, openLog } from '../../../support/cluster.js';
import { describeWithServices, newDatabase } from '../../../support/services.js';
import { collect } from '../support.js';

describeWithServices('queries on PostgreSQL', () => {
  it("take turns by address, so that one address's crowd does not stand before another's query", async () => {
    const log = await openLog(await newDatabase());
    await log.append([entry()], NO_QUOTA);
    const ask = (address: string) => collect(log.scan(filterOf({ kinds: [1] }), 1, address));
    await Promise.all(Array.from({ length: 6 }, () => ask('opens the connections')));
    let answered = 0;
    const crowd = Array.from({ length: 1000 }, () => ask('stranger').then(() => answered++));
    expect((await ask('player')).flat()).toHaveLength(1);
    expect(answered).toBeLessThan(500);
    await Promise.all(crowd);
  });
});
