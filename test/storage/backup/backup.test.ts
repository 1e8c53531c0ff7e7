import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { LmdbLog } from '../../../relay/store/lmdb/log.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { runHousekeeping } from '../../../storage/import-events.js';
import type { StoreOptions } from '../../../storage/stores.js';
import { alice, blobPath, bob, flipLastByte, PATIENT, upload, wasmModule } from '../../blossom/support.js';
import { flipBit } from '../../relay/store/lmdb/support.js';
import { rulekeep, startCommand } from '../../support/command.js';
import { mine, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import {
  contentsOf,
  eventsIn,
  listIn,
  newPath,
  quiet,
  report,
  rewrite,
  store,
  testStores,
} from '../support.js';

const module = wasmModule();
const digest = sha256(module);
const rules = ruleSystem(alice, { tags: ruleSystemTags(digest) });
const manifestIn = (backup: string) => join(backup, 'rulekeep-backup.json');

async function backedUp(options: Partial<StoreOptions> = {}) {
  const source = await testStores(options);
  await source.blobs.put(module, { uploaders: [alice.pubkey, bob.pubkey], uploaded: 1234 });
  await store(source.log, sign(alice, { content: 'hello' }), rules);
  await source.log.setNotes(new Map([['banned/someone', 'spam\n"é"']]));
  const backup = newPath('backup');
  await makeBackup(source, backup, quiet);
  return { source, backup, again: () => report(['backup', backup, '--data', source.data]) };
}

async function restored(backup: string) {
  const data = newPath();
  expect(await report(['restore', backup, '--data', data])).toMatchObject({ code: 0 });
  return testStores({ data });
}

/** Changes the manifest as someone would who knows the format. */
function reseal(backup: string, change: (manifest: Record<string, Record<string, unknown>>) => void) {
  const { checksum: _, ...manifest } = JSON.parse(readFileSync(manifestIn(backup), 'utf8'));
  change(manifest);
  writeFileSync(
    manifestIn(backup),
    JSON.stringify({ ...manifest, checksum: sha256(JSON.stringify(manifest)) }),
  );
}

describe('backup and restore', () => {
  it('carry a whole deployment, with what a stricter server would refuse', async () => {
    const { source, backup, again } = await backedUp({ role: 'archive', sessionKinds: [4100] });
    const gone = sign(bob, { content: 'gone' });
    await store(
      source.log,
      mine(alice, { kind: 3417, tags: ruleSystemTags() }, 0),
      sign(alice, { kind: 3423, created_at: 1 }),
      sign(alice, { kind: 4100, content: 'x'.repeat(20_000) }),
      sign(bob, { kind: 4, content: '\u0000\u2028' }),
      gone,
      sign(bob, { kind: 5, tags: [['e', gone.id]] }),
    );
    await source.blobs.put(new Uint8Array(0));
    expect(await again()).toMatchObject({ code: 0, events: 7, blobs: 2, newBlobs: 1 });
    const target = await restored(backup);
    expect(await contentsOf(target)).toEqual(await contentsOf(source));
    expect(await store(target.log, gone)).toEqual(['deleted']);
  });

  it('copy only blobs that the backup lacks whole, and leave no old lists', async () => {
    const { backup, again } = await backedUp();
    const { ino } = statSync(blobPath(backup, digest));
    expect(await again()).toMatchObject({ code: 0, newBlobs: 0 });
    expect(statSync(blobPath(backup, digest)).ino).toBe(ino);
    flipLastByte(backup, digest);
    expect(await again()).toMatchObject({ code: 0, newBlobs: 1 });
    expect(await report(['backup', backup, '--verify'])).toMatchObject({ code: 0, events: 2, blobs: 1 });
    expect(readdirSync(backup).filter((name) => name.endsWith('.jsonl'))).toHaveLength(3);
  });

  it('hold one instant of a store that is written to during the copy', async () => {
    const source = await testStores();
    const { log, blobs } = source;
    const profile = (created_at: number, kind: number) => sign(alice, { kind, created_at });
    const [early, late] = [sign(alice, { content: 'early' }), sign(alice, { content: 'late' })];
    const wrap = sign(alice, { kind: 1059, created_at: 1, tags: [['p', bob.pubkey]] });
    const fillsThePage = sign(alice, { content: 'x'.repeat(1 << 20) });
    await store(
      log,
      profile(1, 0),
      early,
      wrap,
      sign(bob, { created_at: 1 }),
      fillsThePage,
      profile(1, 3),
      late,
    );
    await source.account.save();
    let pages = 0;
    const since = log.since.bind(log);
    log.since = async (...args) => {
      if (++pages === 2) {
        await blobs.put(module);
        const deletion = sign(alice, { kind: 5, tags: [early, late].map(({ id }) => ['e', id]) });
        await store(log, profile(2, 0), profile(2, 3), deletion, rules, sign(bob, { kind: 62 }));
        await runHousekeeping(log);
      }
      return since(...args);
    };
    const backup = newPath();
    await makeBackup(source, backup, quiet);
    expect((await eventsIn(log)).map(({ kind }) => kind)).toEqual([1, 0, 3, 5, 3417, 62]);
    expect(await contentsOf(await restored(backup))).toEqual(await contentsOf(source));
  });

  it('work beside running servers', async () => {
    const [source, target, backup] = [await testServer(), await testServer(), newPath()];
    await upload(source.httpUrl, module);
    await (await source.connect()).publishAll([rules]);
    expect((await rulekeep(['backup', backup, '--data', source.data])).code).toBe(0);
    const client = await target.connect();
    await client.subscribe('live', { kinds: [3417] });
    const restoring = rulekeep(['restore', backup, '--data', target.data]);
    expect(await client.nextEvent('live')).toEqual(rules);
    expect((await fetch(`${target.httpUrl}/${digest}`)).status).toBe(200);
    expect((await restoring).code).toBe(0);
  });

  it('save what is sound of a damaged store, and never call that whole', async () => {
    const { source, backup, again } = await backedUp();
    const { record } = await source.blobs.put(Buffer.from('only in the store'));
    for (const harmed of [digest, record.sha256]) flipLastByte(join(source.data, 'blobs'), harmed);
    expect(await again()).toMatchObject({ code: 1, blobs: 1, damaged: { blobs: 1 } });
    flipBit((source.log as LmdbLog).tables.events, 1, 250);
    for (const file of [manifestIn(backup), listIn(backup, 'events')]) rmSync(file);
    const gaps = { code: 1, events: 1, blobs: 1, damaged: { events: 1, blobs: 1 } };
    expect(await again()).toMatchObject({ ...gaps, stderr: expect.stringContaining(record.sha256) });
    const data = newPath();
    expect(await report(['restore', backup, '--data', data])).toMatchObject(gaps);
    expect(await contentsOf(await testStores({ data }))).toMatchObject({
      events: [rules],
      blobs: [{ hashed: digest }],
    });
  });
});

describe('backup', () => {
  it('leaves the earlier backup restorable when it is killed, and tidies up next time', async () => {
    const { source, backup, again } = await backedUp();
    const before = await contentsOf(source);
    await store(source.log, sign(bob));
    for (let n = 0; n < 6; n++) await source.blobs.put(randomBytes(4 << 20));
    const running = startCommand(['backup', backup, '--data', source.data]);
    const lists = () => readdirSync(backup).filter((name) => name.endsWith('.jsonl')).length;
    while (lists() < 5 && running.child.exitCode === null) await new Promise(setImmediate);
    expect((await running.stop('SIGKILL')).code).toBeNull();
    expect(await contentsOf(await restored(backup))).toEqual(before);
    expect(await again()).toMatchObject({ code: 0, blobs: 7 });
    expect(readdirSync(join(backup, 'incoming'))).toEqual([]);
  });

  it.each(['damaged', 'lost'])('carries an event over that the store has %s, and goes on', async (harm) => {
    const { source, backup, again } = await backedUp();
    const before = await contentsOf(source);
    await source.account.save();
    const records = (source.log as LmdbLog).tables.events;
    if (harm === 'lost') records.removeSync(2);
    else flipBit(records, 1, 250);
    const added = sign(bob);
    await store(source.log, added);
    for (let run = 0; run < 2; run++) {
      expect(await again()).toMatchObject({
        code: 1,
        events: 3,
        kept: { events: 1 },
        damaged: { events: 0 },
      });
    }
    expect(await eventsIn((await restored(backup)).log)).toEqual(
      expect.arrayContaining([...before.events, added]),
    );
  });

  it("does not replace another store's backup, or write among other files", async () => {
    const { backup } = await backedUp();
    const other = await testStores();
    await other.blobs.put(module);
    await store(other.log, sign(bob));
    await expect(makeBackup(other, backup, quiet)).rejects.toThrow(/is another store's/);
    await expect(makeBackup(other, other.data, quiet)).rejects.toThrow(/holds other files/);
    await expect(makeBackup(other, manifestIn(backup), quiet)).rejects.toThrow(/not a directory/);
  });

  it('takes no remote target for a local folder', async () => {
    const [{ data }, cwd] = [await testStores(), scratchDirectory()];
    for (const target of ['s3://club/backups', 'me@nas:/backups', 'nas:backups']) {
      expect(await rulekeep(['backup', target, '--data', data], { cwd })).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('looks remote'),
      });
    }
    expect(readdirSync(cwd)).toEqual([]);
    expect((await rulekeep(['backup', './at 12:00', '--data', data], { cwd })).code).toBe(0);
  });
});

