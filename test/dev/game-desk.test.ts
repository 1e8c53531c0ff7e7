import { expect, it } from 'vitest';
import type { Dev } from '../../dev/dev.js';
import { GAME_START, signedGame } from '../support/game.js';
import { control, join, plainUrl, testDev } from './support.js';

async function view(dev: Dev, id: string, headers = {}) {
  const response = await fetch(plainUrl(dev, `/dev/games/${id}`), { headers });
  return { code: response.status, ...(await response.json()) };
}

/** A game without a move, under a clock that stands still. */
async function found(dev: Dev, position?: string) {
  const { challenge, session } = signedGame({ rules: dev.example.id, timingRelay: dev.relayUrl, position });
  const client = await join(dev);
  dev.clock.freeze();
  for (const event of [challenge, session]) {
    dev.clock.set(event.created_at);
    expect(await client.publish(event)).toMatchObject({ ok: true });
  }
  return session.id;
}

it('shows the seeded game to many at once, and again after a reset', async () => {
  const dev = await testDev();
  const finished = {
    code: 200,
    status: 'concluded',
    step: null,
    legalMoves: [],
    verdict: { status: 'line' },
  };
  const views = await Promise.all([1, 2, 3].map(() => view(dev, dev.example.session)));
  expect(views).toMatchObject([finished, finished, finished]);
  const id = await found(dev);
  await dev.reset();
  expect(await view(dev, dev.example.session)).toMatchObject(finished);
  expect(await view(dev, id)).toMatchObject({ code: 404 });
});

it('offers a timeout only once no move can come in time', async () => {
  const dev = await testDev();
  const id = await found(dev);
  const { deadline, stamp } = await view(dev, id);
  expect(stamp).toBe(GAME_START + 1);
  for (const late of [0, 2]) {
    dev.clock.set(deadline + late);
    const open = { status: 'playing', stamp: deadline, ifConcludedBy: { second: { status: 'resignation' } } };
    expect(await view(dev, id)).toMatchObject(open);
  }
  dev.clock.set(deadline + 3);
  const verdict = { status: 'timeout', result: { first: 0, second: 100 } };
  expect(await view(dev, id)).toMatchObject({
    status: 'over',
    verdict,
    ifConcludedBy: { first: verdict, second: verdict },
  });
});

it('says what is wrong with a question', async () => {
  const dev = await testDev();
  const { id: rules, session } = dev.example;
  const failure = (code: number, text: string) => ({ code, error: expect.stringContaining(text) });
  expect(await view(dev, 'nevent1')).toEqual(failure(400, '64 lowercase hex'));
  expect(await view(dev, rules)).toEqual(failure(404, 'no Game Session'));
  expect(await view(dev, await found(dev, 'x../.../...'))).toEqual(failure(422, 'not the initial position'));
  expect(await view(dev, session, { Origin: 'https://other.example' })).toEqual(
    failure(403, 'other web pages'),
  );
  expect(await control(dev, `rules/${session}`, { op: 'describe' })).toMatchObject({ status: 404 });
  expect(await control(dev, `rules/${rules}`, '{"op"')).toMatchObject({
    status: 200,
    error: { code: 'malformed' },
  });
});
