import { readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { DiskBlobBytes } from '../../../../blossom/store/embedded/disk-bytes.js';
import { LmdbBlobIndex } from '../../../../blossom/store/embedded/lmdb-index.js';
import { MAX_WAITING_MODULES, ModuleValidator } from '../../../../blossom/store/module-validator.js';
import { openBlobStore } from '../../../../blossom/store/open.js';
import { startScrubber } from '../../../../blossom/store/scrubber.js';
import { PROJECT_ROOT, startProgram } from '../../../support/command.js';
import { costlyToValidate } from '../../../support/costly-modules.js';
import { sha256 } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import {
  blobPath,
  collect,
  flipLastByte,
  MIB,
  openStore,
  PATIENT,
  stagedFiles,
  wasmModule,
} from '../../support.js';
import { describeBlobContract } from '../contract.js';

describeBlobContract('disk and LMDB', async () => {
  const directory = scratchDirectory();
  return {
    openBytes: () => DiskBlobBytes.open(directory),
    openIndex: async () => new LmdbBlobIndex(join(directory, 'index.mdb')),
    tamper: async (digest, bytes) =>
      bytes ? writeFileSync(blobPath(directory, digest), bytes) : rmSync(blobPath(directory, digest)),
  };
});

/** Runs the code in another process, with `store` open on the directory. */
function beside(directory: string, code: string, quotaBytes?: number) {
  const script = `import { openBlobStore } from './blossom/store/open.js';
    const store = await openBlobStore(${JSON.stringify({ directory, quotaBytes })});
    ${code};
    await store.close();`;
  return startProgram(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
    cwd: PROJECT_ROOT,
  });
}

it("leaves some of Node's threads for files free, however many blobs are being read", async () => {
  const { store } = await openStore();
  const bytes = Buffer.alloc(MIB, 'chunks');
  await store.put(bytes);
  const handle = await open(import.meta.filename);
  await handle.close();
  const { read } = Object.getPrototypeOf(handle);
  let [reading, most] = [0, 0];
  const spy = vi.spyOn(Object.getPrototypeOf(handle), 'read').mockImplementation(function (
    this: unknown,
    ...args
  ) {
    most = Math.max(most, ++reading);
    return read.apply(this, args).finally(() => reading--);
  });
  onTestFinished(() => spy.mockRestore());
  const copies = await Promise.all(Array.from({ length: 20 }, () => collect(store.read(sha256(bytes)))));
  expect(copies.map((chunks) => sha256(Buffer.concat(chunks)))).toEqual(Array(20).fill(sha256(bytes)));
  expect(most).toBe(2);
});

it('holds the quota across processes that make the store together', async () => {
  const directory = scratchDirectory();
  const fill = (mark: number) =>
    `await Promise.allSettled(Array.from({ length: 40 }, (_, n) => store.put(Buffer.from([${mark}, n]))))`;
  const ends = await Promise.all([1, 2, 3].map((mark) => beside(directory, fill(mark), 101).finished));
  expect(ends).toEqual(Array(3).fill({ code: 0, stdout: '', stderr: '' }));
  const { store } = await openStore({ directory });
  expect(await store.totals()).toEqual({ blobs: 50, bytes: 100 });
  expect(await collect(store.records())).toHaveLength(50);
  expect(await collect(store.unrecorded())).toEqual([]);
});

it('leaves an upload alone when another process opens the store, and sees what that adds', async () => {
  const { store, directory } = await openStore();
  const source = new PassThrough();
  const putting = store.put(source);
  source.write('first ');
  await expect.poll(() => stagedFiles(directory), PATIENT).toHaveLength(1);
  const module = wasmModule();
  const other = beside(directory, `await store.put(Buffer.from('${module.toString('hex')}', 'hex'))`);
  expect(await other.finished).toMatchObject({ code: 0, stderr: '' });
  expect(await store.stat(sha256(module))).toMatchObject({ type: 'application/wasm' });
  source.end('half');
  expect((await putting).record.sha256).toBe(sha256('first half'));
});

it('clears the upload of a killed process, and that of an unknown one only after an hour', async () => {
  const { directory } = await openStore();
  const other = beside(
    directory,
    'await store.put((async function* () { await new Promise((end) => setTimeout(end, 60_000)); })())',
  );
  await expect.poll(() => stagedFiles(directory), PATIENT).toHaveLength(1);
  await other.stop('SIGKILL');
  const recent = `elsewhere.${other.child.pid}.recent`;
  for (const name of [recent, 'elsewhere.1.old']) writeFileSync(join(directory, 'incoming', name), '');
  utimesSync(join(directory, 'incoming', 'elsewhere.1.old'), 0, Date.now() / 1000 - 3700);
  await openStore({ directory });
  expect(stagedFiles(directory)).toEqual([recent]);
});

