import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { DiskBlobBytes } from '../../../../blossom/store/embedded/disk-bytes.js';
import { serveCommand } from '../../../support/command.js';
import { sha256 } from '../../../support/events.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { alice, collect, digestOf, openStore, stagedFiles, upload } from '../../support.js';

it('loses no acknowledged blob to kill -9, and keeps no partial one', async () => {
  const data = scratchDirectory();
  const serve = () => serveCommand(['--data', data, '--publisher', 'any']);
  const acknowledged: string[] = [];
  for (const killAfter of [1, 12, 30]) {
    const server = await serve();
    const keepUploading = async (size: number) => {
      for (;;) {
        const body = randomBytes(size);
        const response = await upload(server.httpUrl, body).catch(() => undefined);
        if (!response) return;
        expect(response.status).toBe(201);
        if (acknowledged.push(sha256(body)) >= killAfter) server.child.kill('SIGKILL');
      }
    };
    await Promise.all([100, 5000, 70_000, 800_000, 4_000_000].map(keepUploading));
    await server.finished;
  }
  expect(acknowledged.length).toBeGreaterThanOrEqual(30);

  const { httpUrl } = await serve();
  const directory = join(data, 'blobs');
  expect(stagedFiles(directory)).toEqual([]);
  for (const digest of acknowledged) expect(await digestOf(await fetch(`${httpUrl}/${digest}`))).toBe(digest);
  const { store } = await openStore({ directory });
  const records = await collect(store.records());
  expect(await collect(store.unrecorded())).toEqual([]);
  const placed = await collect((await DiskBlobBytes.open(directory)).digests());
  for (const digest of [...records.map((record) => record.sha256), ...placed]) {
    expect(await store.audit(digest)).toBe('whole');
  }
  const bytes = records.reduce((sum, { size }) => sum + size, 0);
  expect(await store.totals()).toEqual({ blobs: records.length, bytes });
  expect(await store.list(alice.pubkey, { limit: 1000 })).toHaveLength(records.length);
});
