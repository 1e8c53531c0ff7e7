// Opens the stores that release 0.1.0 wrote. A failure here is mended in the product, never in the fixture.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { gameAt, play, RECEIPT, tagOf, timer } from '../relay/receipts/support.js';
import { serveCommand } from '../support/command.js';
import { now } from '../support/events.js';
import type { RelayPeer } from '../support/relay-peer.js';
import { scratchDirectory } from '../support/scratch.js';
import { testClock } from '../support/server.js';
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

const roleIn = async (peer: RelayPeer, id: string) =>
  tagOf((await peer.query({ kinds: [RECEIPT], '#e': [id] }))[0], 'role');

it('is only a witness of the games that release 0.1.0 timed, and the timer of later ones', async () => {
  // The clock starts before the old game, so it is not that game's stamps that put it before the break.
  const time = testClock(1_700_000_000);
  const { peer } = await timer({ data: copyOf('embedded'), clock: time.clock });
  const fresh = gameAt(now());
  await play(peer, time, fresh.events);
  time.seconds += 3;
  expect([await roleIn(peer, contents.session), await roleIn(peer, fresh.session.id)]).toEqual([
    'witness',
    'timer',
  ]);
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

async function releasedCluster() {
  const { location, flags } = await newDeployment();
  const bucket = openBucket(location.blobs);
  await Promise.all([
    runSql(location.database, readFileSync(join(FIXTURE, 'postgres.sql'), 'utf8')),
    ...packedFiles(join(FIXTURE, 's3')).map(([key, bytes]) => bucket.put(key, bytes)),
  ]);
  return { location, flags };
}

describeWithServices('a cluster', () => {
  it('opens its database and its bucket whole', async () => {
    const { flags } = await releasedCluster();
    await expectWhole([...flags, '--data', scratchDirectory()], { ...contents, ...cluster });
  });

  it('is only a witness of the games that release 0.1.0 timed', async () => {
    const { location } = await releasedCluster();
    expect(await roleIn((await timer(location)).peer, contents.session)).toBe('witness');
  });
});
