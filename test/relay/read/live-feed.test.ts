import { expect, it } from 'vitest';
import { account, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

const range = (count: number) => Array.from({ length: count }, (_, n) => n);

it.each([1, 20_001])(
  'delivers to a player ahead of costly searches, which still get each event of kind %i once',
  async (kind) => {
    const server = await testServer({ trustProxy: ['127.0.0.1'] });
    const [stranger, player] = await Promise.all(
      [1, 2].map((n) => server.connect({ 'X-Forwarded-For': `192.0.2.${n}` })),
    );
    const searches = range(31).map((n) => ({ search: `aaaaa${n}`, limit: 0 }));
    for (const n of range(8))
      await stranger.subscribe(`search ${n}`, ...searches, { search: 'needle', limit: 0 });
    await player.subscribe('game', { kinds: [7] });

    const [large, ...small] = ['a'.repeat(400_000), 'one ', 'two '].map((text) =>
      sign(account(), { kind, content: `${text}Needle` }),
    );
    const move = sign(account(), { kind: 7 });
    await player.publishAll([large, ...small, move]);
    expect(await player.nextEvent('game')).toEqual(move);
    expect(stranger.frames.filter(([verb]) => verb === 'EVENT').length).toBeLessThan(8);

    const last = sign(account(), { kind, content: 'the last needle' });
    await player.publishAll([last]);
    for (const n of range(8)) {
      for (const { id } of [large, ...small, last])
        expect((await stranger.nextEvent(`search ${n}`)).id).toBe(id);
    }
    expect(stranger.frames.filter(([verb]) => verb === 'EVENT')).toEqual([]);
  },
);

it('delivers to a subscription with more values than are indexed, and only what it lists', async () => {
  const relay = await (await testServer()).connect();
  await relay.subscribe('many', { '#t': range(10_000).map(String) });
  const [other, listed] = ['other', '9999'].map((value) => sign(account(), { tags: [['t', value]] }));
  await relay.publishAll([other, listed]);
  expect(await relay.nextEvent('many')).toEqual(listed);
});
