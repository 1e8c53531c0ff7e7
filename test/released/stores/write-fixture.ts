// Has a built release write the stores that `formats.test.ts` opens. Run it once for each new format:
//   eval "$(scripts/services.sh start)"
//   RELEASE_DIR=path/to/release npx tsx test/released/stores/write-fixture.ts test/released/stores/format-N
//   npm run format
// It needs `pg_dump` on PATH.

import { execFileSync, spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { account, now } from '../../support/events.js';
import { signedGame } from '../../support/game.js';
import { newBucket, runSql, SERVICES } from '../../support/services.js';
import { manage, relayInformation, upload } from '../signed-requests.js';
import { openBucket } from './bucket.js';
import { BLOB_TEXT, gameUnder, storeContents, WITHHELD_TEXT } from './contents.js';
import { packDirectory, packFile } from './packed-directory.js';

const [target] = process.argv.slice(2);
const release = process.env.RELEASE_DIR;
if (!target || !release || !SERVICES.databaseUrl || !SERVICES.s3Url) {
  throw new Error('name a new directory, and set RELEASE_DIR, TEST_DATABASE_URL and TEST_S3_URL');
}
// Fails if it exists: a released format's fixture is never written again.
mkdirSync(target);

const PROGRAM =
  /<script type="module"[\s\S]*?<\/script>|<script[^>]*id="worker"[\s\S]*?<\/script>|<style[\s\S]*?<\/style>/g;
const SCHEMA = 'rulekeep_fixture';
const main = resolve(release, 'dist/cli/main.js');
const module = readFileSync(resolve(release, 'dist/examples/tictactoe.wasm'));
const contents = storeContents(module);
const [admin, publisher] = [account('admin'), account('publisher')];
const scratch = mkdtempSync(join(tmpdir(), 'rulekeep-fixture-'));

const run = (...args: string[]) => execFileSync(process.execPath, [main, ...args], { cwd: scratch });

async function whileServing<T>(
  flags: string[],
  work: (relayUrl: string, httpUrl: string) => Promise<T>,
  isTimed = false,
) {
  const settings = ['--port', '0', '--publisher', publisher.pubkey, '--admin', admin.pubkey];
  const anyAge = [
    '--max-past-seconds',
    isTimed ? '2' : '4000000000',
    '--session-kinds',
    String(contents.sessionKind),
  ];
  const server = spawn(process.execPath, [main, 'serve', ...flags, ...settings, ...anyAge], {
    cwd: scratch,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const closed = once(server, 'close');
  try {
    for await (const line of createInterface(server.stdout)) {
      const address = /ws:\/\/([\d.:]+)/.exec(line)?.[1];
      if (address) return await work(`ws://${address}`, `http://${address}`);
    }
    throw new Error('the release did not start');
  } finally {
    server.kill();
    await closed;
  }
}

async function publishAll(relayUrl: string, events: object[]) {
  const socket = new WebSocket(relayUrl);
  const messages = on(socket, 'message', { close: ['close'] });
  await once(socket, 'open');
  for (const event of events) socket.send(JSON.stringify(['EVENT', event]));
  let taken = 0;
  for await (const [data] of messages) {
    const [verb, , ok, reason] = JSON.parse(String(data));
    if (verb === 'OK' && !ok) throw new Error(reason);
    if (verb === 'OK' && ++taken === events.length) return socket.close();
  }
  throw new Error('the relay closed the connection');
}

/** Gives what only the server knows: the time of each upload and of each change. */
async function fill(relayUrl: string, httpUrl: string) {
  const uploaded: Record<string, number> = {};
  for (const bytes of [module, BLOB_TEXT, WITHHELD_TEXT]) {
    const descriptor = await (await upload(httpUrl, publisher, bytes)).json();
    uploaded[descriptor.sha256] = descriptor.uploaded;
  }
  await publishAll(relayUrl, [...Object.values(contents.gone), ...Object.values(contents.kept)]);
  for (const [method, ...params] of contents.changes) await manage(httpUrl, admin, method, ...params);
  return { uploaded, changes: await manage(httpUrl, admin, 'listchanges') };
}

async function writeEmbeddedAndBackup() {
  const record = await whileServing(['--data', 'embedded'], fill);
  packDirectory(join(scratch, 'embedded'), join(target, 'embedded'));
  run('backup', 'backup', '--data', 'embedded');
  packDirectory(join(scratch, 'backup'), join(target, 'backup'));
  return record;
}

/** Without the schema's name, psql's commands and session settings, so that `pg` loads it into any schema. */
function dumpSchema() {
  const flags = ['--schema', SCHEMA, '--inserts', '--no-owner', '--no-privileges'];
  return execFileSync('pg_dump', [...flags, SERVICES.databaseUrl], { encoding: 'utf8' })
    .replace(/^(--|\\|SET |SELECT pg_catalog\.set_config|CREATE SCHEMA ).*\n/gm, '')
    .replaceAll(`${SCHEMA}.`, '')
    .replace(/\n{2,}/g, '\n');
}

async function writeCluster() {
  const database = new URL(SERVICES.databaseUrl);
  database.searchParams.set('options', `-csearch_path=${SCHEMA}`);
  const blobs = newBucket();
  await runSql(SERVICES.databaseUrl, `CREATE SCHEMA ${SCHEMA}`);
  try {
    const record = await whileServing(
      ['--data', 'node', '--database', database.href, '--blobs', blobs],
      fill,
    );
    const heading = '-- A PostgreSQL store as a release wrote it, dumped by write-fixture.ts.';
    writeFileSync(join(target, 'postgres.sql'), heading + dumpSchema());
    const bucket = openBucket(blobs);
    for (const key of await bucket.keys()) packFile(join(target, 's3', key), await bucket.get(key));
    return record;
  } finally {
    await runSql(SERVICES.databaseUrl, `DROP SCHEMA ${SCHEMA} CASCADE`);
  }
}

/** An archive takes a game only from the relay that the game names, so this one has a game of its own. */
const writeArchive = () =>
  whileServing(['--data', 'source'], async (origin, httpUrl) => {
    const { rules, session, events } = gameUnder(module, origin);
    await upload(httpUrl, publisher, module);
    await publishAll(origin, [rules, ...events]);
    run('mirror', origin, '--sessions', '--data', 'archive');
    packDirectory(join(scratch, 'archive'), join(target, 'archive'));
    return { origin, session: session.id, ids: [rules, ...events].map(({ id }) => id) };
  });

/** Only a game that was played just now gets a receipt. The bundle is kept without its program, which is no data. */
const writeBundle = () =>
  whileServing(
    ['--data', 'timer'],
    async (origin, httpUrl) => {
      const { rules } = gameUnder(module, origin);
      await upload(httpUrl, publisher, module);
      await sleep(7000);
      const { session, events } = signedGame({
        rules: rules.id,
        timingRelay: origin,
        start: now() + 1,
        instant: true,
      });
      await publishAll(origin, [rules, ...events]);
      await sleep(7000);
      const witness = (await relayInformation(httpUrl)).self;
      run('bundle', session.id, '--relay', origin, '--witness', witness, '--out', 'game.html');
      const html = readFileSync(join(scratch, 'game.html'), 'utf8');
      packFile(join(target, 'bundle', 'game.html'), Buffer.from(html.replace(PROGRAM, '')));
      return { witness };
    },
    true,
  );

try {
  const { changes: _, ...expected } = contents;
  const embedded = await writeEmbeddedAndBackup();
  const saved = {
    ...expected,
    embedded,
    cluster: await writeCluster(),
    archive: await writeArchive(),
    bundle: await writeBundle(),
  };
  writeFileSync(join(target, 'contents.json'), JSON.stringify(saved));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