describe('restore', () => {
  it.each<[string, (backup: string) => void, RegExp]>([
    ['a changed blob', (backup) => flipLastByte(backup, digest), /blob \w+ is missing or does not match/],
    ['a lost blob', (backup) => rmSync(blobPath(backup, digest)), /blob \w+ is missing/],
    [
      'a lost event',
      (b) => rewrite(listIn(b, 'events'), (text) => text.replace(/.*\n/, '')),
      /events-.* not match/,
    ],
    [
      'a changed note',
      (b) => rewrite(listIn(b, 'notes'), (text) => text.replace('spam', 'ham')),
      /notes-.* not match/,
    ],
    ['a lost list', (backup) => rmSync(listIn(backup, 'blobs')), /blobs-.* is missing/],
    [
      'a changed role',
      (b) => rewrite(manifestIn(b), (text) => text.replace('timing', 'archive')),
      /checksum/,
    ],
    [
      'a cut manifest',
      (backup) => rewrite(manifestIn(backup), (text) => text.slice(0, 50)),
      /not a JSON object/,
    ],
    [
      'a list outside it',
      (b) => reseal(b, ({ notes }) => Object.assign(notes, { file: '../x' })),
      /its format/,
    ],
  ])('refuses a backup with %s, and makes no store', async (_, damage, message) => {
    const { backup } = await backedUp();
    damage(backup);
    const data = newPath();
    const { code, stderr } = await rulekeep(['restore', backup, '--data', data]);
    expect([code, stderr, existsSync(data)]).toEqual([1, expect.stringMatching(message), false]);
  });

  it('refuses a forged event under mended digests, and leaves no store that opens', async () => {
    const { backup } = await backedUp();
    const events = listIn(backup, 'events');
    rewrite(events, (text) => text.replace(rules.sig, sign(alice).sig));
    reseal(backup, (manifest) => Object.assign(manifest.events, { sha256: sha256(readFileSync(events)) }));
    const data = newPath();
    const refusal = { code: 1, stderr: expect.stringContaining(`event ${rules.id} is damaged`) };
    expect(await rulekeep(['backup', backup, '--verify'])).toMatchObject(refusal);
    expect(await rulekeep(['restore', backup, '--data', data])).toMatchObject(refusal);
    await expect(testStores({ data })).rejects.toThrow(/did not finish/);
  });

  it('refuses a newer format, as backup does, and a directory that is no backup', async () => {
    const { source, backup } = await backedUp();
    rewrite(manifestIn(backup), (text) => text.replace('"format": 1', '"format": 2'));
    const refusal = { code: 3, stderr: expect.stringMatching(/format 2.*upgrade rulekeep/) };
    expect(await rulekeep(['restore', backup, '--data', newPath()])).toMatchObject(refusal);
    expect(await rulekeep(['backup', backup, '--data', source.data])).toMatchObject(refusal);
    mkdirSync(join(backup, 'empty'));
    expect((await rulekeep(['restore', join(backup, 'empty'), '--data', newPath()])).code).toBe(2);
  });

  it.each(['an event', 'a blob'])(
    'refuses a target that holds %s, and changes nothing in it',
    async (held) => {
      const { backup } = await backedUp({ sessionKinds: [4100] });
      const target = await testStores();
      await (held === 'a blob' ? target.blobs.put(Buffer.from('x')) : store(target.log, sign(bob)));
      const before = await contentsOf(target);
      await target.close();
      const { code, stderr } = await rulekeep(['restore', backup, '--data', target.data]);
      expect([code, stderr]).toEqual([2, expect.stringMatching(/needs an empty store/)]);
      expect(await contentsOf(await testStores({ data: target.data }))).toEqual(before);
    },
  );

  it('leaves a store that nothing opens when it is killed, and finishes when run again', async () => {
    const { source, backup, again } = await backedUp();
    for (let n = 0; n < 24; n++) await source.blobs.put(randomBytes(1 << 20));
    await again();
    const target = await testStores();
    const running = startCommand(['restore', backup, '--data', target.data]);
    await expect
      .poll(async () => (await target.blobs.totals()).blobs, { ...PATIENT, interval: 1 })
      .toBeGreaterThan(0);
    expect((await running.stop('SIGKILL')).code).toBeNull();
    for (const command of [['serve', '--port', '0'], ['check'], ['backup', newPath()]]) {
      const refusal = { code: 3, stderr: expect.stringMatching(/restore into this store did not finish/) };
      expect(await rulekeep([...command, '--data', target.data])).toMatchObject(refusal);
    }
    const other = await backedUp();
    expect((await rulekeep(['restore', other.backup, '--data', target.data])).stderr).toMatch(
      /another backup/,
    );
    expect(await rulekeep(['restore', backup, '--data', target.data])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('holds no server key'),
    });
    expect(await contentsOf(target)).toEqual(await contentsOf(source));
  });
});
