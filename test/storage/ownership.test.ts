import { chmodSync, chownSync, lstatSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { verifyBackup } from '../../storage/backup/backup.js';
import { restoreBackup } from '../../storage/backup/restore.js';
import { salvageStore } from '../../storage/recovery/salvage/salvage.js';
import { alice, PATIENT } from '../blossom/support.js';
import { unpackDirectory } from '../released/stores/packed-directory.js';
import { MAIN, rulekeep, startProgram } from '../support/command.js';
import { sign } from '../support/events.js';
import { listening } from '../support/program.js';
import { describeWith, findProgram } from '../support/requirements.js';
import { testServer } from '../support/server.js';
import { backUp, filled } from './recovery/account/support.js';
import { jsonLines, listIn, newPath, quiet, testStores } from './support.js';

const isRoot = process.geteuid?.() === 0;
const SERVICE = 4321;
const modeOf = (...path: string[]) => (lstatSync(join(...path)).mode & 0o777).toString(8);
const pathsIn = (directory: string) => [
  directory,
  ...readdirSync(directory, { recursive: true }).map((name) => join(directory, String(name))),
];
const ownersIn = (directory: string) => [
  ...new Set(pathsIn(directory).map((path) => `${lstatSync(path).uid}:${lstatSync(path).gid}`)),
];

function openDirectory(path = newPath()) {
  mkdirSync(path, { recursive: true });
  for (const inside of pathsIn(path)) chmodSync(inside, lstatSync(inside).isDirectory() ? 0o755 : 0o644);
  return path;
}

describe('only the owner can read', () => {
  it("a server's new store, and one that was open to all, whose other files stay as they are", async () => {
    const { data, close } = await testServer({ data: newPath() });
    await close();
    expect([modeOf(data), modeOf(data, 'events')]).toEqual(['700', '700']);
    for (const name of ['set-aside.jsonl', 'notes.txt']) writeFileSync(join(data, name), '');
    await testServer({ data: openDirectory(data) });
    const modes = ['events', 'blobs', 'set-aside.jsonl', 'notes.txt'].map((name) => modeOf(data, name));
    expect(modes).toEqual(['700', '700', '600', '644']);
  });

  it('a backup in a directory that was open to all, and an older one once it is read', async () => {
    const [{ location }, backup] = [await filled(), openDirectory()];
    await backUp(location, backup);
    expect([modeOf(backup), modeOf(listIn(backup, 'events'))]).toEqual(['700', '600']);
    await verifyBackup(openDirectory(backup), quiet);
    expect(modeOf(listIn(backup, 'events'))).toBe('600');
  });

  it('what restore and salvage fill', async () => {
    const [{ data, backup }, restored, saved] = [await filled(), openDirectory(), openDirectory()];
    await restoreBackup(backup, { data: restored }, quiet);
    await salvageStore(data, { data: saved }, quiet);
    expect([modeOf(restored, 'events'), modeOf(saved, 'events')]).toEqual(['700', '700']);
  });
});

describeWith('root', isRoot, "root in the service user's directories", () => {
  const ofService = (directory: string) => {
    for (const path of pathsIn(directory)) chownSync(path, SERVICE, SERVICE);
    return directory;
  };

  it('leaves nothing of its own after it has migrated, imported, backed up and salvaged', async () => {
    const data = ofService(
      unpackDirectory(
        fileURLToPath(new URL('../released/stores/format-1/embedded', import.meta.url)),
        newPath(),
      ),
    );
    const input = jsonLines([sign(alice, { content: 'a note' })]);
    expect(await rulekeep(['import', '--data', data], { input })).toMatchObject({ code: 0 });
    expect(readdirSync(join(data, 'account'))).toContain('entries');
    const [backup, saved] = [ofService(openDirectory()), newPath()];
    await backUp({ data }, backup);
    await salvageStore(data, { data: saved }, quiet);
    for (const directory of [data, backup, saved])
      expect(ownersIn(directory)).toEqual([`${SERVICE}:${SERVICE}`]);
  });

  it('hands over while it runs, and neither other files nor what a link leads to', async () => {
    const [data, elsewhere] = [ofService(openDirectory()), openDirectory()];
    const { blobs } = await testStores({ data });
    for (const directory of [data, elsewhere]) writeFileSync(join(directory, 'notes.txt'), '');
    symlinkSync(elsewhere, join(data, 'account/link'));
    await blobs.put(Buffer.from('a picture'));
    await expect.poll(() => ownersIn(join(data, 'blobs')), PATIENT).toEqual([`${SERVICE}:${SERVICE}`]);
    expect([...ownersIn(elsewhere), lstatSync(join(data, 'notes.txt')).uid]).toEqual(['0:0', 0]);
  });
});

describeWith(
  'setpriv, for root',
  !isRoot || findProgram('setpriv'),
  'an account that cannot be written',
  () => {
    const bound = isRoot ? ['setpriv', '--bounding-set=-dac_override', '--inh-caps=-dac_override'] : ['env'];
    const start = (...args: string[]) =>
      startProgram(bound[0], [...bound.slice(1), process.execPath, MAIN, ...args]);

    it('fails check and /readyz, until it can', async () => {
      const { data } = await filled();
      chmodSync(join(data, 'account/entries'), 0o400);
      expect(await start('check', '--data', data).finished).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/cannot write the account in .*: permission denied\nNOT SAFE/),
      });
      const { httpUrl } = await listening(start('serve', '--port', '0', '--data', data));
      const response = await fetch(`${httpUrl}/readyz`);
      expect([response.status, await response.text()]).toEqual([503, 'the account cannot be written\n']);
      chmodSync(join(data, 'account/entries'), 0o600);
      await expect.poll(async () => (await fetch(`${httpUrl}/readyz`)).status, PATIENT).toBe(200);
    });
  },
);
