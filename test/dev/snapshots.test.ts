import { readdirSync, writeFileSync } from 'node:fs';
import { join as joinPath } from 'node:path';
import { describe, expect, it } from 'vitest';
import { type Dev, startDev } from '../../dev/dev.js';
import { account, now, sha256, sign } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { download, join, plainUrl, testDev, upload } from './support.js';

/** Adds a permanent event and a blob that both hold the word. */
async function add(dev: Dev, word: string) {
  await (await join(dev)).publishAll([
    await dev.sign({ kind: 3423, content: word, created_at: dev.clock.now() + 5 }),
  ]);
  await upload(dev, word);
}

async function held(dev: Dev) {
  const words = ['one', 'two', 'three'];
  const plies = await (await join(dev)).query({ kinds: [3423] });
  const events = words.filter((word) => plies.some(({ content }) => content === word));
  const texts = await Promise.all(words.map(async (word) => (await download(dev, sha256(word))).text()));
  expect(words.filter((word) => texts.includes(word))).toEqual(events);
  return events;
}

describe('revert', () => {
  it('goes to any snapshot, any number of times', async () => {
    const dev = await testDev();
    await add(dev, 'one');
    const early = await dev.snapshot();
    await add(dev, 'two');
    const late = await dev.snapshot();
    for (let round = 0; round < 2; round++) {
      await dev.revert(early);
      expect(await held(dev)).toEqual(['one']);
      await add(dev, 'three');
    }
    await dev.reset();
    await dev.revert(late);
    expect(await held(dev)).toEqual(['one', 'two']);
    const listed = await (await fetch(plainUrl(dev, `/list/${dev.accounts[0].pubkey}`))).json();
    expect(listed.map(({ type }: { type: string }) => type)).toContain('application/wasm');
    expect(listed).toHaveLength(3);
  });

  it('brings back what was replaced or deleted since, and keeps earlier deletions', async () => {
    const dev = await testDev();
    const author = account();
    const [gone, kept] = ['gone', 'kept'].map((content) => sign(author, { content }));
    const [profile, newer] = [1, 2].map((created_at) => sign(author, { kind: 0, created_at }));
    const deletionOf = ({ id }: { id: string }) => sign(author, { kind: 5, tags: [['e', id]] });
    const before = await join(dev);
    await before.publishAll([gone, kept, profile, deletionOf(gone)]);
    const snapshot = await dev.snapshot();
    await before.publishAll([newer, deletionOf(kept)]);
    await dev.revert(snapshot);
    const after = await join(dev);
    expect(await after.query({ kinds: [0, 1] })).toEqual([kept, profile]);
    expect((await after.publish(gone)).message).toContain('deleted');
  });

  it('restores the clock, clears the faults, and closes open connections with 1001', async () => {
    const dev = await testDev();
    const client = await join(dev);
    dev.clock.freeze();
    dev.clock.set(1000);
    const snapshot = await dev.snapshot();
    dev.clock.resume();
    dev.clock.advance(500);
    dev.faults.add({ type: 'drop' });
    await dev.revert(snapshot);
    expect([dev.clock.now(), dev.clock.isFrozen, dev.faults.list()]).toEqual([1000, true, []]);
    expect(await client.closed).toBe(1001);
  });

  it('changes nothing for an unknown id', async () => {
    const dev = await testDev();
    const client = await join(dev);
    await expect(dev.revert(1)).rejects.toThrow('there is no such snapshot: none was taken');
    expect(await client.count({})).toBe(9);
  });
});

describe('reset', () => {
  it("goes back to the whole seed and the machine's time", async () => {
    const seeded = sign(account());
    const dev = await testDev({ seed: [seeded], sessionKinds: [4100] });
    await add(dev, 'one');
    dev.clock.advance(86_400);
    await dev.reset();
    const client = await join(dev);
    expect([await held(dev), await client.count({}), await client.query({ kinds: [1] })]).toEqual([
      [],
      10,
      [seeded],
    ]);
    expect((await download(dev, dev.example.digest)).status).toBe(200);
    expect(Math.abs(dev.clock.now() - now())).toBeLessThan(2);
    expect((await client.publish(sign(account(), { kind: 4100, created_at: 1 }))).message).toContain(
      'in the past',
    );
  });

  it('may be called many times at once and under traffic, and close waits for it', async () => {
    const dev = await testDev();
    const client = await join(dev);
    const author = account();
    for (let index = 0; index < 300; index++) client.send('EVENT', sign(author, { content: String(index) }));
    const transfers = Promise.allSettled(
      Array.from({ length: 20 }, (_, index) =>
        index % 2 ? upload(dev, `blob ${index}`) : download(dev, dev.example.digest),
      ),
    );
    const swaps = Promise.all([dev.snapshot(), dev.reset(), dev.revert(1), dev.snapshot(), dev.reset()]);
    await dev.close();
    expect(await swaps).toEqual([1, undefined, undefined, 2, undefined]);
    await transfers;
    await expect(dev.reset()).rejects.toThrow('has been closed');
  });
});

describe('a named data directory', () => {
  it('lasts between runs, and no reset or revert touches it', async () => {
    const data = scratchDirectory();
    const first = await testDev({ data });
    const empty = await first.snapshot();
    await add(first, 'one');
    await first.revert(empty);
    await add(first, 'two');
    await first.reset();
    await first.close();
    expect(first.log().some(({ summary }) => summary.includes('nothing more is kept'))).toBe(true);
    expect(await held(await testDev({ data }))).toEqual(['one']);
  });

  it('must not be a real store, or hold anything else', async () => {
    const server = await testServer();
    await expect(startDev({ data: server.data })).rejects.toThrow('was not made by "rulekeep dev"');
    expect(await (await server.connect()).count({})).toBe(0);
    const data = scratchDirectory();
    writeFileSync(joinPath(data, 'notes.txt'), '');
    await expect(startDev({ data })).rejects.toThrow('is not empty');
    expect(readdirSync(data)).toEqual(['notes.txt']);
  });
});
