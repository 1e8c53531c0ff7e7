// Which gaps a receipt lists after each thing that can befall a store. The clock is set by hand, so each is exact.

import { cpSync, readdirSync, rmSync } from 'node:fs';
import { chmod, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { Note, readNote, writeNote } from '../../../relay/store/notes.js';
import { EXACT_GAPS, noteBreaksIn, readTimerRecord } from '../../../relay/timer/record.js';
import { isDue } from '../../../relay/timer/sign-of-life.js';
import type { BackendOptions } from '../../../server/parts.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import { acceptLosses } from '../../../storage/recovery/accept-losses.js';
import { entryFor } from '../../../storage/recovery/account/entry.js';
import { salvageStore } from '../../../storage/recovery/salvage/salvage.js';
import { using } from '../../storage/recovery/account/support.js';
import { jsonLines, newPath, quiet, store, testStores } from '../../storage/support.js';
import { eventually } from '../../support/cluster.js';
import { rulekeep } from '../../support/command.js';
import { account, sign } from '../../support/events.js';
import { GAME_START as START } from '../../support/game.js';
import { testClock, testServer } from '../../support/server.js';
import { ask, gameAt, gapsIn, play, tagOf, timer } from '../receipts/support.js';

/** Its two moves are stamped 1 and 2. All times here count from its start. */
const game = gameAt(START, { moves: ['a', 'b'], verdict: null });
const ended = gameAt(START, { moves: ['c', 'd'], verdict: null, timeControl: [[7, null, null]] });
const plyAt = (at: number) => game.ply({ seat: 'first', step: 2, move: 'x', createdAt: START + at });

async function serverAt(at: number, options: Partial<BackendOptions> = {}) {
  const time = testClock(START + at);
  const logged: unknown[] = [];
  const server = await timer({
    clock: time.clock,
    logger: (_, message, fields) => message.includes('away') && logged.push([message, fields]),
    ...options,
  });
  const goTo = (later: number) => {
    time.seconds = START + later;
  };
  return {
    ...server,
    logged,
    goTo,
    begin: () =>
      play(
        server.peer,
        time,
        [...game.events, ...ended.events].sort((a, b) => a.created_at - b.created_at),
      ),
    stopAt: (later: number) => {
      goTo(later);
      return server.close();
    },
    noteAt: async (later: number) => {
      goTo(later);
      await eventually(async () =>
        expect((await readTimerRecord(server.backend.stores.log)).atMs).toBe(time.clock()),
      );
    },
    /** The gaps in the receipt for a move that is made then. */
    gapsAt: async (later: number) => {
      await play(server.peer, time, [plyAt(later)]);
      time.seconds += 3;
      return eventually(async () => {
        const [receipt] = await ask(server.peer, game);
        expect([tagOf(receipt, 'role'), receipt.created_at]).toEqual(['timer', START + later]);
        return gapsIn(receipt, START);
      });
    },
    gapsOfEnded: async () => gapsIn((await ask(server.peer, ended))[0], START),
  };
}

async function stoppedAt10() {
  const server = await serverAt(0);
  await server.begin();
  await server.stopAt(10);
  return server.data;
}

function copyOf(data: string) {
  const copy = newPath();
  cpSync(data, copy, { recursive: true, preserveTimestamps: true });
  return copy;
}

describe('a clean stop', () => {
  it.each([
    [11, []],
    [12, [['pause', 10, 12]]],
    [909, [['pause', 10, 909]]],
    [910, [['break', 9, 916]]],
  ])('until %i leaves %j', async (at, gaps) => {
    const server = await serverAt(at, { data: await stoppedAt10() });
    expect([await server.gapsAt(1000), await server.gapsOfEnded()]).toEqual([gaps, []]);
    expect(server.logged).toHaveLength(gaps.length);
  });

  it('is still a pause if the directory is renamed and its modes are set', async () => {
    const [old, data] = [await stoppedAt10(), newPath()];
    await rename(old, data);
    for (const name of readdirSync(data)) await chmod(join(data, name), 0o700);
    const server = await serverAt(20, { data });
    expect(await server.gapsAt(30)).toEqual([['pause', 10, 20]]);
    expect(server.logged).toEqual([
      ['the relay was away: it was stopped', { gap: 'pause', from: START + 10, to: START + 20 }],
    ]);
    await server.close();
    expect(readdirSync(data).filter((name) => name.startsWith('place-'))).toHaveLength(1);
  });

  it('is no gap while another server has the directory, unless that serves only blobs', async () => {
    const data = await stoppedAt10();
    const [other, leaving] = [await serverAt(10, { data }), await serverAt(10, { data })];
    await leaving.close();
    expect(await other.gapsAt(100)).toEqual([]);
    await testServer({ data, only: 'blossom', clock: testClock(START + 103).clock });
    await other.close();
    expect(await (await serverAt(200, { data })).gapsAt(300)).toEqual([['pause', 103, 200]]);
  });
});

describe('a store that is put back within seconds has a break', () => {
  it.each(['replaced', 'overwritten'])('when its directory is %s by a copy', async (way) => {
    const data = await stoppedAt10();
    const copy = copyOf(data);
    const lost = await serverAt(11, { data });
    await lost.gapsAt(12);
    await lost.close();
    if (way === 'replaced') rmSync(data, { recursive: true });
    cpSync(copy, data, { recursive: true, preserveTimestamps: true });
    const server = await serverAt(20, { data });
    expect([await server.gapsAt(30), await server.gapsOfEnded()]).toEqual([[['break', 9, 26]], []]);
  });

  it('when only its events are, and their loss is accepted', async () => {
    const data = await stoppedAt10();
    const copy = copyOf(join(data, 'events'));
    const other = gameAt(START + 12);
    await using({ data }, ({ log }) => store(log, ...other.events));
    cpSync(copy, join(data, 'events'), { recursive: true });
    await using({ data }, acceptLosses);
    const server = await serverAt(20, { data });
    expect([await server.gapsAt(30), await server.gapsOfEnded()]).toEqual([
      [
        ['break', 9, 26],
        ['pause', 10, 20],
      ],
      [],
    ]);
  });

  it('under a running server', async () => {
    const server = await serverAt(0);
    const { log } = server.backend.stores;
    await server.begin();
    await server.noteAt(10);
    const earlier = await readNote(log, Note.timer);
    await server.noteAt(15);
    await writeNote(log, Note.timer, earlier);
    await eventually(() => expect(server.logged).toHaveLength(1));
    expect(await server.gapsAt(30)).toEqual([['break', 9, 21]]);
  });
});

describe('a break', () => {
  it('reaches back to the backup after a restore, which keeps the earlier gaps', async () => {
    const [backup, data] = [newPath(), newPath()];
    const first = await serverAt(20, { data: await stoppedAt10() });
    await first.noteAt(40);
    await makeBackup(first.backend.stores, backup, quiet);
    await restoreBackup(backup, { data }, quiet);
    const server = await serverAt(50, { data });
    expect([await server.gapsAt(60), await server.gapsOfEnded()]).toEqual([
      [
        ['pause', 10, 20],
        ['break', 39, 56],
      ],
      [],
    ]);
  });

  it('reaches back to the last sign of life after a salvage', async () => {
    const data = newPath();
    await salvageStore(await stoppedAt10(), { data }, quiet);
    const server = await serverAt(20, { data });
    expect([await server.gapsAt(30), await server.gapsOfEnded()]).toEqual([[['break', 9, 26]], []]);
  });

  it('covers all the past after an adoption', async () => {
    const data = newPath();
    const run = await rulekeep(['import', '-', '--adopt', '--min-pow', '0', '--data', data], {
      input: jsonLines(game.events),
    });
    expect(run.code, run.stderr).toBe(0);
    expect(await (await serverAt(20, { data })).gapsAt(30)).toEqual([['break', 0, 26]]);
  });

  it('covers the second of a game event that is given up, and all the past for an unknown one', async () => {
    const server = await serverAt(0);
    const { stores } = server.backend;
    await server.begin();
    const lost = [gameAt(START + 4).plies[0], sign(account(), { kind: 3417, created_at: START + 7 })];
    stores.account.losses.add(lost.map((event) => entryFor(event, 0)));
    await acceptLosses(stores);
    expect(await server.gapsAt(10)).toEqual([['break', 5, 6]]);
    stores.account.recordGap(1);
    await acceptLosses(stores);
    await eventually(() => expect(server.logged).toHaveLength(1));
    expect(await server.gapsOfEnded()).toEqual([['break', 0, 3]]);
  });

  it.each([
    ['an unbroken history', { since: 0, afterSeq: 0 }, [['break', 3, 26]], []],
    ['a break', { since: START + 1, afterSeq: 1 }, [['break', 0, 26]], [['break', 0, 3]]],
    ['no history', undefined, [['break', 0, 26]], [['break', 0, 3]]],
  ])('follows an upgrade from a store with %s', async (_, history, gaps, gapsOfEnded) => {
    const data = newPath();
    await using({ data }, async ({ log }) => {
      await store(log, ...game.events, ...ended.events);
      await writeNote(log, Note.history, JSON.stringify(history));
    });
    const server = await serverAt(20, { data });
    expect([await server.gapsAt(30), await server.gapsOfEnded()]).toEqual([gaps, gapsOfEnded]);
    expect(await readNote(server.backend.stores.log, Note.history)).toBeUndefined();
  });

  it('covers all the past if the record is damaged', async () => {
    const data = await stoppedAt10();
    await using({ data }, ({ log }) => writeNote(log, Note.timer, '{"serial":'));
    expect(await (await serverAt(20, { data })).gapsAt(30)).toEqual([['break', 0, 26]]);
  });
});

describe('the clock', () => {
  it.each([
    [20, 'pause', 2, 20],
    [200, 'break', 1, 206],
  ])('that jumps from 2 to %i leaves a %s', async (at, ...gap) => {
    const server = await serverAt(2, { countsClockJumps: true });
    server.goTo(at);
    await eventually(() => expect(server.logged).toHaveLength(1));
    const [kind, from, to] = gap;
    expect((await readTimerRecord(server.backend.stores.log)).gaps).toEqual([
      { kind, from: START + from, to: START + to },
    ]);
  });

  it('that is set right after a jump of a year spoils no later game', async () => {
    const server = await serverAt(2, { countsClockJumps: true });
    server.goTo(31_536_000);
    await eventually(() => expect(server.logged).toHaveLength(1));
    server.goTo(100);
    await server.backend.relay.attendance.acceptClock();
    expect((await readTimerRecord(server.backend.stores.log)).gaps).toEqual([
      { kind: 'break', from: START + 1, to: START + 106 },
    ]);
  });

  it('that has gone back leaves a pause until it is right', async () => {
    const server = await serverAt(0);
    await server.begin();
    await server.noteAt(10);
    server.goTo(-3600);
    server.backend.relay.time.observe();
    server.goTo(25);
    server.backend.relay.time.observe();
    expect(await server.gapsAt(30)).toEqual([['pause', 10, 25]]);
  });
});

describe('a full store', () => {
  it.each([
    ['is a pause when no move fits', 0, [['pause', 10, 50]]],
    ['is no gap while games have the reserve', 1_000_000, []],
  ])('%s', async (_, eventReserveBytes, gaps) => {
    const data = await stoppedAt10();
    const full = await serverAt(10, { data, limits: { eventQuotaBytes: 4096, eventReserveBytes } });
    await full.stopAt(50);
    expect(await (await serverAt(50, { data })).gapsAt(60)).toEqual(gaps);
  });
});

it('keeps a bounded list of gaps, in which the latest are exact and none is forgotten', async () => {
  const { log } = await testStores();
  const spans = Array.from({ length: 5000 }, (_, index) => ({ from: 10 * index, to: 10 * index + 2 }));
  await noteBreaksIn(log, spans);
  const { gaps } = await readTimerRecord(log);
  expect(gaps.length).toBeLessThanOrEqual(2 * EXACT_GAPS);
  expect(gaps.slice(-EXACT_GAPS)).toMatchObject(spans.slice(-EXACT_GAPS));
  expect(spans.filter(({ from, to }) => !gaps.some((gap) => gap.from <= from && to <= gap.to))).toEqual([]);
});

it('writes under 200 times in its first idle day, and 24 times in each later one', () => {
  const writes = [0, 0];
  for (let atMs = 0, nowMs = 0; nowMs < 2 * 86_400_000; nowMs += 100) {
    if (!isDue({ sinceMs: 0, atMs, from: 0 }, 0, nowMs)) continue;
    atMs = nowMs;
    writes[Math.floor(nowMs / 86_400_000)]++;
  }
  expect(writes[0]).toBeLessThan(200);
  expect(writes[1]).toBe(24);
});
