// One directory, used by several processes and threads.
import { spawnSync } from 'node:child_process';
import { renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { NO_QUOTA } from '../../../../relay/store/event-log.js';
import { lmdbAudit } from '../../../../relay/store/lmdb/audit/audit.js';
import { Kind } from '../../../../shared/nostr/kinds.js';
import { collect } from '../../../blossom/support.js';
import { testStores } from '../../../storage/support.js';
import { MAIN, PROJECT_ROOT, serveCommand, startProgram } from '../../../support/command.js';
import { account, sign } from '../../../support/events.js';
import { describeWith } from '../../../support/requirements.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { connect } from '../../../support/socket.js';
import { entry, openLog } from './support.js';

const manyTags = (name: string) => Array.from({ length: 2000 }, (_, n) => ['t', `${name} ${n}`]);

it('keeps and times a kind that a second server has declared', async () => {
  const data = scratchDirectory();
  const client = await connect((await serveCommand(['--data', data])).relayUrl);
  const author = account();
  const move = sign(author, { kind: 4100 });
  await client.publishAll([move]);
  await testStores({ data, sessionKinds: [4100] });
  expect(JSON.stringify(await client.publish(sign(author, { kind: 4100, created_at: 1000 })))).toContain(
    'in the past',
  );
  await client.publishAll([sign(author, { kind: Kind.deletion, tags: [['e', move.id]] })]);
  expect(await client.query({ kinds: [4100] })).toEqual([move]);
});

it('opens a store at the moment at which its last user closes it', async () => {
  const script = `
    import { setTimeout as sleep } from 'node:timers/promises';
    import { readdirSync, writeFileSync } from 'node:fs';
    import { openEnvironment } from './relay/store/lmdb/environment.js';
    const [ready, store] = process.argv.slice(1);
    writeFileSync(ready + '/' + process.pid, '');
    while (readdirSync(ready).length < 2) await sleep(1);
    for (let n = 0; n < 500; n++) await openEnvironment(store).close();`;
  const args = ['--import=tsx', '--input-type=module', '-e', script, scratchDirectory(), scratchDirectory()];
  const users = [1, 2].map(() => startProgram(process.execPath, args, { cwd: PROJECT_ROOT }).finished);
  expect(await Promise.all(users)).toMatchObject(Array(2).fill({ code: 0, stderr: '' }));
});

it('grows neither store for a reader that has died', async () => {
  const { data, log, blobs } = await testStores();
  const files = [join(data, 'events', 'data.mdb'), join(data, 'blobs', 'index.mdb')];
  const reader = startProgram(
    process.execPath,
    [
      '-e',
      `const { open } = require('lmdb');
      const paths = ${JSON.stringify([join(data, 'events'), files[1]])};
      const held = paths.map((path) => open(path, { overlappingSync: false }).useReadTransaction());
      setInterval(() => console.log(held.length, 'held'), 10);`,
    ],
    { cwd: PROJECT_ROOT },
  );
  await reader.waitFor(/held/);
  await reader.stop('SIGINT');
  for (let n = 0; n < 60; n++)
    await Promise.all([log.append([entry(n)], NO_QUOTA), blobs.put(Buffer.from(`${n}`))]);
  for (const file of files) expect(statSync(file).size).toBeLessThan(400_000);
});

it('writes a large event on another thread, by the same rules', async () => {
  const log = await openLog();
  const [first, second] = [entry(1, 3, manyTags('a')), entry(2, 3, manyTags('b'))];
  expect(await log.append([first], { bytes: 1000, reserveBytes: 0 })).toEqual(['full']);
  expect(await log.append([first, second, first], NO_QUOTA)).toEqual(['stored', 'stored', 'superseded']);
  expect([await log.has(first.event.id), await log.has(second.event.id)]).toEqual([false, true]);
  expect(await collect(lmdbAudit(log).compare())).toEqual([]);
});

it('never writes to another store that has taken its name', async () => {
  const directory = join(scratchDirectory(), 'events');
  const log = await openLog(directory);
  renameSync(directory, `${directory}-moved`);
  const other = await openLog(directory);
  await expect(log.append([entry(1, 3, manyTags('a'))], NO_QUOTA)).rejects.toThrow('moved or replaced');
  expect(await other.head()).toBe(0);
});

const CONTAINER = ['-rpf', '--kill-child', process.execPath];

describeWith(
  'unshare with user namespaces',
  spawnSync('unshare', [...CONTAINER, '-v']).status === 0,
  'two containers',
  () => {
    it('says how to run a backup where both are process 1', async () => {
      const data = scratchDirectory();
      await startProgram('unshare', [...CONTAINER, MAIN, 'serve', '--port=0', '--data', data]).waitFor(/ws:/);
      const backup = startProgram('unshare', [
        ...CONTAINER,
        MAIN,
        'backup',
        scratchDirectory(),
        '--data',
        data,
      ]);
      expect(await backup.finished).toMatchObject({
        code: 3,
        stderr: expect.stringMatching(/^rulekeep: .*both are process 1; .*exec.*\n$/),
      });
    });
  },
);
