import { expect, it } from 'vitest';
import { account, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

const range = (count: number) => Array.from({ length: count }, (_, n) => n);

async function twoAddresses() {
  const server = await testServer({ trustProxy: ['127.0.0.1'] });
  const [stranger, player] = await Promise.all(
    [1, 2].map((n) => server.connect({ 'X-Forwarded-For': `192.0.2.${n}` })),
  );
  return { log: server.backend.stores.log, stranger, player };
}

it('writes a small event between the steps of a large deletion, which keeps its place on its own connection', async () => {
  const { log, stranger, player } = await twoAddresses();
  const author = account();
  const notes = range(30).map((created_at) => sign(author, { created_at, content: 'x'.repeat(200_000) }));
  await stranger.publishAll(notes);
  const request = sign(author, {
    kind: 5,
    tags: [...notes, ...Array(1500).fill(notes[0])].map(({ id }) => ['e', id]),
  });
  const [move, after] = [sign(account()), sign(author)];

  const admit = log.admit.bind(log);
  let moved: Promise<unknown> | undefined;
  log.admit = async (...args) => {
    if (!moved) {
      moved = player.publish(move);
      // Until the move has been checked and waits for the writer.
      await new Promise((resolve) => setTimeout(resolve, 300));
    }
    return admit(...args);
  };
  await stranger.publishAll([request, after]);
  await moved;
  expect((await log.since(0, 100)).map(({ json }) => JSON.parse(json).id)).toEqual([
    move.id,
    request.id,
    after.id,
  ]);
});

it('keeps the order of a connection whose small events each replace a large one', async () => {
  const { log, stranger } = await twoAddresses();
  const authors = range(12).map(() => account());
  await stranger.publishAll(
    authors.map((author) => sign(author, { kind: 0, created_at: 1, content: 'x'.repeat(200_000) })),
  );
  const events = authors.flatMap((author) => [sign(author, { kind: 0, created_at: 2 }), sign(author)]);
  await stranger.publishAll(events);
  expect((await log.since(0, 100)).map(({ json }) => JSON.parse(json))).toEqual(events);
});
