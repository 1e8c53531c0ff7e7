// Migrates the stores that earlier releases wrote, also when they are damaged, in use, cut short or short of room.
import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statfsSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DamagedEvent } from '../../relay/store/damaged-event.js';
import { type EventLog, NO_QUOTA } from '../../relay/store/event-log.js';
import { lmdbAudit } from '../../relay/store/lmdb/audit/audit.js';
import { openOld } from '../../relay/store/lmdb/earlier/migration.js';
import type { OldStore } from '../../relay/store/lmdb/earlier/old-store.js';
import { fileNumber, openEnvironment } from '../../relay/store/lmdb/environment.js';
import { LmdbLog } from '../../relay/store/lmdb/log.js';
import { decodeRecord, HEADER_BYTES } from '../../relay/store/lmdb/record.js';
import { FIRST_KEY, openTable } from '../../relay/store/lmdb/table.js';
import { noteKey } from '../../relay/store/lmdb/tables.js';
import { readNote } from '../../relay/store/notes.js';
import { storedEvents } from '../../relay/store/queries.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { collect } from '../blossom/support.js';
import { flipBit, move, openLog } from '../relay/store/lmdb/support.js';
import { PROJECT_ROOT, rulekeep, startProgram } from '../support/command.js';
import { describeWith } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';
import { unpackDirectory } from './stores/packed-directory.js';

const FORMATS = [1, 2];

async function withOld<T>(format: number, directory: string, work: (old: OldStore) => T) {
  const root = openEnvironment(directory);
  try {
    return work(openOld(root, format));
  } finally {
    await root.close();
  }
}

/** What `contentsOf` must give after the migration, read from the old tables without the product's reader. */
function heldBy({ format, tables }: OldStore) {
  const textOf = (value: Buffer) => value.toString('utf8', format === 1 ? 0 : HEADER_BYTES);
  const events = [...tables.events.getRange()].map(({ key, value }) => ({ seq: key, json: textOf(value) }));
  const newestFirst = events
    .map((stored) => JSON.parse(stored.json))
    .sort((a, b) => b.created_at - a.created_at || a.id.localeCompare(b.id))
    .map(({ id }) => id);
  const notes = [...tables.notes.getRange({ start: FIRST_KEY })].map(({ key, value }) => {
    const name = Buffer.from(key, 'hex').toString();
    return [name, format === 1 ? textOf(value) : decodeRecord(value).value];
  });
  const { role, sessionKinds } = JSON.parse(String(tables.meta.get('settings')));
  const { head, ...usage } = JSON.parse(textOf(tables.meta.get('counters')));
  return { events, newestFirst, notes, settings: [role, sessionKinds, head, usage] };
}

async function oldStore(format: number, data = scratchDirectory(), change?: (old: OldStore) => unknown) {
  const fixture = fileURLToPath(new URL(`stores/format-${format}/embedded`, import.meta.url));
  const directory = join(unpackDirectory(fixture, data), 'events');
  const before = await withOld(format, directory, heldBy);
  if (change) await withOld(format, directory, change);
  return { format, data, directory, before };
}

const contentsOf = async (log: EventLog) => ({
  events: await log.since(0, 1000),
  newestFirst: (await collect(storedEvents(log, {}))).map(({ id }) => id),
  // A mended move is enrolled.
  notes: (await collect(log.notes(''))).filter(([key]) => !key.startsWith('roll/')),
  settings: [log.role, [...log.sessionKinds], await log.head(), await log.usage()],
});

/** Every release reads this to decide whether it may open the store. */
const formatOf = ({ tables }: OldStore | LmdbLog) => JSON.parse(String(tables.meta.get('settings'))).format;

async function expectUnchanged({ format, directory, before }: Awaited<ReturnType<typeof oldStore>>) {
  expect(await withOld(format, directory, (old) => [formatOf(old), heldBy(old)])).toEqual([format, before]);
  expect(readdirSync(directory).sort()).toEqual(['data.mdb', 'lock.mdb']);
}

