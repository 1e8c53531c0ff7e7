// A store and a backup of release 0.1.0 that were damaged before the upgrade, so that no account ever listed the move.
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { Kind } from '../../shared/nostr/kinds.js';
import { MANIFEST_NAME, manifestText } from '../../storage/backup/manifest.js';
import { restoreBackup } from '../../storage/backup/restore.js';
import { gameOf } from '../../storage/recovery/account/entry.js';
import { backUp, check } from '../storage/recovery/account/support.js';
import { listIn, newPath, quiet, rewrite } from '../storage/support.js';
import { rulekeep } from '../support/command.js';
import { sha256 } from '../support/events.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import { unpackDirectory } from './stores/packed-directory.js';

const copyOf = (name: string) =>
  unpackDirectory(fileURLToPath(new URL(`stores/format-1/${name}`, import.meta.url)), scratchDirectory());

function soundBackup() {
  const backup = copyOf('backup');
  const lines = readFileSync(listIn(backup, 'events'), 'utf8').split('\n');
  const line = lines.find((json) => json.includes(`"kind":${Kind.ply},`));
  return { backup, line, ply: JSON.parse(line) };
}

/** Restores the backup, whose store must then refuse the game until a sound backup mends it. */
async function expectLossTravels(from: string) {
  const { backup, ply } = soundBackup();
  const restored = { data: newPath() };
  await restoreBackup(from, restored, quiet);
  const named = expect.stringContaining(`event ${ply.id} of kind ${Kind.ply}`);
  expect(await check(restored)).toMatchObject({ told: named, losses: { open: 1 } });
  const client = await (await testServer(restored)).connect();
  await expect(client.query({ '#e': [gameOf(ply)] })).rejects.toThrow(/blocked: this relay has lost/);
  expect(await check(restored, { backup })).toMatchObject({ setAside: 0, losses: { open: 0 } });
}

it.each([
  ['is no JSON', '"content"-'],
  ['is no event', '"contenu":'],
])('names a move that %s', async (_, broken) => {
  const { line, ply } = soundBackup();
  const [data, saved] = [copyOf('embedded'), newPath()];
  rewrite(join(data, 'events/data.mdb'), (text) => text.replaceAll(line, line.replace('"content":', broken)));
  const exported = await rulekeep(['export', '--data', data]);
  expect(exported).toMatchObject({ code: 1, stderr: expect.stringContaining(ply.id) });
  expect(exported.stdout).not.toContain(ply.sig);
  expect(await check({ data })).toMatchObject({ told: expect.stringContaining(ply.id) });
  expect(await backUp({ data }, saved)).toMatchObject({ damaged: { events: 1 } });
  await expectLossTravels(saved);
});

it('does not take an event file that was cut to nothing for a new store', async () => {
  const data = copyOf('embedded');
  truncateSync(join(data, 'events/data.mdb'));
  for (const repair of [undefined, {}]) await expect(check({ data }, repair)).rejects.toThrow(/is empty/);
});

it('puts on record the damaged move that the release copied into a backup', async () => {
  const { backup, line } = soundBackup();
  const list = listIn(backup, 'events');
  rewrite(list, (text) => text.replace(line, line.replace('"content":"', '"content":"x')));
  const { checksum: _, ...manifest } = JSON.parse(readFileSync(join(backup, MANIFEST_NAME), 'utf8'));
  manifest.events.sha256 = sha256(readFileSync(list));
  manifest.damaged.events = 1;
  writeFileSync(join(backup, MANIFEST_NAME), manifestText(manifest));
  await expectLossTravels(backup);
});
