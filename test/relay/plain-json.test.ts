import { expect, it } from 'vitest';
import { account, sign } from '../support/events.js';
import { testServer } from '../support/server.js';

it('refuses a large message of a shape that is slow to parse, and takes the same characters inside a text', async () => {
  const relay = await (await testServer()).connect();
  const shapes = [
    '['.repeat(20_000) + ']'.repeat(20_000),
    `[${Array.from({ length: 5000 }, (_, n) => `{"${n}":0}`)}]`,
    `[${Array(42_000).fill('[]')}]`,
    `{"#t":[${Array(42_000).fill('"a"')}]}`,
  ];
  for (const shape of shapes) {
    relay.socket.send(`["REQ","a",${shape}]`);
    expect((await relay.take(([verb]) => verb === 'CLOSED'))[2]).toMatch(
      /^invalid: a message is nested at most 16 deep/,
    );
    const [note, repost] = [1, 6].map((kind) =>
      sign(account(), { kind, tags: [['\\'], ['"']], content: shape }),
    );
    await relay.publishAll([note]);
    // The relay parses a repost's content too.
    expect((await relay.publish(repost)).message).toMatch(/^invalid: a repost's content/);
  }
});

it('takes as many tags as its operator allows', async () => {
  const relay = await (await testServer({ limits: { maxTags: 30_000 } })).connect();
  expect((await relay.publish(sign(account(), { tags: Array(30_000).fill(['no']) }))).ok).toBe(true);
});

it('refuses by its id an event with too many values to parse', async () => {
  const relay = await (await testServer()).connect();
  expect(await relay.publish(sign(account(), { tags: Array(14_000).fill(['t', 'x']) }))).toEqual({
    ok: false,
    message: expect.stringMatching(/^invalid: .* 41384 texts, lists and objects$/),
  });
});