const inProcess = (script: string) =>
  startProgram(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
    cwd: PROJECT_ROOT,
  });

const canMount = spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'none', '/tmp']).status === 0;

describe.each(FORMATS)('format %i', (format) => {
  it('keeps every number, note and setting, for each of several that open it at once', async () => {
    const { directory, before } = await oldStore(format);
    for (const log of await Promise.all([openLog(directory), openLog(directory)])) {
      expect([formatOf(log), await contentsOf(log)]).toEqual([3, before]);
      expect(await collect(lmdbAudit(log).compare())).toEqual([]);
    }
    expect(readdirSync(directory).sort()).toEqual(['data.mdb', 'lock.mdb']);
  });

  it('can be opened again by the same process just as the new file takes its place', async () => {
    const { directory, before } = await oldStore(format);
    const file = fileNumber(directory);
    const first = openLog(directory);
    while (fileNumber(directory) === file) await Promise.race([first, nextTurn()]);
    for (const log of await Promise.all([first, openLog(directory)]))
      expect(await contentsOf(log)).toEqual(before);
  });

  it("keeps the file's owner and mode", async () => {
    const { directory } = await oldStore(format);
    const file = join(directory, 'data.mdb');
    chmodSync(file, 0o600);
    if (process.getuid() === 0) chownSync(file, 1234, 1234);
    const { uid, gid, mode } = statSync(file);
    expect(formatOf(await openLog(directory))).toBe(3);
    expect(statSync(file)).toMatchObject({ uid, gid, mode });
  });

  it('closes the old file first where a mapped one cannot be replaced', async () => {
    const { directory, before } = await oldStore(format);
    const { platform } = process;
    onTestFinished(() => void Object.defineProperty(process, 'platform', { value: platform }));
    const logger = () => Object.defineProperty(process, 'platform', { value: 'win32' });
    expect(await contentsOf(await openLog(directory, { logger }))).toEqual(before);
  });

  it('begins again after it was killed, and shuts an older release out meanwhile', async () => {
    const { directory, before } = await oldStore(format);
    await inProcess(`
    import { LmdbLog } from './relay/store/lmdb/log.js';
    await LmdbLog.open(${JSON.stringify(directory)}, { logger: () => process.kill(process.pid, 'SIGKILL') });`)
      .finished;
    mkdirSync(join(directory, 'migration'));
    writeFileSync(join(directory, 'migration', 'data.mdb'), 'half of a draft');
    await withOld(format, directory, (old) => {
      expect([formatOf(old), heldBy(old)]).toEqual([3, before]);
      // The release of format 2 believes the record.
      expect(String(old.tables.meta.get('settings record'))).not.toContain('"format":2');
    });
    expect(await contentsOf(await openLog(directory))).toEqual(before);
  });

  it('does not begin while another process has the store open, and is made by a command that only reads', async () => {
    const store = await oldStore(format);
    const server = inProcess(`
    import { open } from 'lmdb';
    const meta = open(${JSON.stringify(store.directory)}, { noSubdir: false, overlappingSync: false }).openDB('meta', { encoding: 'string' });
    setInterval(() => console.log(meta.get('settings')), 100);`);
    await server.waitFor(/format/);
    const [refusal, exported] = await Promise.all([
      LmdbLog.open(store.directory).catch(String),
      rulekeep(['export', '--data', store.data]),
    ]);
    expect(refusal).toContain(`${server.child.pid}`);
    expect(refusal).toContain('perhaps an older rulekeep');
    expect(exported).toMatchObject({
      code: 3,
      stdout: '',
      stderr: expect.stringContaining('stop that first'),
    });
    await expectUnchanged(store);
    await server.stop('SIGKILL');
    expect(await rulekeep(['export', '--data', store.data])).toMatchObject({
      code: 0,
      stdout: store.before.events.map(({ json }) => `${json}\n`).join(''),
      stderr: expect.stringContaining('migrated the event store'),
    });
    expect(await contentsOf(await openLog(store.directory))).toEqual(store.before);
  });

  it.each(['damaged', 'lost'])(
    'carries over that a ply was %s, until a sound copy mends it',
    async (harm) => {
      let ply = { seq: 0, json: '' };
      const { directory, before } = await oldStore(format, undefined, (old) => {
        ply = heldBy(old).events.find(({ json }) => JSON.parse(json).kind === Kind.ply) ?? ply;
        if (harm === 'lost') old.tables.events.removeSync(ply.seq);
        else
          old.tables.events.putSync(
            ply.seq,
            Buffer.from(
              old.tables.events.get(ply.seq).toString('latin1').replace('"content":"', '"content":"x'),
              'latin1',
            ),
          );
      });
      const levels: string[] = [];
      const log = await openLog(directory, { logger: (level) => levels.push(level) });
      expect(levels).toContain('warn');
      const event = JSON.parse(ply.json);
      for (const filter of [{ kinds: [Kind.ply] }, { authors: [event.pubkey] }, { ids: [event.id] }]) {
        await expect(collect(storedEvents(log, filter))).rejects.toThrow(DamagedEvent);
      }
      expect(await log.append([{ event, json: ply.json }], NO_QUOTA)).toEqual(['stored']);
      expect([await contentsOf(log), await collect(lmdbAudit(log).compare())]).toEqual([before, []]);
    },
  );

  describeWith('unshare with user namespaces', canMount, 'a migration on a full disk', () => {
    it.each([
      ['before', /it needs about .* of free space/],
      ['during', /the disk is full/],
    ])('leaves the store as it was, if the disk fills %s it', async (moment, message) => {
      const point = scratchDirectory();
      const script = 'mount -t tmpfs -o size=8m none "$0" && echo mounted && exec sleep 120';
      const holder = startProgram('unshare', ['-rm', 'sh', '-c', script, point]);
      await holder.waitFor(/mounted\n/);
      const disk = `/proc/${holder.child.pid}/root${point}`;
      const store = await oldStore(format, join(disk, 'data'));
      const fill = () => {
        const { bavail, bsize } = statfsSync(disk);
        writeFileSync(join(disk, 'filler'), Buffer.alloc((bavail - 20) * bsize));
      };
      if (moment === 'before') fill();
      await expect(LmdbLog.open(store.directory, { logger: fill })).rejects.toThrow(message);
      await expectUnchanged(store);
      rmSync(join(disk, 'filler'));
      const log = await LmdbLog.open(store.directory);
      expect(await contentsOf(log).finally(() => log.close())).toEqual(store.before);
    });
  });
});

