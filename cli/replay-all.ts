// `rulekeep replay --all`. It is loaded on demand, since one replay needs neither a store nor signature threads.

import { relaysToAsk } from '../client/network/relay-list.js';
import { type GameReport, type ReplayAllOptions, replayAll } from '../games/replay/all.js';
import { type Games, withGamesOn } from '../games/replay/games.js';
import { SignaturePool } from '../relay/signatures/pool.js';
import { EXIT_CODES, Failure } from '../shared/failure.js';
import { counted } from '../shared/printable.js';
import { DOUBTS } from '../shared/receipt/judgement.js';
import type { StoreLocation } from '../storage/stores.js';
import { type Io, print } from './io.js';
import { gameLine, gamesTable, gameTotal, noGames } from './output/games-report.js';
import { stderrLogger } from './output/log-writer.js';
import { createProgress } from './output/progress.js';

type Options = Omit<ReplayAllOptions, 'checkSignature' | 'onGame'> & { json?: boolean };

/** Waits, so that lines do not pile up before a slow reader. */
async function printLine(io: Io, line: string): Promise<void> {
  const fault = await new Promise((resolve) => io.stdout.write(`${line}\n`, resolve));
  if (fault)
    throw new Failure('unavailable', 'the report could not be written, so not every game was replayed');
}

async function report(io: Io, games: Games, options: Options): Promise<number> {
  const startMs = performance.now();
  const counts = noGames();
  let isWhole = false;
  const progress = createProgress(io.stderr);
  const all = io.stderr.isTTY ? await games.count().catch(() => undefined) : undefined;
  const onGame = async (game: GameReport): Promise<void> => {
    counts[game.status]++;
    const line = options.json ? JSON.stringify(game) : gameLine(game);
    if (line !== undefined) {
      if (io.stdout.isTTY) progress.clear();
      await printLine(io, line);
    }
    const done = gameTotal(counts);
    progress.update(`${counted(done)}${all ? ` of ${counted(all)}` : ''} games replayed`, all && done / all);
  };
  const signatures = SignaturePool.forBulk();
  try {
    await replayAll(games, { ...options, checkSignature: signatures.check, onGame });
    isWhole = true;
  } finally {
    progress.clear();
    await signatures.close();
    const gap = gameTotal(counts) > counts.confirmed + counts.unfinished ? '\n' : '';
    const table = gamesTable(counts, games.location, (performance.now() - startMs) / 1000);
    const trust = options.onTrust ? '\n\nGames without a receipt that counts are taken on trust.' : '';
    if (!options.json && (isWhole || gameTotal(counts) > 0)) print(io.stdout, gap + table + trust);
  }
  if (counts.disputed > 0) return EXIT_CODES.failed;
  const hasDoubts = [...DOUBTS, 'uncheckable' as const].some((status) => counts[status] > 0);
  return hasDoubts ? EXIT_CODES.unavailable : 0;
}

/** Over the store if there is one, and relays then serve only Rule Systems. */
export async function replayEveryGame(
  io: Io,
  store: StoreLocation | undefined,
  options: Options,
): Promise<number> {
  if (store) {
    const [{ closing, openStores }, { gamesIn }] = await Promise.all([
      import('../storage/stores.js'),
      import('../games/stored-games.js'),
    ]);
    const stores = await openStores({ ...store, mustExist: true, readOnly: true, logger: stderrLogger(io) });
    return closing(stores, async () => report(io, await gamesIn(stores), options));
  }
  const { relays = [], allowPrivate, timeoutMs } = options;
  const [relay, another] = relays;
  if (!relay || another)
    throw new Failure('usage', '--all takes one --relay, or a store (--data or --database)');
  return withGamesOn(
    relay,
    { guard: { named: relaysToAsk(relays, []).named, allowPrivate }, timeoutMs },
    (games) => report(io, games, options),
  );
}
