// `replay --all` from a relay and from a store, and the memory that it takes. club.ts uses the same games.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { readExampleModule } from '../../client/rules/example-game.js';
import { type Host, openHost } from '../../client/rules/run/host.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import type { Verdict } from '../../shared/module/abi.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { closing, openStores, type Stores } from '../../storage/stores.js';
import { account, ruleSystem, ruleSystemTags, sha256 } from '../../test/support/events.js';
import { receiptFor, signedGame, TIMER, verdictOf } from '../../test/support/game.js';
import { launch, listening } from '../../test/support/program.js';
import { memoryMib } from '../proc.js';
import type { Build } from '../speed/relays.js';
import type { Bench, Row, Series } from '../speed/rounds.js';
import { cached, HISTORY_START, progress, type Work } from '../speed/work.js';

const PLIES = 33;
/** Different orders of moves. Every game has its own events, and nothing is remembered between games. */
const LINES = 20;
const ROUNDS = 2;
const SAMPLE_MS = 100;
/** So that the peak shows what is kept, and not how late garbage is collected. */
export const SMALL_HEAP: readonly string[] = ['--max-semi-space-size=2', '--max-old-space-size=64'];

/** The second player resigns a game that has not ended by then. */
async function playOut(
  host: Host,
  start: string,
  seed: number,
): Promise<{ moves: string[]; verdict: Verdict }> {
  const moves: string[] = [];
  for (let position = start; moves.length < PLIES; ) {
    const legal = (await host.legalMoves({ position })).moves;
    const turn = Number.parseInt(sha256(`${seed} ${moves.length}`).slice(0, 8), 16) % legal.length;
    let next: { move: string; position: string } | undefined;
    for (const move of [...legal.slice(turn), ...legal.slice(0, turn)]) {
      const applied = await host.apply({ position, move });
      if (applied.status !== 'ongoing') continue;
      next = { move, position: applied.position };
      break;
    }
    if (!next) break;
    moves.push(next.move);
    position = next.position;
  }
  return { moves, verdict: verdictOf('resignation', 100) };
}

/** What a store of games needs beyond them. */
interface Extras {
  timingRelay?: string;
  eventsFor?(game: ReturnType<typeof signedGame>): NostrEvent[];
}

export async function fillWithGames(
  { log, blobs }: Stores,
  module: Uint8Array,
  games: number,
  { timingRelay, eventsFor }: Extras = {},
): Promise<void> {
  const host = await openHost(module);
  const { game, positions, variants } = await host.describe();
  const [variant = ''] = Object.keys(variants);
  const position = positions[`${variant}/${variant}`] ?? '';
  const lines = await Promise.all(Array.from({ length: LINES }, (_, seed) => playOut(host, position, seed)));
  await host.close();
  const keep = (events: NostrEvent[]): Promise<unknown> =>
    log.append(
      events.map((event) => ({ event, json: JSON.stringify(event) })),
      NO_QUOTA,
    );
  const rules = ruleSystem(account('publisher'), { tags: ruleSystemTags(sha256(module), game) });
  await blobs.put(Buffer.from(module));
  await keep([rules]);
  for (let index = 0; index < games; index++) {
    const terms = { rules: rules.id, game, variant, position, start: HISTORY_START + 60 * index, bits: 0 };
    const played = signedGame({ ...terms, timingRelay, timingKey: TIMER.pubkey, ...lines[index % LINES] });
    await keep([...played.events, receiptFor(played), ...(eventsFor?.(played) ?? [])]);
  }
}

export interface Cost {
  rate: number;
  /** Of the main process, without mapped files. */
  peakMib: number;
}

/** `gamesIn` says how many games a line of the command's output finds sound, and all must be. */
export async function costOf(
  { start }: Build,
  games: number,
  args: string[],
  gamesIn: (line: string) => number,
): Promise<Cost> {
  const startMs = performance.now();
  const program = launch(process.execPath, [...start, ...args]);
  let sound = 0;
  createInterface(program.child.stdout).on('line', (line) => {
    sound += gamesIn(line);
  });
  let peakMib = 0;
  const sampler = setInterval(() => {
    if (program.isRunning()) peakMib = Math.max(peakMib, memoryMib(program.child.pid, 'RssAnon') || 0);
  }, SAMPLE_MS);
  const { stdout, stderr } = await program.finished.finally(() => clearInterval(sampler));
  const rate = (games * 1000) / (performance.now() - startMs);

  if (sound !== games) throw new Error(`${sound} games were confirmed: ${stderr || stdout.slice(0, 500)}`);
  return { rate, peakMib };
}

export function replayAll(build: Build, games: number, place: string[]): Promise<Cost> {
  const isConfirmed = (line: string): number => Number(/^\{"id":"\w+","status":"confirmed"/.test(line));
  return costOf(build, games, ['replay', '--all', '--json', ...place], isConfirmed);
}

/** All the games, and a quarter of them: of the module that SANKI_WASM names, or else of the example game. */
export async function replayStores(work: Work): Promise<[string, string]> {
  const { SANKI_WASM } = process.env;
  const module = SANKI_WASM ? readFileSync(SANKI_WASM) : await readExampleModule();
  const { games } = work.scale;
  const storeOf = (count: number): Promise<string> =>
    cached(join(work.directory, `timed-games-${sha256(module).slice(0, 8)}-${count}`), async (data) =>
      closing(await openStores({ data }), (stores) => fillWithGames(stores, module, count)),
    );
  return [await storeOf(games), await storeOf(games / 4)];
}

/** REPLAY_BESIDE may name another built checkout, whose command then reads the same relay. */
export async function replayRows({ work, build }: Bench): Promise<Row[]> {
  const { SANKI_WASM, REPLAY_BESIDE } = process.env;
  const { games } = work.scale;
  const [data, small] = await replayStores(work);
  const other = REPLAY_BESIDE
    ? { name: 'the other build', start: [join(REPLAY_BESIDE, 'dist/cli/main.js')] }
    : undefined;
  const server = launch(process.execPath, [...build.start, 'serve', '--port=0', `--data=${data}`]);
  const series = (name: string, ...values: number[]): Series => ({ name, values });
  const [ours, reference] = [series(build.name), other && series(other.name)];
  try {
    const { relayUrl } = await listening(server);
    for (let round = 1; round <= ROUNDS; round++) {
      progress(`replay: round ${round} of ${ROUNDS}`);
      const place = [`--relay=${relayUrl}`];
      ours.values.push((await replayAll(build, games, place)).rate);
      if (other) reference?.values.push((await replayAll(other, games, place)).rate);
    }
  } finally {
    await server.stop();
  }
  const fromStore = await replayAll(build, games, [`--data=${data}`]);
  const cramped = { ...build, start: [...SMALL_HEAP, ...build.start] };
  const whole = await replayAll(cramped, games, [`--data=${data}`]);
  const quarter = await replayAll(cramped, games / 4, [`--data=${small}`]);
  const title = `${games.toLocaleString('en')} games of ${SANKI_WASM ? 'Sanki' : 'tic-tac-toe'} replayed`;
  return [
    { work: `${title}, from a relay`, ours, reference, unit: '/s', target: reference && { atLeast: 1.5 } },
    { work: `${title}, from a store`, ours: series(build.name, fromStore.rate), unit: '/s' },
    {
      work: `${title}, peak memory with a small heap`,
      unit: 'MiB',
      ours: series(build.name, whole.peakMib),
      reference: series('a quarter of them', quarter.peakMib),
      target: { atMost: 1.25 },
    },
  ];
}
