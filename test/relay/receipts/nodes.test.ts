// Two servers on one store. The second has a wide window, so it takes moves that are long past for the first.

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import { proxyTo } from '../../support/cluster.js';
import { serveCommand } from '../../support/command.js';
import { account, now } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { describeWithServices, newDatabase, runSql } from '../../support/services.js';
import { connect } from '../../support/socket.js';
import { ask, expectToCover, gameAt, RELAY, selfOf, tagOf, timer } from './support.js';

const LAX = { maxPastSeconds: 3600 };

function gameUnderWay(index = 0) {
  const start = now() - 100;
  const game = gameAt(start, { moves: ['a', 'b'], verdict: null, timeControl: [[300 + index, 0, null]] });
  const late = (move: number) =>
    game.ply({ seat: 'first', step: 2 + move, move: 'late', createdAt: start + 1 });
  return { ...game, late };
}

/** The second server is a process of its own, so that the two truly run at once. */
async function race(data: string, database?: string) {
  const flags = [
    '--data',
    data,
    '--public-url',
    RELAY,
    '--min-pow',
    '0',
    '--rate-limit',
    '0',
    '--max-past-seconds',
    '3600',
  ];
  const [strict, lax] = await Promise.all([
    timer({ data, database }),
    serveCommand([...flags, ...(database ? ['--database', database] : [])]),
  ]);
  expect(await selfOf(lax)).toBe(await selfOf(strict));
  const player = await connect(lax.relayUrl);
  let takenInAll = 0;
  for (let round = 0; round < 12; round++) {
    const game = gameUnderWay(round);
    await player.publishAll(game.events);
    const taken = game.events.slice(1);
    const asking = sleep(round).then(() => ask(strict.peer, game));
    // Backdated moves follow one another without a pause, until one is refused.
    for (let move = 0; ; move++) {
      const ply = game.late(move);
      const { ok, message } = await player.publish(ply);
      if (!ok) {
        expect(message).toContain('a receipt has made this game final');
        break;
      }
      taken.push(ply);
      takenInAll++;
    }
    const [receipt] = await asking;
    expect(tagOf(receipt, 'role')).toBe('timer');
    expectToCover(receipt, taken);
    expect(await player.count({ kinds: [3423], '#e': [game.session.id] })).toBe(taken.length - 1);
  }
  expect(takenInAll).toBeGreaterThan(0);
}

describe('two servers on one directory', () => {
  it('put a racing move into the receipt, or refuse it', () => race(scratchDirectory()));
});

describeWithServices('two nodes on PostgreSQL', () => {
  it('put a racing move into the receipt, or refuse it', async () =>
    race(scratchDirectory(), await newDatabase()));

  it('sign only after a commit that another node has under way', async () => {
    const database = await newDatabase();
    const proxy = await proxyTo(database);
    const [strict, lax] = [await timer({ database }), await timer({ database: proxy.url, limits: LAX })];
    const game = gameUnderWay();
    await lax.peer.publishAll(game.events);
    const ply = game.late(0);
    const commit = new Promise<() => void>((resolve) => {
      proxy.screen = ({ server }, chunk) => {
        if (!chunk.includes(ply.sig)) return true;
        resolve(() => server.write(chunk));
        return false;
      };
    });
    const answer = lax.peer.publish(ply);
    const release = await commit;
    const asking = ask(strict.peer, game);
    expect(await Promise.race([asking, sleep(300, 'waits')])).toBe('waits');
    release();
    expect(await answer).toMatchObject({ ok: true });
    expectToCover((await asking)[0], [...game.events.slice(1), ply]);
  });

  it('follow the key that one of them is given', async () => {
    const database = await newDatabase();
    const [first, key] = [await timer({ database }), account()];
    await timer({ database, serverKey: key.secretKey });
    await vi.waitFor(async () => expect(await selfOf(first)).toBe(key.pubkey), { timeout: 20_000 });
  });

  it.each(['content', 'sig'] as const)('sign nothing over a move whose %s is damaged', async (member) => {
    const database = await newDatabase();
    const [strict, lax] = [await timer({ database }), await timer({ database, limits: LAX })];
    const game = gameUnderWay();
    await lax.peer.publishAll(game.events);
    const [ply, other] = game.plies;
    await runSql(database, "UPDATE rulekeep_events SET json = $1 WHERE id = decode($2, 'hex')", [
      JSON.stringify({ ...ply, [member]: other[member] }),
      ply.id,
    ]);
    expect(await ask(strict.peer, game)).toEqual([]);
  });
});
