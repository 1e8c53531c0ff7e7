import { once } from 'node:events';
import type { Command } from 'commander';
import { factsOf } from '../dev/control-routes.js';
import { type DevOptions, startDev } from '../dev/dev.js';
import { devBanner, logLines } from '../dev/terminal.js';
import type { LogEntry } from '../dev/traffic-log.js';
import { addExample, listOf, oneOf, wholeNumber } from '../flags.js';
import { LIMIT_HELP, type Limits } from '../limits.js';
import { addLimitFlags, addListenFlags, addSessionKindsFlag } from '../server-flags.js';
import { stopSignal } from '../stop-signal.js';

interface DevFlags
  extends Pick<DevOptions, 'port' | 'host' | 'tls' | 'data' | 'sessionKinds'>,
    Partial<Limits> {
  module?: string[];
  seed?: string[];
  cache?: string;
  caDir?: string;
  printCa?: boolean;
  log: 'all' | 'problems' | 'none';
  json?: boolean;
}

function lineFor(entry: LogEntry, { log, json }: DevFlags): string | undefined {
  const isProblem = (entry.refusal ?? entry.advice ?? entry.fault) !== undefined;
  if (log === 'none' || (log === 'problems' && !isProblem)) return undefined;
  return json ? JSON.stringify(entry) : logLines(entry, process.stdout.hasColors?.() ?? false);
}

async function dev(flags: DevFlags): Promise<void> {
  if (flags.printCa) {
    const { openAuthority } = await import('../dev/authority.js');
    return console.log((await openAuthority(flags.caDir)).file);
  }
  // A closed terminal must not leave the throwaway data behind either.
  const stopped = Promise.race([stopSignal(), once(process, 'SIGHUP')]);
  let isReady = false;
  const print = (entry: LogEntry): void => {
    const line = lineFor(entry, flags);
    if (line !== undefined) console.log(line);
  };
  const { port, host, tls, data, sessionKinds, seed } = flags;
  const backend = await startDev({
    ...{ port, host, tls, data, sessionKinds, seed },
    modules: flags.module,
    cacheDirectory: flags.cache,
    caDirectory: flags.caDir,
    limits: flags,
    onLog: (entry) => isReady && print(entry),
  });
  console.log(flags.json ? JSON.stringify(factsOf(backend)) : devBanner(backend, data));
  for (const entry of backend.log()) print(entry);
  isReady = true;
  await stopped;
  await backend.close();
}

export function define(command: Command): void {
  command
    .description('Run a throwaway, open, seeded backend, with a clock, faults and a live log.')
    .action(dev);
  addListenFlags(command)
    .option('--tls', 'serve wss:// and https:// too, under a local certificate authority')
    .option('--print-ca', "print the path of the authority's certificate, making it if need be, and exit")
    .option('--ca-dir <dir>', 'where the authority is kept (default: ~/.local/share/rulekeep)')
    .option('--module <file>', 'seed this module and a Rule System for it; repeatable', listOf(String))
    .option('--seed <file>', 'seed these signed events, one JSON object a line; repeatable', listOf(String))
    .option('--cache <dir>', "write the seeded Rule Systems here, as Sashité's clients cache them")
    .option('--data <dir>', 'keep events and blobs here between runs')
    .option('--log <what>', 'all, problems or none', oneOf('all', 'problems', 'none'), 'all')
    .option('--json', 'print addresses, accounts and ids as one line of JSON, and each log entry as another');
  addSessionKindsFlag(command)
    .optionsGroup('Limits:')
    .option('--rate-limit <n>', LIMIT_HELP.rateLimit, wholeNumber(), 0);
  addLimitFlags(command, ['minPow', 'maxPastSeconds', 'maxFutureSeconds']);
  addExample(command, 'rulekeep dev --tls --module game.wasm');
}
