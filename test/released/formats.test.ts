// Opens the stores that release 0.1.0 wrote. A failure here is mended in the product, never in the fixture.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { serveCommand } from '../support/command.js';
import { scratchDirectory } from '../support/scratch.js';
import { describeWithServices, newDeployment, runSql } from '../support/services.js';
import { connect, idsOf } from '../support/socket.js';
import { succeed } from './command-output.js';
import { relayInformation } from './signed-requests.js';
import { openBucket } from './stores/bucket.js';
import { expectWhole } from './stores/expect-whole.js';
import { packedFiles, unpackDirectory } from './stores/packed-directory.js';

const FIXTURE = fileURLToPath(new URL('stores/format-1', import.meta.url));
const { embedded, cluster, archive, ...contents } = JSON.parse(
  readFileSync(join(FIXTURE, 'contents.json'), 'utf8'),
);

const copyOf = (name: string) => unpackDirectory(join(FIXTURE, name), scratchDirectory());

it('opens an embedded store whole', async () => {
  await expectWhole(['--data', copyOf('embedded')], { ...contents, ...embedded });
});

it('restores a backup whole', async () => {
  const store = ['--data', scratchDirectory()];
  await succeed('restore', copyOf('backup'), ...store);
  await expectWhole(store, { ...contents, ...embedded });
});

it("keeps an archive's role, its game and the game's origin", async () => {
  const store = ['--data', copyOf('archive')];
  const backup = scratchDirectory();
  const [server] = await Promise.all([serveCommand(store), succeed('backup', backup, ...store)]);
  expect((await relayInformation(server.httpUrl)).role).toBe('archive');
  const client = await connect(server.relayUrl);
  expect(idsOf(await client.query({})).sort()).toEqual(archive.ids.toSorted());
  // An origin shows nowhere but among a backup's notes.
  const notes = readdirSync(backup).filter((name) => name.startsWith('notes-'));
  const lines = notes.flatMap((name) => readFileSync(join(backup, name), 'utf8').split('\n'));
  expect(lines.filter((line) => line.includes(archive.session)).join()).toContain(archive.origin);
});

describeWithServices('a cluster', () => {
  it('opens its database and its bucket whole', async () => {
    const { location, flags } = await newDeployment();
    const bucket = openBucket(location.blobs);
    await Promise.all([
      runSql(location.database, readFileSync(join(FIXTURE, 'postgres.sql'), 'utf8')),
      ...packedFiles(join(FIXTURE, 's3')).map(([key, bytes]) => bucket.put(key, bytes)),
    ]);
    await expectWhole([...flags, '--data', scratchDirectory()], { ...contents, ...cluster });
  });
});
