import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import {
  readCachedEvent,
  readCachedModule,
  writeCachedEvent,
  writeCachedModule,
} from '../../../client/rules/cache.js';
import { account, ruleSystem, sha256 } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';

const bytes = Buffer.from('a module');
const digest = sha256(bytes);
const event = ruleSystem(account('alice'));

describe('the module cache', () => {
  it("writes Sashité's layout and nothing else, even with several writers", async () => {
    const cache = join(scratchDirectory(), 'rules');
    await Promise.all(
      [1, 2, 3].flatMap(() => [writeCachedEvent(cache, event), writeCachedModule(cache, bytes)]),
    );
    expect(readdirSync(cache).sort()).toEqual([`${event.id}.json`, `${digest}.wasm`].sort());
    expect(await readCachedEvent(cache, event.id)).toEqual(event);
    expect(await readCachedModule(cache, digest)).toEqual(bytes);
  });

  it.each([
    ['cut short', JSON.stringify(event).slice(0, 99)],
    ['altered', JSON.stringify({ ...event, content: 'other' })],
    ['falsely signed', JSON.stringify({ ...event, sig: '1'.repeat(128) })],
    ['another event', JSON.stringify(ruleSystem(account('bob')))],
  ])('does not use a file that is %s', async (_, text) => {
    const cache = scratchDirectory();
    for (const name of [`${event.id}.json`, `${digest}.wasm`]) writeFileSync(join(cache, name), text);
    expect(await readCachedEvent(cache, event.id)).toBeUndefined();
    expect(await readCachedModule(cache, digest)).toBeUndefined();
  });

  it('does not take a failed read for absence, nor a path for a name', async () => {
    const file = join(scratchDirectory(), 'file');
    writeFileSync(file, '');
    await expect(readCachedModule(file, digest)).rejects.toThrow('cannot read the cache');
    await expect(writeCachedModule(file, bytes)).rejects.toThrow('cannot write to the cache');
    await expect(readCachedEvent(file, '../x')).rejects.toMatchObject({ kind: 'usage' });
  });
});
