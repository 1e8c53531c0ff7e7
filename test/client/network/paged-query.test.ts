import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { withRelay } from '../../../client/network/connect.js';
import type { RelayClient } from '../../../client/network/relay/client.js';
import { queryPages } from '../../../client/network/relay/paged-query.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { sha256 } from '../../support/events.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';

// Paging checks no signature, so none is made.
const eventsAt = (times: number[], kindOf = (_: number) => 1) =>
  times.map((created_at, index) => ({
    id: sha256(String(index)),
    pubkey: sha256('alice'),
    created_at,
    kind: kindOf(index),
    tags: [],
    content: '',
    sig: '0'.repeat(128),
  }));
const idsOf = (events: { id: string }[]) => events.map(({ id }) => id).sort();

async function queryAll(relay: RelayClient, filter = {}, options = {}) {
  const pages: NostrEvent[][] = [];
  const completeness = await queryPages(relay, filter, (events) => pages.push(events), options);
  return { ...completeness, events: pages.flat() };
}

async function readAll(behaviour: MockRelayBehaviour, filter = {}, options = {}) {
  const { url } = await mockRelay(behaviour);
  return withRelay(url, {}, (relay) => queryAll(relay, filter, options));
}

describe('a paged query', () => {
  it('gives every event once, or says that it cannot show that', async () => {
    const relay = await mockRelay();
    const world = fc.record({
      times: fc.array(fc.nat(8), { maxLength: 40, size: 'max' }),
      cap: fc.integer({ min: 1, max: 15 }),
      pageSize: fc.integer({ min: 1, max: 20 }),
      hints: fc.boolean(),
      counts: fc.boolean(),
    });
    await withRelay(relay.url, {}, (client) =>
      fc.assert(
        fc.asyncProperty(world, async ({ times, pageSize, ...behaviour }) => {
          Object.assign(relay, behaviour, { events: eventsAt(times) });
          const { events, complete } = await queryAll(client, {}, { pageSize });
          const crowd = Math.max(0, ...times.map((time) => times.filter((other) => other === time).length));
          expect(new Set(idsOf(events)).size).toBe(events.length);
          if (complete || crowd <= behaviour.cap) expect(idsOf(events)).toEqual(idsOf(relay.events));
          if (crowd < behaviour.cap && (behaviour.hints || behaviour.counts || crowd < times.length)) {
            expect(complete).toBe(true);
          }
        }),
        { seed: 3417, numRuns: 300 },
      ),
    );
  });

  it('reads 2,000 events of one second', async () => {
    const { events, complete } = await readAll({ events: eventsAt([...Array(2000).fill(5), 4]) });
    expect([events.length, complete]).toEqual([2001, true]);
  });

  it('names the second that a silent cap hides, and goes on to older events', async () => {
    const { events, gaps } = await readAll({ events: eventsAt([7, 7, 7, 7, 2]), cap: 3 });
    expect(events.map((event) => event.created_at)).toEqual([7, 7, 7, 2]);
    expect(gaps).toEqual([expect.stringContaining('dated 7')]);
  });

  it("splits the filter's lists to get through a crowded second", async () => {
    const behaviour = { events: eventsAt(Array(8).fill(7), (index) => index % 4), cap: 3 };
    const { events, complete } = await readAll(behaviour, { kinds: [0, 1, 2, 3] });
    expect([events.length, complete]).toEqual([8, true]);
  });

  it('ends, with a gap, on a relay that ignores until', async () => {
    const intercept = ([, , filter]: { until?: number }[]) => void (filter && delete filter.until);
    expect((await readAll({ events: eventsAt([3, 2, 1]), cap: 2, intercept })).complete).toBe(false);
  });

  it('stops at its bound, with a gap', async () => {
    const { gaps } = await readAll({ events: eventsAt([5, 4, 3, 2, 1]), cap: 2 }, {}, { maxEvents: 2 });
    expect(gaps).toEqual(['reading stopped after 2 events']);
  });

  it('fails when a later page is refused', async () => {
    const intercept: MockRelayBehaviour['intercept'] = ([, id, filter], reply) =>
      filter?.until !== undefined && reply('CLOSED', id, 'error: the disk failed');
    await expect(readAll({ events: eventsAt([2, 1]), intercept })).rejects.toThrow('the disk failed');
  });
});
