import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { startProgram } from '../../../support/command.js';
import { sha256 } from '../../../support/events.js';
import { describeWith } from '../../../support/requirements.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { collect, digestOf, MIB, openStore, outcome, serveBlobs, stagedFiles } from '../../support.js';

const canMount = spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'none', '/tmp']).status === 0;

/** A 4 MiB file system, mounted in a child's own namespace so that it ends with the child. */
async function smallDisk() {
  const point = scratchDirectory();
  const script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && exec sleep 120';
  const holder = startProgram('unshare', ['-rm', 'sh', '-c', script, point]);
  await holder.waitFor(/mounted\n/);
  const root = `/proc/${holder.child.pid}/root${point}`;
  const filler = join(root, 'filler');
  return {
    directory: join(root, 'blobs'),
    leave(pages: number) {
      const { bavail, bsize } = statfsSync(root);
      writeFileSync(filler, Buffer.alloc((bavail - pages) * bsize));
    },
    makeRoom: () => rmSync(filler),
  };
}

describeWith('unshare with user namespaces', canMount, 'a full disk', () => {
  it('refuses with 507, keeps serving, and takes uploads again once there is room', async () => {
    const disk = await smallDisk();
    const { upload, url, directory } = await serveBlobs({ directory: disk.directory });
    await upload('kept');
    expect(outcome(await upload(randomBytes(8 * MIB)))).toBe('507 the disk of the blob store is full');
    expect(stagedFiles(directory)).toEqual([]);
    disk.leave(0);
    expect((await upload('next')).status).toBe(507);
    expect(await digestOf(await fetch(`${url}/${sha256('kept')}`))).toBe(sha256('kept'));
    disk.makeRoom();
    expect((await upload('next')).status).toBe(201);
  });

  it('stays consistent when the bytes fit and the index does not', async () => {
    const disk = await smallDisk();
    const { upload, store, directory } = await serveBlobs({ directory: disk.directory });
    const outcomes = new Set<string>();
    const acknowledged: string[] = [];
    for (let pages = 1; pages <= 12; pages++) {
      disk.leave(pages);
      const response = await upload(`blob ${pages}`);
      outcomes.add(outcome(response));
      if (response.ok) acknowledged.push(sha256(`blob ${pages}`));
      disk.makeRoom();
    }
    expect(outcomes).toEqual(new Set(['201', '507 the disk of the blob store is full or failing']));
    expect((await collect(store.records())).map((record) => record.sha256)).toEqual(acknowledged.sort());
    expect(await collect(store.unrecorded())).toEqual([]);
    expect(await store.totals()).toMatchObject({ blobs: acknowledged.length });
    expect(stagedFiles(directory)).toEqual([]);
  });

  it('still opens', async () => {
    const disk = await smallDisk();
    const { store: before } = await openStore({ directory: disk.directory });
    await before.put(Buffer.from('kept'));
    await before.close();
    disk.leave(0);
    const { store } = await openStore({ directory: disk.directory });
    expect(await store.stat(sha256('kept'))).toMatchObject({ size: 4 });
  });
});
