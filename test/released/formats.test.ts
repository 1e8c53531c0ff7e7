// Opens the stores that releases wrote, one set for each format of the embedded store.
// A failure here is mended in the product, never in the fixture.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { parseSecretKey } from '../../shared/nostr/identifiers.js';
import { publicKeyOf } from '../../shared/nostr/signature.js';
import { gameAt, gapsIn, play, RECEIPT, selfOf, timer } from '../relay/receipts/support.js';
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

const STORES = fileURLToPath(new URL('stores', import.meta.url));

async function clusterOf(format: string) {
  const { location, flags } = await newDeployment();
  const bucket = openBucket(location.blobs);
  await Promise.all([
    runSql(location.database, readFileSync(join(STORES, format, 'postgres.sql'), 'utf8')),
    ...packedFiles(join(STORES, format, 's3')).map(([key, bytes]) => bucket.put(key, bytes)),
  ]);
  return { location, flags };
}

describe.each(['format-1', 'format-2', 'format-3'])('%s', (format) => {
  const FIXTURE = join(STORES, format);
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

    const notes = readdirSync(backup).filter((name) => name.startsWith('notes-'));
    const lines = notes.flatMap((name) => readFileSync(join(backup, name), 'utf8').split('\n'));
    expect(lines.filter((line) => line.includes(archive.session)).join()).toContain(archive.origin);
  });

  describeWithServices('a cluster', () => {
    it('opens its database and its bucket whole', async () => {
      const { flags } = await clusterOf(format);
      await expectWhole([...flags, '--data', scratchDirectory()], { ...contents, ...cluster });
    });
  });
});

describe('a store that release 0.1.0 wrote', () => {
  const { session } = JSON.parse(readFileSync(join(STORES, 'format-1', 'contents.json'), 'utf8'));
  const receiptOf = async (peer: RelayPeer, id: string) =>
    (await peer.query({ kinds: [RECEIPT], '#e': [id] }))[0];
  const expectAllBroken = (receipt: NostrEvent) =>
    expect(gapsIn(receipt)).toEqual([['break', expect.any(Number), receipt.created_at + 1]]);

  it('has a break over the games that it had timed, and none in later ones', async () => {
    const time = testClock(now());
    const data = unpackDirectory(join(STORES, 'format-1', 'embedded'), scratchDirectory());
    const { peer } = await timer({ data, clock: time.clock });
    const fresh = gameAt(time.seconds + 6);
    await play(peer, time, fresh.events);
    time.seconds += 3;
    expectAllBroken(await receiptOf(peer, session));
    expect(gapsIn(await receiptOf(peer, fresh.session.id))).toEqual([]);
  });

  describeWithServices('as a cluster', () => {
    it('has that break too', async () => {
      const { location } = await clusterOf('format-1');
      expectAllBroken(await receiptOf((await timer(location)).peer, session));
    });
  });
});

describeWithServices('a cluster of format 2', () => {
  it('keeps its key, and shuts out the nodes of that release', async () => {
    const { location } = await clusterOf('format-2');
    const sql = (text: string) => runSql(location.database, text).then(JSON.stringify);
    const [nsec] = /nsec1\w+/.exec(await sql(`SELECT encode(value, 'escape') FROM rulekeep_notes`));
    expect(await selfOf(await timer(location))).toBe(publicKeyOf(parseSecretKey(nsec)));
    expect(await sql(`SELECT settings::json->'format' AS format FROM rulekeep_log`)).toContain('"format":2');
  });
});

it.each(['format-2', 'format-3'])(
  'replays the bundle beside %s, on the word of its receipt',
  async (format) => {
    const file = join(unpackDirectory(join(STORES, format, 'bundle'), scratchDirectory()), 'game.html');
    const { witness } = JSON.parse(readFileSync(join(STORES, format, 'contents.json'), 'utf8')).bundle;
    expect(JSON.parse(await succeed('replay', '--file', file, '--witness', witness, '--json'))).toMatchObject(
      {
        outcome: 'confirmed',
        verdict: { result: { first: 100, second: 0 }, status: 'line' },
      },
    );
  },
);
