// How soon a concluded game has its receipt, and whether asking for receipts slows a move.
// Run `npm run build`, then `npx tsx bench/receipts.ts [URL of an empty database]`. It exits 1 over the budget.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_LIMITS } from '../server/limits.js';
import { Kind } from '../shared/nostr/kinds.js';
import { now } from '../test/support/events.js';
import { signedGame } from '../test/support/game.js';
import { launchCommand, listening } from '../test/support/program.js';
import { openPeer } from '../test/support/relay-peer.js';

const BUDGET_MS = 2000;
const SECONDS = 10;
const GAMES_PER_SECOND = 10;
const GAMES_UNDER_WAY = 50;
const MOVE_INTERVAL_MS = 20;

let games = 0;

function newGame(timingRelay: string, isWhole: boolean): ReturnType<typeof signedGame> {
  const options = isWhole ? {} : { moves: [], verdict: null };
  const timeControl: [number, null, null][] = [[300 + games++, null, null]];
  return signedGame({ ...options, timingRelay, timeControl, start: now() + 1, instant: true, bits: 0 });
}

function spread(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number): string => `${sorted[Math.ceil(share * sorted.length) - 1]?.toFixed(1)} ms`;
  return `median ${at(0.5)}, 99th percentile ${at(0.99)}, worst ${at(1)}, of ${times.length}`;
}

/** From the closing of a conclusion's window until its receipt reaches a subscriber who has not asked for it. */
async function readiness(url: string): Promise<number[]> {
  const [player, watcher] = [await openPeer(url), await openPeer(url, { hangMs: 30_000 })];
  await watcher.subscribe('all', { kinds: [Kind.receipt] });
  const times: number[] = [];
  const watch = async (): Promise<void> => {
    while (times.length < SECONDS * GAMES_PER_SECOND) {
      const { created_at } = await watcher.nextEvent('all');
      times.push(Date.now() - 1000 * (created_at + DEFAULT_LIMITS.maxPastSeconds + 1));
    }
  };
  const play = async (): Promise<void> => {
    for (let game = 0; game < SECONDS * GAMES_PER_SECOND; game++) {
      await Promise.all([player.publishAll(newGame(url, true).events), sleep(1000 / GAMES_PER_SECOND)]);
    }
  };
  await Promise.all([watch(), play()]);
  for (const peer of [player, watcher]) peer.close();
  return times;
}

/** The wait for a move's `OK`, beside a client that asks for the receipts of all games four times a second, or none. */
async function moveTimes(url: string, isAsked: boolean): Promise<number[]> {
  const [player, asker] = [await openPeer(url), await openPeer(url)];
  const underWay: ReturnType<typeof newGame>[] = [];
  while (underWay.length < GAMES_UNDER_WAY) {
    const game = newGame(url, false);
    await player.publishAll(game.events);
    underWay.push(game);
  }
  const endMs = Date.now() + 1000 * SECONDS;
  const ask = async (): Promise<void> => {
    const filter = { kinds: [Kind.receipt], '#e': underWay.map(({ session }) => session.id) };
    while (isAsked && Date.now() < endMs) await Promise.all([asker.query(filter), sleep(250)]);
  };
  const times: number[] = [];
  const play = async (): Promise<void> => {
    for (let step = 1; Date.now() < endMs; step++) {
      for (const game of underWay) {
        const ply = game.ply({ seat: 'first', step, move: 'x', createdAt: now() + 1 });
        const startMs = performance.now();
        await player.publishAll([ply]);
        times.push(performance.now() - startMs);
        await sleep(MOVE_INTERVAL_MS);
      }
    }
  };
  await Promise.all([ask(), play()]);
  for (const peer of [player, asker]) peer.close();
  return times;
}

const data = await mkdtemp(join(tmpdir(), 'rulekeep-receipts-'));
const database = process.argv.slice(2).flatMap((url) => ['--database', url]);
const running = launchCommand([
  'serve',
  '--port=0',
  `--data=${data}`,
  '--min-pow=0',
  '--rate-limit=0',
  ...database,
]);
try {
  const { relayUrl } = await listening(running);
  const ready = await readiness(relayUrl);
  console.log(`a receipt, after its window closed: ${spread(ready)}`);
  console.log(`a move's OK, with nobody asking: ${spread(await moveTimes(relayUrl, false))}`);
  console.log(`a move's OK, beside the asking client: ${spread(await moveTimes(relayUrl, true))}`);
  if (Math.max(...ready) > BUDGET_MS) process.exitCode = 1;
} finally {
  await running.stop();
  await rm(data, { recursive: true, force: true });
}