it('refuses a newer format, and names a directory that it cannot use', async () => {
  const directory = scratchDirectory();
  writeFileSync(join(directory, 'format'), '2\n');
  await expect(openBlobStore({ directory })).rejects.toThrow(/has format 2.*upgrade/);
  await expect(openBlobStore({ directory: join(directory, 'format') })).rejects.toThrow(
    /cannot open the blob store in .*ENOTDIR/,
  );
});

it('keeps damaged bytes aside when it heals', async () => {
  const { store, directory } = await openStore();
  await store.put(Buffer.from('rules'));
  flipLastByte(directory, sha256('rules'));
  await store.put(Buffer.from('rules'));
  const aside = readdirSync(join(directory, 'damaged'));
  expect(aside.map((name) => readFileSync(join(directory, 'damaged', name), 'utf8'))).toEqual(['ruler']);
  expect(stagedFiles(directory)).toEqual([]);
});

it('takes no path for a digest', async () => {
  const { store } = await openStore();
  await expect(store.audit('../format')).rejects.toMatchObject({ kind: 'usage' });
  await expect(store.read('../format').next()).rejects.toMatchObject({ kind: 'usage' });
});

it('validates a module without running it', async () => {
  const { store } = await openStore();
  // Its start function is an endless loop.
  const endless = Buffer.from('0061736d01000000010401600000030201000801000a0901070003400c000b0b', 'hex');
  expect((await store.put(endless)).record.type).toBe('application/wasm');
});

it('keeps a module that takes gigabytes to validate, but does not call it one', async () => {
  const { store } = await openStore();
  await expect(store.put(costlyToValidate(), { declaredType: 'application/wasm' })).rejects.toMatchObject({
    problem: 'not-a-module',
    message: 'the module could not be validated within the memory bound',
  });
  expect((await store.put(costlyToValidate())).record.type).toBe('application/octet-stream');
  expect((await store.put(wasmModule())).record.type).toBe('application/wasm');
});

it('bounds the modules that wait, and goes on after a fault of the worker', async () => {
  const path = join(scratchDirectory(), 'module');
  writeFileSync(path, wasmModule());
  const validator = new ModuleValidator();
  onTestFinished(() => validator.close());
  const waiting = Array.from({ length: MAX_WAITING_MODULES }, () => validator.validityOf(path, 1));
  await expect(validator.validityOf(path, 1)).rejects.toThrow(/too many modules/);
  expect(new Set(await Promise.all(waiting))).toEqual(new Set(['valid']));
  await expect(validator.validityOf(`${path}-gone`, 1)).rejects.toMatchObject({ problem: 'busy' });
  expect(await validator.validityOf(path, 1)).toBe('valid');
});

it('scrubs every blob, reports the bad ones, and sees them healed', async () => {
  const { store, directory } = await openStore();
  const names = ['a', 'b', 'c', 'd', 'e'];
  for (const name of names) await store.put(Buffer.from(name));
  flipLastByte(directory, sha256('a'));
  rmSync(blobPath(directory, sha256('b')));
  const reported = new Set();
  const scrubber = startScrubber(store, {
    logger: (_level, _message, fields) => reported.add(fields?.sha256),
    delayMs: 0,
    restMs: 10,
  });
  await expect.poll(() => scrubber.counts().passes, PATIENT).toBeGreaterThan(0);
  expect(scrubber.counts()).toMatchObject({ damaged: 1, absent: 1, unreadable: 0 });
  expect(reported).toEqual(new Set([sha256('a'), sha256('b')]));
  for (const name of names) await store.put(Buffer.from(name));
  await expect.poll(() => scrubber.counts(), PATIENT).toMatchObject({ damaged: 0, absent: 0 });
  await scrubber.stop();
});

it('scrubs no faster than its rate', async () => {
  const { store } = await openStore();
  await store.put(Buffer.alloc(MIB));
  const startMs = performance.now();
  const scrubber = startScrubber(store, { logger: () => {}, delayMs: 0, bytesPerSecond: 2 * MIB });
  await expect.poll(() => scrubber.counts(), PATIENT).toMatchObject({ passes: 1, blobs: 1, bytes: MIB });
  expect(performance.now() - startMs).toBeGreaterThan(450);
  await scrubber.stop();
});
