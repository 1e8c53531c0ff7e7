// `rulekeep move` and the restore that follows it.

import { cpSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { replay } from '../../../games/replay/replay.js';
import { hasMovedAway } from '../../../relay/timer/move.js';
import { readTimerRecord } from '../../../relay/timer/record.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import type { StoreLocation } from '../../../storage/stores.js';
import { expectMembers } from '../../released/surface/members.js';
import { newPath, quiet } from '../../storage/support.js';
import { rulekeep, startCommand } from '../../support/command.js';
import { now } from '../../support/events.js';
import { describeWithServices, newDatabase } from '../../support/services.js';
import { ask, gameAt, selfOf } from '../receipts/support.js';
import { documentOf, house, rules } from './house.js';

const limits = { maxPastSeconds: 600 };
const PATIENT = { timeout: 30_000 };
const MOVED = /^blocked: this relay has moved/;
const flagsOf = ({ data, database }: StoreLocation) => [
  ...['--data', data],
  ...(database ? ['--database', database] : []),
];

async function timerWithGame(location: StoreLocation = { data: newPath() }) {
  const server = await house({ ...location, limits });
  const timingKey = await selfOf(server);
  const game = gameAt(now() - 10, { rules: rules.id, timingRelay: server.relayUrl, timingKey });
  await server.peer.publishAll(game.events.slice(0, 3));
  return { server, game, timingKey, backup: newPath() };
}

/** Whether a server that starts on this store finds a break. */
async function findsBreak(location: StoreLocation, options = {}) {
  const { log } = (await house({ ...location, ...options })).backend.stores;
  await expect.poll(async () => (await readTimerRecord(log)).serial, PATIENT).toBeGreaterThan(0);
  return (await readTimerRecord(log)).gaps.some(({ kind }) => kind === 'break');
}

function later(minutes: number) {
  const real = Date.now;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => real() + minutes * 60_000);
  onTestFinished(() => clock.mockRestore());
}

async function movesWhileServed(from: StoreLocation, to: StoreLocation) {
  const { server, game, timingKey, backup } = await timerWithGame(from);
  const moved = await rulekeep(['move', backup, ...flagsOf(from), '--json']);
  expect([moved.code, JSON.parse(moved.stdout).pauseUntil]).toEqual([0, expect.any(String)]);
  expectMembers('move', JSON.parse(moved.stdout));
  expect((await server.peer.publish(game.events[3])).message).toMatch(MOVED);
  await server.close();

  const restarted = await house({ ...from, limits: { maxPastSeconds: 5 } });
  const fresh = gameAt(now() + 4, { timingRelay: restarted.relayUrl });
  expect((await restarted.peer.publish(fresh.challenge)).message).toMatch(MOVED);
  expect(await restarted.peer.count({ ids: [game.session.id] })).toBe(1);
  expect(await ask(restarted.peer, game)).toEqual([]);
  expect(await documentOf(restarted)).toMatchObject({ role: 'archive' });
  const stale = await replay({ session: game.session.id, relays: [restarted.relayUrl] });
  expect(stale.outcome).toBe('unverified');
  expect((await rulekeep(['move', newPath(), ...flagsOf(from)])).stderr).toContain('has moved already');

  const restored = await rulekeep(['restore', backup, ...flagsOf(to)]);
  expect(restored.stdout).toContain('only a pause');
  expect(restored.stdout).not.toContain('no server key');
  expect(await findsBreak(to)).toBe(false);
  const next = await house({ ...to, limits });
  expect(await selfOf(next)).toBe(timingKey);
  await next.peer.publishAll(game.events.slice(3));
  return backup;
}

describe('a move', { timeout: 90_000 }, () => {
  it('ends the old timing for good, and is a pause for one restore only', async () => {
    const backup = await movesWhileServed({ data: newPath() }, { data: newPath() });
    const data = newPath();
    const again = await rulekeep(['restore', backup, '--data', data]);
    expect([again.code, again.stderr]).toEqual([2, expect.stringContaining('Another machine may be timing')]);
    expect((await rulekeep(['restore', backup, '--data', data, '--sole-timer'])).code).toBe(0);
    expect(await findsBreak({ data })).toBe(true);
  });

  it('can be finished after it was cut short, and is a break for a late start or a copy', async () => {
    const { server, game, backup } = await timerWithGame();
    const moments = [
      () => existsSync(backup),
      () => existsSync(join(backup, 'rulekeep-backup.json')),
      () => hasMovedAway(server.backend.stores.log),
    ];
    for (const hasCome of moments) {
      const moving = startCommand(['move', backup, '--data', server.data]);
      await expect.poll(hasCome, { ...PATIENT, interval: 2 }).toBe(true);
      await moving.stop('SIGKILL');
    }
    expect((await server.peer.publish(game.events[3])).message).toMatch(MOVED);
    expect((await rulekeep(['move', backup, '--data', server.data])).stdout).toContain('only a pause');
    await server.close();

    const [spare, data, copy] = [newPath(), newPath(), newPath()];
    cpSync(backup, spare, { recursive: true });
    await restoreBackup(backup, { data }, quiet);
    cpSync(data, copy, { recursive: true });
    expect(await findsBreak({ data: copy })).toBe(true);
    expect(await findsBreak({ data }, { clock: () => Date.now() + 2 * 3_600_000 })).toBe(true);
    later(61);
    await expect(restoreBackup(spare, { data: newPath() }, quiet)).rejects.toThrow('--sole-timer');
  });

  it('ends nothing for a target that will not do, and is a break for a store that was put back', async () => {
    const { server, game, backup } = await timerWithGame();
    mkdirSync(join(backup, 'photographs'), { recursive: true });
    expect((await rulekeep(['move', backup, '--data', server.data])).code).toBe(2);
    await server.peer.publishAll([game.events[3]]);
    await server.close();

    const [copy, data] = [newPath(), newPath()];
    cpSync(server.data, copy, { recursive: true });
    rmSync(backup, { recursive: true });
    expect((await rulekeep(['move', backup, '--data', copy])).stdout).toContain('will have a break');
    await restoreBackup(backup, { data }, quiet);
    expect(await findsBreak({ data })).toBe(true);
  });
});

describeWithServices('a move between databases', () => {
  it('is the same', { timeout: 90_000 }, async () => {
    const location = async () => ({ data: newPath(), database: await newDatabase() });
    await movesWhileServed(await location(), await location());
  });
});