it('goes on where the release of format 2 was killed while it migrated', async () => {
  const { directory, before } = await oldStore(1, undefined, ({ tables }) =>
    tables.meta.putSync(
      'settings',
      Buffer.from(
        JSON.stringify({ ...JSON.parse(String(tables.meta.get('settings'))), format: 2, isMigrating: true }),
      ),
    ),
  );
  expect(await contentsOf(await openLog(directory))).toEqual(before);
});

it('mends the damaged keys of format 2', async () => {
  const { directory, before } = await oldStore(2, undefined, ({ root, tables, counters }) => {
    const { events, notes } = tables;
    const last = counters().head;
    events.putSync(last + 64, events.get(last));
    events.removeSync(last);
    move(notes, noteKey('accounted'), noteKey('accountee'));
    move(openTable(root, 'newest', true), '01', '03');
  });
  const log = await openLog(directory);
  expect([await contentsOf(log), await collect(lmdbAudit(log).compare())]).toEqual([before, []]);
});

it('carries over that a note of format 2 was damaged', async () => {
  const { directory } = await oldStore(2, undefined, ({ tables }) =>
    flipBit(tables.notes, noteKey('history'), 30),
  );
  const log = await openLog(directory);
  await expect(readNote(log, 'history')).rejects.toThrow('check --repair');
  expect(await collect(lmdbAudit(log).rebuild())).toContainEqual(
    expect.objectContaining({ detail: expect.stringContaining('cannot be rebuilt') }),
  );
});
