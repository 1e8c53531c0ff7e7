// `rulekeep dev` runs a throwaway backend until it is stopped.

import { rmSync } from 'node:fs';
import type { Command } from 'commander';
import { describeDev } from '../../dev/control-routes.js';
import { type DevOptions, makeScratch, startDevIn } from '../../dev/dev.js';
import { isProblem, type LogEntry } from '../../dev/log/entry.js';
import { obstaclesToSashite } from '../../relay/sashite.js';
import { LIMITS, type Limits, settleLimits } from '../../server/limits.js';
import { Failure } from '../../shared/failure.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { addExample, listOf, oneOf } from '../flags/parsers.js';
import { addServeMirrorFlags, checkMirrorFlags, type ServeMirrorFlags } from '../flags/selection.js';
import { addLimitFlags, addListenFlags, addSessionKindsFlag } from '../flags/server.js';
import { type Io, print } from '../io.js';
import { devBanner, logLines } from '../output/dev-terminal.js';

interface DevFlags
  extends Pick<DevOptions, 'port' | 'host' | 'tls' | 'data' | 'sessionKinds' | 'matchmaker' | 'club'>,
    ServeMirrorFlags,
    Partial<Limits> {
  module?: string[];
  seed?: string[];
  opponent?: boolean;
  opponentSeed?: number;
  cache?: string;
  caDir?: string;
  printCa?: boolean;
  log: 'all' | 'problems' | 'none';
  json?: boolean;
}

/** What shells report for Ctrl-C. */
const INTERRUPTED = 130;

function lineFor(io: Io, entry: LogEntry, { log, json }: DevFlags): string | undefined {
  if (log === 'none' || (log === 'problems' && !isProblem(entry))) return undefined;
  return json ? JSON.stringify(entry) : logLines(entry, io.stdout.hasColors?.() ?? false);
}

function optionsOf(flags: DevFlags): DevOptions {
  const { mirror, from, game, id, sessions, allowPrivate } = flags;
  checkMirrorFlags(flags);
  if (flags.opponentSeed !== undefined && !flags.opponent)
    throw new Failure('usage', '--opponent-seed needs --opponent');
  return {
    ...flags,
    modules: flags.module,
    opponent: flags.opponent && { seed: flags.opponentSeed },
    mirror: mirror && { sources: mirror, from, games: game, ids: id, sessions, allowPrivate },
    cacheDirectory: flags.cache,
    caDirectory: flags.caDir,
    limits: flags,
  };
}

export async function run(io: Io, flags: DevFlags): Promise<number> {
  if (flags.printCa) {
    const { openAuthority } = await import('../../dev/tls/authority.js');
    print(io.stdout, (await openAuthority(flags.caDir)).file);
    return 0;
  }
  const options = optionsOf(flags);
  // Neither a closed terminal nor an interrupted start may leave the throwaway data behind.
  const stopped = io.stopSignal('SIGHUP');
  const scratch = await makeScratch();
  io.onExit(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  let isReady = false;
  void stopped.then(() => isReady || io.exit(INTERRUPTED));

  const show = (entry: LogEntry): void => {
    const line = lineFor(io, entry, flags);
    if (line !== undefined) print(io.stdout, line);
  };
  if (flags.mirror && io.stderr.isTTY) print(io.stderr, `Copying from ${flags.mirror.join(', ')}…`);
  const backend = await startDevIn(scratch, { ...options, onLog: (entry) => isReady && show(entry) });
  print(io.stdout, flags.json ? JSON.stringify(describeDev(backend)) : devBanner(backend, flags.data));
  for (const obstacle of obstaclesToSashite(settleLimits(flags))) print(io.stderr, `warning: ${obstacle}`);
  for (const entry of backend.log()) show(entry);
  isReady = true;
  await stopped;
  await backend.close();
  return 0;
}

export function define(command: Command): void {
  command.description('Run a throwaway, open, seeded backend, with a clock, faults and a live log.');
  addListenFlags(command)
    .option('--tls', 'serve wss:// and https:// too, under a local certificate authority')
    .option('--print-ca', "print the path of the authority's certificate, making it if need be, and exit")
    .option('--ca-dir <dir>', 'where the authority is kept (default: ~/.local/share/rulekeep)')
    .option('--module <file>', 'seed this module and a Rule System for it; repeatable', listOf(String))
    .option('--seed <file>', 'seed these signed events, one JSON object a line; repeatable', listOf(String))
    .option('--opponent', 'add a player who accepts any challenge, plays legal moves and concludes')
    .option('--opponent-seed <n>', "what picks the opponent's moves (default: 0)", wholeNumber())
    .option('--matchmaker', 'add a matchmaker who pairs the Open Challenges that name it')
    .option('--club', 'add the matchmaker, and under its key ratings and puzzles')
    .option('--cache <dir>', "write the seeded Rule Systems here, as Sashité's clients cache them")
    .option('--data <dir>', 'keep events and blobs here between runs')
    .option('--log <what>', 'all, problems or none', oneOf('all', 'problems', 'none'), 'all')
    .option('--json', 'print addresses, accounts and ids as one line of JSON, and each log entry as another');
  addSessionKindsFlag(command).optionsGroup('Forking a real network:');
  addServeMirrorFlags(command)
    .option('--allow-private', "follow an event's URLs to private addresses too")
    .optionsGroup('Limits:')
    .option('--rate-limit <n>', LIMITS.rateLimit.help, wholeNumber(), 0);
  addLimitFlags(command, ['minPow', 'maxPastSeconds', 'maxFutureSeconds']);
  addExample(command, 'rulekeep dev --opponent', 'rulekeep dev --tls --module game.wasm');
}
