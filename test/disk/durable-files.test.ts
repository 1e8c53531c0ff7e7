import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createFile, replaceFile } from '../../disk/durable-files.js';
import { scratchDirectory } from '../support/scratch.js';

it('lets one of several make a file, and leaves no draft', async () => {
  const directory = scratchDirectory();
  const path = join(directory, 'key');
  const made = ['a', 'b', 'c'].map((text) =>
    createFile(path, text, 0o600).then(
      () => text,
      ({ code }) => code,
    ),
  );
  expect((await Promise.all(made)).sort()).toEqual(['EEXIST', 'EEXIST', readFileSync(path, 'utf8')]);
  expect([readdirSync(directory), statSync(path).mode & 0o777]).toEqual([['key'], 0o600]);
});

it('keeps the file that was there until the new one is whole', async () => {
  const directory = scratchDirectory();
  const path = join(directory, 'game');
  async function* cutShort() {
    yield 'half';
    throw new Error('cut');
  }
  await replaceFile(path, 'old');
  await expect(replaceFile(path, cutShort())).rejects.toThrow('cut');
  expect([readdirSync(directory), readFileSync(path, 'utf8')]).toEqual([['game'], 'old']);
  await replaceFile(path, 'new');
  expect(readFileSync(path, 'utf8')).toBe('new');
});
