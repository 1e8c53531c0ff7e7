// Real servers on the real clock, which are stopped, killed and copied. A loaded machine may add pauses of its own.

import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { newPath } from '../../storage/support.js';
import { eventually, proxyTo } from '../../support/cluster.js';
import { serveCommand } from '../../support/command.js';
import { now } from '../../support/events.js';
import { describeWithServices, newDatabase, runSql } from '../../support/services.js';
import { connect } from '../../support/socket.js';
import { ask, gameAt, gapsIn, RELAY } from '../receipts/support.js';

type Game = ReturnType<typeof gameAt>;
type Gaps = ReturnType<typeof gapsIn>;

async function serve(data: string, database?: string) {
  const flags = ['--public-url', RELAY, '--min-pow', '0', '--rate-limit', '0', '--data', data];
  const server = await serveCommand([...flags, ...(database ? ['--database', database] : [])]);
  const peer = await connect(server.relayUrl);
  const move = (game: Game) =>
    eventually(async () => {
      const ply = game.ply({ seat: 'first', step: 1, move: 'x', createdAt: now() });
      await peer.publishAll([ply]);
      return ply.created_at;
    });
  return {
    ...server,
    peer,
    move,
    begin: () =>
      eventually(async () => {
        const game = gameAt(now(), { moves: [], verdict: null });
        await peer.publishAll(game.events);
        return game;
      }),
    /** The gaps in the first receipt that covers a move which is made now. */
    gapsNow: async (game: Game) => {
      const at = await move(game);
      await sleep(1000 * (at + 3) - Date.now());
      return eventually(async () => {
        const [receipt] = await ask(peer, game);
        expect(receipt?.created_at).toBe(at);
        return gapsIn(receipt);
      });
    },
  };
}

/** Gives the whole seconds that lie inside the wait. */
async function wait(seconds: number) {
  const from = now() + 1;
  await sleep(1000 * (from + seconds) - Date.now());
  return [from, from + seconds] as const;
}

const kindsOver = (gaps: Gaps, [from, to]: readonly [number, number]) =>
  gaps.filter((gap) => gap[1] <= from && to <= gap[2]).map(([kind]) => kind);
const breaksIn = (gaps: Gaps) => gaps.filter(([kind]) => kind === 'break');

describe('one server', () => {
  it('lists a pause for SIGSTOP, SIGTERM and SIGKILL', async () => {
    const data = newPath();
    let server = await serve(data);
    const game = await server.begin();
    server.child.kill('SIGSTOP');
    const absences = [await wait(2)];
    server.child.kill('SIGCONT');
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      await server.move(game);
      await server.stop(signal);
      absences.push(await wait(2));
      server = await serve(data);
    }
    const gaps = await server.gapsNow(game);
    expect(absences.map((absence) => kindsOver(gaps, absence))).toEqual([['pause'], ['pause'], ['pause']]);
    expect((await server.stop()).stderr).toContain('the relay was away: it ended without a clean stop');
  });

  it.runIf(process.platform === 'linux')('lists a pause while it cannot write', async () => {
    const server = await serve(newPath());
    const game = await server.begin();
    const limitFiles = (bytes: string) =>
      execFileSync('prlimit', [`--pid=${server.child.pid}`, `--fsize=${bytes}:`]);
    limitFiles('1');
    await server.waitFor(/could not be kept/);
    const failing = await wait(2);
    limitFiles('unlimited');
    expect(kindsOver(await server.gapsNow(game), failing)).toEqual(['pause']);
  });

  it('lists a break over a move that a copy of its running directory lacks', async () => {
    const [data, copy] = [newPath(), newPath()];
    const first = await serve(data);
    const game = await first.begin();
    first.child.kill('SIGSTOP');
    await eventually(() => cpSync(data, copy, { recursive: true, preserveTimestamps: true }));
    first.child.kill('SIGCONT');
    const lostAt = await first.move(game);
    await first.stop();
    cpSync(copy, data, { recursive: true, preserveTimestamps: true });
    await wait(0);
    expect(kindsOver(await (await serve(data)).gapsNow(game), [lostAt, lostAt + 1])).toContain('break');
  });
});

function twoServers(location: () => Promise<[data: string, database?: string]>) {
  it("list each other's stall and death, and then go on signing", async () => {
    const where = await location();
    const [one, other] = await Promise.all([serve(...where), serve(...where)]);
    const game = await one.begin();
    // Until both have written since both began, either could be a dead forerunner of the other.
    await one.gapsNow(game);
    other.child.kill('SIGSTOP');
    const stall = await wait(2);
    // The stalled one cannot write before this receipt is due.
    expect(kindsOver(await one.gapsNow(game), stall)).toEqual(['pause']);
    other.child.kill('SIGCONT');
    await other.gapsNow(game);

    await other.stop('SIGKILL');
    const death = await wait(1);
    const gaps = await one.gapsNow(game);
    expect([kindsOver(gaps, death), breaksIn(gaps)]).toEqual([['pause'], []]);
    await wait(0);
    const later = await one.begin();
    const [, founded] = await wait(0);
    expect(kindsOver(await one.gapsNow(later), [founded - 1, founded + 1])).toEqual([]);
  }, 120_000);
}

describe('two servers on one directory', () => twoServers(async () => [newPath()]));

describeWithServices('on PostgreSQL', () => {
  describe('two nodes', () => twoServers(async () => [newPath(), await newDatabase()]));

  it('a node that can store notes but no move lists a pause', async () => {
    const database = await newDatabase();
    const server = await serve(newPath(), database);
    const game = await server.begin();
    await runSql(database, 'ALTER TABLE rulekeep_events ADD CONSTRAINT closed CHECK (false) NOT VALID');
    await eventually(async () => {
      const ply = game.ply({ seat: 'first', step: 1, move: 'refused', createdAt: now() });
      expect((await server.peer.publish(ply)).message).toContain('the event store is unavailable');
    });
    const failing = await wait(2);
    await runSql(database, 'ALTER TABLE rulekeep_events DROP CONSTRAINT closed');
    expect(kindsOver(await server.gapsNow(game), failing)).toEqual(['pause']);
  });

  it('a node that cannot reach the database lists a pause, and one whose tables are a copy a break', async () => {
    const database = await newDatabase();
    const proxy = await proxyTo(database);
    const server = await serve(newPath(), proxy.url);
    const game = await server.begin();
    proxy.screen = ({ client }) => !client.destroy();
    await wait(1);
    const outage = await wait(2);
    proxy.screen = () => true;
    const gaps = await server.gapsNow(game);
    expect([kindsOver(gaps, outage), breaksIn(gaps)]).toEqual([['pause'], []]);

    await server.stop();
    await runSql(database, 'ALTER TABLE rulekeep_notes RENAME TO old_notes');
    await runSql(database, 'CREATE TABLE rulekeep_notes (LIKE old_notes INCLUDING ALL)');
    await runSql(database, 'INSERT INTO rulekeep_notes SELECT * FROM old_notes');
    expect(breaksIn(await (await serve(newPath(), database)).gapsNow(game))).toHaveLength(1);
  });
});
