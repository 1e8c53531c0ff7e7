import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it, vi } from 'vitest';
import { alice, blobPath, bob, upload, wasmModule } from '../../blossom/support.js';
import { contentsOf, jsonLines, newPath, report, store, testStores } from '../../storage/support.js';
import { tamperWithObject } from '../../support/cluster.js';
import { rulekeep, startShipped } from '../../support/command.js';
import { mine, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { deadServer } from '../../support/mock-http.js';
import { listening } from '../../support/program.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import { describeWithServices, newBucket, newDeployment } from '../../support/services.js';
import { connect } from '../../support/socket.js';

const SECRET = 'hunter2';
const module = wasmModule('rules', 200_000);
const rules = ruleSystem(alice, { tags: ruleSystemTags(sha256(module)) });

async function expectOneLine(flags: string[], code: number, reason: RegExp) {
  const finished = await rulekeep(['serve', '--port', '0', '--data', newPath(), ...flags]);
  expect(finished).toEqual({ code, stdout: '', stderr: expect.stringMatching(/^rulekeep: .*\n$/) });
  expect(finished.stderr).toMatch(reason);
  expect(finished.stderr).not.toContain(SECRET);
}

function changed(url: string, parts: Partial<URL>) {
  return Object.assign(new URL(url), parts).href;
}

/** The drivers that a command loads. */
async function driversOf(flags: string[]) {
  const hook = join(scratchDirectory(), 'hook.mjs');
  writeFileSync(
    hook,
    `import { writeSync } from 'node:fs';
     import { register } from 'node:module';
     import { isMainThread } from 'node:worker_threads';
     if (isMainThread) register(import.meta.url);
     export function resolve(name, context, next) {
       if (['pg', 'aws4fetch', 'lmdb'].includes(name)) writeSync(2, 'loads ' + name + '\\n');
       return next(name, context);
     }`,
  );
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(hook)}` };
  const server = startShipped(['serve', '--port', '0', '--data', newPath(), ...flags], { env });
  const { stdout, stderr } = await (await listening(server)).stop();
  return { stdout, drivers: [...new Set(stderr.match(/(?<=^loads ).*/gm))].sort() };
}

describe('a store that is named wrongly', () => {
  it.each([
    [['--database', `mysql://me:${SECRET}@127.0.0.1/db`], /must be a URL such as postgres:/],
    [['--database', `postgres://127.0.0.1:1/${SECRET}@127.0.0.1/db`], /percent-encode/],
    [['--database', `postgres://me:${SECRET}@127.0.0.1:port/db`], /must be a URL such as postgres:/],
    [['--blobs', `s3://me:${SECRET}@bucket`], /--blobs needs --database/],
    [['--data', `postgres://me:${SECRET}@127.0.0.1/db`], /--data takes a directory/],
  ])('gets one line without the secret: %j', (flags, reason) => expectOneLine(flags, 2, reason));

  it('gets one line when nothing answers there', async () => {
    const { port } = await deadServer();
    const flags = ['--database', `postgres://me:${SECRET}@127.0.0.1:${port}/db?sslmode=require`];
    await expectOneLine(flags, 3, new RegExp(`cannot use the database postgres://127.0.0.1:${port}/db: `));
  });
});

