import { cpSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { LmdbLog } from '../../../../relay/store/lmdb/log.js';
import { restoreBackup } from '../../../../storage/backup/restore.js';
import { blobPath, flipLastByte } from '../../../blossom/support.js';
import { flipBit } from '../../../relay/store/lmdb/support.js';
import { rulekeep } from '../../../support/command.js';
import { sha256, sign } from '../../../support/events.js';
import { PLAYERS } from '../../../support/game.js';
import { testServer } from '../../../support/server.js';
import { listIn, newPath, quiet, rewrite, store } from '../../support.js';
import {
  backUp,
  check,
  digest,
  filled,
  game,
  note,
  otherGame,
  picture,
  rules,
  seqOf,
  stateOf,
  using,
} from './support.js';

const keepYesterday = (data: string) => cpSync(data, `${data}.old`, { recursive: true });
const putBack = (name: string) => (data: string) =>
  cpSync(join(`${data}.old`, name), join(data, name), { recursive: true });
const remove = (name: string) => (data: string) => rmSync(join(data, name), { recursive: true });
const inTables = (change: (tables: LmdbLog['tables']) => unknown) => (data: string) =>
  using({ data }, async ({ log }) => change((log as LmdbLog).tables));
const lastMove = otherGame.plies.at(-1);
const loseMove = inTables(({ events, ids }) => [
  events.removeSync(seqOf(lastMove)),
  ids.set(lastMove.id, undefined),
]);

describe('an injured store', () => {
  it.each<[string, (data: string) => unknown, string]>([
    ['an events file cut to nothing', (data) => truncateSync(join(data, 'events/data.mdb')), rules.id],
    ['no events folder', remove('events'), game.session.id],
    ["yesterday's events", putBack('events/data.mdb'), otherGame.session.id],
    ['a move that is gone without a trace', loseMove, lastMove.id],
    ['a flipped bit in a move', inTables(({ events }) => flipBit(events, seqOf(lastMove), 250)), lastMove.id],
    ['a flipped bit in a note', inTables(({ events }) => flipBit(events, seqOf(note), 250)), note.id],
    ['a note that is gone', inTables(({ events }) => events.removeSync(seqOf(note))), 'up to 1 event'],
    ['no blobs folder', remove('blobs'), sha256(picture)],
    ["yesterday's blobs", (data) => [remove('blobs')(data), putBack('blobs')(data)], sha256(picture)],
    ['a blob file that is gone', (data) => rmSync(blobPath(join(data, 'blobs'), digest)), digest],
    ['a flipped bit in a blob', (data) => flipLastByte(join(data, 'blobs'), digest), digest],
  ])('with %s names the loss until a backup mends it', async (_, injure, named) => {
    const { location, data, backup, before } = await filled(
      { role: 'archive', sessionKinds: [4100] },
      keepYesterday,
    );
    await injure(data);
    expect(await check(location)).toMatchObject({ isWhole: false });
    const still = { isWhole: false, told: expect.stringContaining(named) };
    expect(await check(location, {})).toMatchObject(still);
    expect(await check(location)).toMatchObject(still);
    // The nightly run comes first, and must leave the backup as good as it was.
    expect(await backUp(location, backup)).toMatchObject({
      damaged: { events: 0, blobs: 0 },
      openLosses: expect.toSatisfy((n) => n > 0),
    });
    expect(await check(location, { backup })).toMatchObject({ isWhole: true, setAside: 0 });
    expect(await check(location)).toMatchObject({
      isWhole: true,
      told: '',
      losses: { open: 0, accepted: 0 },
    });
    expect(await stateOf(location)).toEqual(before);
  });

  it('takes a blob whose record has a flipped bit for lost', async () => {
    const { location, data, backup, before } = await filled();
    rewrite(join(data, 'blobs/index.mdb'), (text) => text.replaceAll('"uploaded":1234', '"uploaded":1235'));
    expect(await check(location)).toMatchObject({ isWhole: false, told: expect.stringContaining(digest) });
    expect(await check(location, { backup })).toMatchObject({ isWhole: true });
    expect(await stateOf(location)).toEqual(before);
  });

  it('says so in the exit code and the words of each command', async () => {
    const { data, backup } = await filled();
    await loseMove(data);
    const run = (...args: string[]) => rulekeep([...args, '--data', data]);
    const failed = { code: 1, stderr: expect.stringContaining(`event ${lastMove.id} of kind 3423 is lost`) };
    const [exported, checked, saved] = await Promise.all([
      run('export'),
      run('check'),
      run('backup', backup),
    ]);
    expect(exported).toMatchObject({ ...failed, stdout: expect.stringContaining(otherGame.session.id) });
    expect(checked).toMatchObject({ ...failed, stdout: expect.stringMatching(/NOT WHOLE.*--source/) });
    expect(saved).toMatchObject({ ...failed, stdout: expect.stringMatching(/kept 1 event and 0 blobs/) });
    expect(await run('check', '--repair', '--source', backup)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/is whole/),
    });
  });

  it('hands a loss on through a backup that lacks it too', async () => {
    const { location, data, backup } = await filled();
    await loseMove(data);
    const [second, restored] = [newPath(), { data: newPath() }];
    await backUp(location, second);
    expect(await restoreBackup(second, restored, quiet)).toMatchObject({ damaged: { events: 1 } });
    expect(await check(restored)).toMatchObject({
      isWhole: false,
      told: expect.stringContaining(lastMove.id),
    });
    expect(await check(restored, { backup })).toMatchObject({ isWhole: true });
  });

  it('sets aside a move that it never held, and takes back the one that it did', async () => {
    const { location, data, backup, before } = await filled();
    const backdated = sign(PLAYERS.first, { ...lastMove, content: 'another move' });
    rewrite(listIn(backup, 'events'), (text) => `${text}${JSON.stringify(backdated)}\n`);
    await loseMove(data);
    expect(await check(location, { backup })).toMatchObject({ setAside: 1, losses: { open: 0 } });
    expect(JSON.parse(readFileSync(join(data, 'set-aside.jsonl'), 'utf8'))).toEqual(backdated);
    expect(await stateOf(location)).toEqual(before);
  });

  it("takes no moderation list from an archive's backup of the same games", async () => {
    const [{ location, before }, archive] = [await filled(), await filled({ role: 'archive' })];
    const allowed = new Map([[`moderation/list/allowed-key/${sha256('stranger')}`, '']]);
    await using(archive.location, ({ log }) => log.setNotes(allowed));
    await backUp(archive.location, archive.backup);
    await loseMove(location.data);
    expect(await check(location, { backup: archive.backup })).toMatchObject({ isWhole: true });
    expect(await stateOf(location)).toEqual(before);
  });

  it('gives nothing up while a source cannot be asked', async () => {
    const { location, data } = await filled();
    await loseMove(data);
    const mirror = await testServer();
    await mirror.close();
    expect(await check(location, { relay: mirror.relayUrl, acceptLoss: true })).toMatchObject({
      isWhole: false,
      losses: { open: 1, accepted: 0 },
    });
  });

  it('has no loss after a restore to an earlier state, beside the old account', async () => {
    const { location, data, backup, before } = await filled();
    await using(location, ({ log }) => store(log, sign(PLAYERS.first, { kind: 3423 })));
    for (const name of ['events', 'blobs']) remove(name)(data);
    await restoreBackup(backup, location, quiet);
    expect(await check(location)).toMatchObject({
      isWhole: true,
      told: '',
      account: { state: 'kept', added: 0 },
    });
    expect(await stateOf(location)).toEqual(before);
  });
});

