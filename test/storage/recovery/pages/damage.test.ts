import { closeSync, openSync, readFileSync, truncateSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { open } from 'lmdb';
import { describe, expect, it } from 'vitest';
import { Random } from '../../../../bench/survival/random.js';
import { EVENT_FILE, findDamage } from '../../../../storage/recovery/pages/damage.js';
import { openStores } from '../../../../storage/stores.js';
import { rulekeep, serveCommand } from '../../../support/command.js';
import { account, sign } from '../../../support/events.js';
import { openPeer } from '../../../support/relay-peer.js';
import { describeWith } from '../../../support/requirements.js';
import { newPath, store, testStores } from '../../support.js';

const PAGE = 4096;
const author = account('pages');
const notes = Array.from({ length: 120 }, (_, n) =>
  sign(author, { content: `note ${n} `.repeat(n % 40 === 0 ? 1000 : 3), tags: [['t', `topic ${n}`]] }),
);

async function closedStore() {
  const data = newPath('data');
  const stores = await openStores({ data });
  await store(stores.log, ...notes);
  await stores.blobs.put(Buffer.from('a blob'));
  await stores.close();
  return { data, file: join(data, EVENT_FILE) };
}

function overwrite(file: string, position: number, bytes: Buffer) {
  const descriptor = openSync(file, 'r+');
  writeSync(descriptor, bytes, 0, bytes.length, position);
  closeSync(descriptor);
}

const pageWith = (file: string, text: string) => Math.floor(readFileSync(file).indexOf(text) / PAGE) * PAGE;
const zeroPageWith = (file: string, text: string) =>
  overwrite(file, pageWith(file, text), Buffer.alloc(PAGE));

describe('a damaged file', () => {
  it.each([
    ['a zeroed page', (file) => zeroPageWith(file, 'note 61 '), /page \d+ is blank/],
    ['a cut', (file) => truncateSync(file, readFileSync(file).length / 2), /cut short/],
    ['a cut in its first page', (file) => truncateSync(file, 100), /cut short/],
    ['a zeroed meta page', (file) => overwrite(file, PAGE, Buffer.alloc(PAGE)), /first two pages/],
    ['text in its place', (file) => writeFileSync(file, 'text'.repeat(9000)), /first two pages/],
    [
      'a header that hides entries',
      (file) => overwrite(file, pageWith(file, 'note 61 ') + 20, Buffer.from([2, 0])),
      /entries on page \d+ are malformed/,
    ],
  ])('is not opened after %s', async (_name, injure, problem) => {
    const { data, file } = await closedStore();
    injure(file);
    const before = readFileSync(file);
    await expect(openStores({ data })).rejects.toThrow(problem);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  it.each([EVENT_FILE, 'blobs/index.mdb'])(
    '%s ends each command with one line that says what to run',
    async (name) => {
      const { data } = await closedStore();
      truncateSync(join(data, name), 2 * PAGE);
      for (const command of [['serve', '--port', '0'], ['check'], ['export'], ['backup', newPath()]]) {
        expect(await rulekeep([...command, '--data', data])).toEqual({
          code: 1,
          stdout: '',
          stderr: expect.stringMatching(
            /^rulekeep: \S+ is damaged: .*"rulekeep salvage \S+ --data NEW_DIR"\n$/,
          ),
        });
      }
    },
  );
});

it('reads only the start of a large table for a server, unless the store is about to be migrated', async () => {
  const problemsWith = async (table: string) => {
    const file = newPath('data.mdb');
    const root = open({ path: file, overlappingSync: false });
    const values = root.openDB({ name: table, encoding: 'string' });
    root.transactionSync(() => {
      for (let key = 0; key < 3000; key++) values.putSync(key, `value ${key}.`.padEnd(1000));
    });
    await root.close();
    zeroPageWith(file, 'value 2999.');
    return [await findDamage(file, false), await findDamage(file, true)].map(Boolean);
  };
  expect(await problemsWith('events')).toEqual([false, true]);
  for (const table of ['index', 'newest']) expect(await problemsWith(table)).toEqual([true, true]);
});

it('finds no damage in a store that is written to, and emptied, meanwhile', async () => {
  const { log, data } = await testStores();
  const random = new Random('pages');
  for (let round = 0; round < 150; round++) {
    const some = notes.filter(() => random.oneIn(round % 50 === 0 ? 1 : 8));
    const write = random.oneIn(2) ? store(log, ...some) : log.remove(some.map(({ id }) => id));
    expect(await findDamage(join(data, EVENT_FILE), true)).toBeUndefined();
    await write;
  }
});

describeWith('Linux', process.platform === 'linux', 'a file that is cut under a running server', () => {
  it('ends the server, and check then says what to run', async () => {
    const { data, file } = await closedStore();
    const server = await serveCommand(['--data', data]);
    const peer = await openPeer(server.relayUrl);
    truncateSync(file, 2 * PAGE);
    peer.query({ kinds: [1] }).catch(() => {});
    await server.finished;
    expect(server.child.signalCode).toBe('SIGBUS');
    expect(await rulekeep(['check', '--data', data])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('rulekeep salvage'),
    });
  });
});