describeWithServices('commands on the shared stores', () => {
  it('name a wrong credential, database or bucket in one line without the secret', async () => {
    const { database, blobs } = (await newDeployment()).location;
    const withDatabase = (parts: Partial<URL>) => ['--database', changed(database, parts)];
    const withBlobs = (parts: Partial<URL>) => ['--database', database, '--blobs', changed(blobs, parts)];
    await Promise.all([
      expectOneLine(withDatabase({ password: SECRET }), 3, /password authentication failed/),
      expectOneLine(withDatabase({ pathname: '/absent' }), 3, /database "absent" does not exist/),
      expectOneLine(withBlobs({ password: SECRET }), 3, /cannot use the blob store s3:.*secret key is wrong/),
      expectOneLine(withBlobs({ username: SECRET }), 3, /the access key is unknown/),
      expectOneLine(withBlobs({ host: 'absent' }), 3, /there is no such bucket/),
    ]);
  });

  it('refuse another bucket than the deployment has, or none', async () => {
    const { location } = await newDeployment();
    const other = (await newDeployment()).location;
    await Promise.all([testStores(location), testStores(other)]);
    for (const blobs of [other.blobs, newBucket()]) {
      await expect(testStores({ ...location, blobs })).rejects.toThrow(/does not keep its blobs in s3:/);
    }
    await expect(testStores({ database: location.database })).rejects.toThrow(/in S3; add --blobs/);
  });

  it('keep blobs in the data directory without --blobs, and warn once those are no longer served', async () => {
    const { location } = await newDeployment();
    const { data, blobs, close } = await testStores({ database: location.database });
    await blobs.put(module);
    expect(existsSync(blobPath(join(data, 'blobs'), sha256(module)))).toBe(true);
    await close();
    await expect(testStores({ ...location, data, mustExist: true })).rejects.toThrow(
      /does not keep its blobs/,
    );
    const logger = vi.fn();
    await testStores({ ...location, data, logger });
    expect(logger.mock.calls).toEqual([['warn', expect.stringContaining('is not served'), { data }]]);
  });

  it('load only the drivers that they use, and show the stores without secrets', async () => {
    const { location, flags } = await newDeployment();
    const [embedded, shared] = await Promise.all([driversOf([]), driversOf(flags)]);
    expect([embedded.drivers, shared.drivers]).toEqual([['lmdb'], ['aws4fetch', 'pg']]);
    expect(shared.stdout).toMatch(
      /postgres:\/\/127.0.0.1:\d+\/postgres\n.*s3:\/\/rulekeep\/test_\w+ at http:/,
    );
    for (const url of Object.values(location)) expect(shared.stdout).not.toContain(new URL(url).password);
  });

  it('move a deployment from embedded to shared and back, whole', async () => {
    const source = await testStores({ role: 'archive', sessionKinds: [4100] });
    const deleted = sign(alice, { content: 'regretted' });
    await store(
      source.log,
      rules,
      deleted,
      sign(alice, { kind: 5, tags: [['e', deleted.id]] }),
      mine(bob, { kind: 3423 }),
      sign(bob, { kind: 4100, content: 'nul \u0000, 将棋 and \u001e', tags: [['t', '\u0000']] }),
      ...Array.from({ length: 300 }, (_, n) =>
        sign(bob, { kind: 30_000, tags: [['d', `${n % 200}`]], created_at: n }),
      ),
    );
    await source.log.setNotes(new Map([[`origin/${sha256('session')}`, 'wss://relay.example.org']]));
    await source.blobs.put(module, { uploaders: [alice.pubkey, bob.pubkey], uploaded: 1000 });
    await source.blobs.put(Buffer.alloc(0));

    const { location, flags } = await newDeployment();
    const shared = ['--data', newPath(), ...flags];
    const [first, second, back] = [newPath(), newPath(), newPath()];
    expect(await report(['backup', first, '--data', source.data])).toMatchObject({ code: 0 });
    expect(await report(['restore', first, ...shared])).toMatchObject({ code: 0 });
    expect(await report(['backup', second, ...shared])).toMatchObject({ code: 0 });
    expect(await report(['restore', second, '--data', back])).toMatchObject({ code: 0 });
    const expected = await contentsOf(source);
    expect([expected.events.length, expected.blobs.length]).toEqual([204, 2]);
    expect(await contentsOf(await testStores(location))).toEqual(expected);
    expect(await contentsOf(await testStores({ data: back }))).toEqual(expected);
  });

  it('import, mirror, export, check and repair beside a running node', async () => {
    const origin = await testServer();
    await upload(origin.httpUrl, module);
    await (await origin.connect()).publishAll([rules]);
    const { location, flags } = await newDeployment();
    const data = newPath();
    const shared = ['--data', data, ...flags];
    expect(await rulekeep(['export', ...shared])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('there is no store in postgres:'),
    });
    expect(existsSync(data)).toBe(false);

    const reader = await connect((await testServer(location)).relayUrl);
    await reader.subscribe('all', {});
    const note = sign(bob, { content: 'imported' });
    expect(await report(['import', ...shared], jsonLines([note]))).toMatchObject({ code: 0 });
    expect(await report(['mirror', origin.relayUrl, '--from', alice.pubkey, ...shared])).toMatchObject({
      code: 0,
    });
    expect([await reader.nextEvent('all'), await reader.nextEvent('all')]).toEqual([note, rules]);
    const env = { RULEKEEP_DATABASE: location.database, RULEKEEP_BLOBS: location.blobs };
    expect((await rulekeep(['export', '--data', data], { env })).stdout).toBe(jsonLines([note, rules]));

    await tamperWithObject(location.blobs, `sha256/${sha256(module)}`, 'rotten');
    expect(await report(['check', ...shared])).toMatchObject({ code: 1, unresolved: { blob: 1, index: 0 } });
    expect(await report(['check', '--repair', '--source', origin.httpUrl, ...shared])).toMatchObject({
      code: 0,
    });
    expect(await (await testStores(location)).blobs.audit(sha256(module))).toBe('whole');
  });
});