describe('an injured account', () => {
  it.each<[string, (data: string) => unknown]>([
    ['from yesterday', putBack('account')],
    ["with yesterday's entries", putBack('account/entries')],
    ['with no mark', remove('account/mark')],
    ['cut inside an entry', (data) => truncateSync(join(data, 'account/entries'), 100)],
    [
      'with its end zeroed',
      (data) =>
        writeFileSync(
          join(data, 'account/entries'),
          readFileSync(join(data, 'account/entries')).fill(0, 200),
        ),
    ],
  ])('%s raises no alarm, and then sees a loss again', async (_, injure) => {
    const { location, data } = await filled({}, keepYesterday);
    injure(data);
    expect(await check(location)).toMatchObject({ isWhole: true, told: '' });
    await loseMove(data);
    remove('blobs')(data);
    const { told } = await check(location);
    for (const id of [lastMove.id, sha256(picture)]) expect(told).toContain(id);
  });

  it('that is gone makes no store whole, until a repair begins a new one', async () => {
    const { location, data } = await filled();
    remove('account')(data);
    expect(await rulekeep(['check', '--data', data])).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/account is gone/),
    });
    expect(await check(location, {})).toMatchObject({ isWhole: true, account: { state: 'missing' } });
    await loseMove(data);
    expect(await check(location)).toMatchObject({
      told: expect.stringContaining(lastMove.id),
      account: { state: 'kept' },
    });
  });
});

describe('an injured backup', () => {
  it('gives a blob back without its list, also after it was made anew', async () => {
    const { location, data, backup } = await filled();
    rmSync(listIn(backup, 'blobs'));
    remove('blobs')(data);
    await backUp(location, backup);
    expect(await check(location, { backup })).toMatchObject({ isWhole: true, blobs: 2 });
  });

  const manifestIn = (backup: string) => join(backup, 'rulekeep-backup.json');
  it.each<[string, (backup: string) => unknown]>([
    [
      'a changed event',
      (backup) => rewrite(listIn(backup, 'events'), (text) => text.replace('a note', 'a nose')),
    ],
    ['no list of blobs', (backup) => rmSync(listIn(backup, 'blobs'))],
    ['a changed blob', (backup) => flipLastByte(backup, digest)],
    ['no manifest', (backup) => rmSync(manifestIn(backup))],
    ['a cut manifest', (backup) => truncateSync(manifestIn(backup), 50)],
  ])('with %s is named and mended, and keeps the move that only it holds', async (_, injure) => {
    const { location, data, backup, before } = await filled();
    injure(backup);
    await loseMove(data);
    expect(await backUp(location, backup)).toMatchObject({
      told: expect.stringMatching(/backup in .* is damaged/),
      kept: { events: 1 },
    });
    const restored = { data: newPath() };
    await restoreBackup(backup, restored, quiet);
    expect(await stateOf(restored)).toEqual(before);
  });
});
