// `rulekeep replay` recomputes a game's verdict.

import type { Command } from 'commander';
import { replayWithModule, type Taps } from '../../games/replay/replay.js';
import { type Scene, Timeline } from '../../server/pages/board/timeline.js';
import { Failure } from '../../shared/failure.js';
import { exitCodeOf } from '../../shared/receipt/judgement.js';
import { wholeNumber } from '../../shared/whole-number.js';
import type { StoreLocation } from '../../storage/stores.js';
import { addAuditFlags, addTrustFlags, type TrustFlags, trustOptionsOf } from '../flags/audit.js';
import { addExample } from '../flags/parsers.js';
import { type Io, print } from '../io.js';
import { createProgress } from '../output/progress.js';
import { replayReport } from '../output/replay-report.js';

interface ReplayFlags extends TrustFlags, Partial<StoreLocation> {
  file?: string;
  at?: number;
  all?: boolean;
}

const STORE_FLAGS: readonly string[] = ['data', 'database', 'blobs'];

async function runAll(io: Io, flags: ReplayFlags, command: Command): Promise<number> {
  // An operator's environment names a store all the time, so a relay that was typed comes first.
  const isTyped = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  const { data, database, blobs, json, at } = flags;
  const isOfStore = STORE_FLAGS.some(isTyped) || (!isTyped('relay') && (data ?? database) !== undefined);
  const { replayEveryGame } = await import('../replay-all.js');
  return replayEveryGame(io, isOfStore ? { data: data ?? 'data', database, blobs } : undefined, {
    ...trustOptionsOf(flags),
    json,
    at,
  });
}

export async function run(
  io: Io,
  session: string | undefined,
  flags: ReplayFlags,
  command: Command,
): Promise<number> {
  if (flags.all) {
    if (session === undefined && flags.file === undefined) return runAll(io, flags, command);
    throw new Failure('usage', '--all reads a relay or a store, and takes neither a session nor --file');
  }
  const stray = STORE_FLAGS.find((name) => command.getOptionValueSource(name) === 'cli');
  if (stray) throw new Failure('usage', `--${stray} goes with --all`);
  const progress = createProgress(io.stderr);
  progress.update('fetching and replaying');
  let frames: readonly Scene[] = [];
  const onReplayed: Taps['onReplayed'] = async (host, { session: terms, moves }) => {
    frames = await new Timeline(terms, await host.describe()).framesOf(host, moves);
  };
  const request = {
    session,
    file: flags.file,
    stdin: flags.file === '-' ? io.stdin : undefined,
    at: flags.at,
    ...trustOptionsOf(flags),
  };
  const { result } = await replayWithModule(request, flags.json ? {} : { onReplayed }).finally(
    progress.clear,
  );
  print(io.stdout, flags.json ? JSON.stringify(result) : replayReport(result, frames));
  return exitCodeOf(result.outcome);
}

export function define(command: Command): void {
  command
    .description(
      "Recompute a game's verdict from its events and its module. Exits 1 if a published conclusion is " +
        'false or the session does not conform, and 3 if the game is unverified, not started or interrupted, or could not be checked.',
    )
    .argument('[session]', "the Game Session's id: hex, note or nevent; not needed if --file holds one game")
    .option(
      '--file <path>',
      'read the game from JSON lines or a bundle, not from relays; - is standard input',
    )
    .option('--at <time>', 'judge an unfinished game at this Unix time (default: now)', wholeNumber())
    .option('--all', 'replay every game of one --relay or of a store; --json then prints a line for each')
    .option('--data <dir>', 'with --all, the data directory of a store')
    .option('--database <url>', 'with --all, the PostgreSQL database of a store')
    .option('--blobs <url>', 'with --database, the S3 bucket of its blobs');
  addAuditFlags(addTrustFlags(command), "a relay to ask, at best the session's timing relay");
  addExample(
    command,
    'rulekeep replay nevent1… --relay wss://relay.example.org --cache rules',
    'rulekeep replay nevent1… --file events.jsonl --cache rules',
    'rulekeep replay --file game.html',
    'rulekeep replay --all --relay wss://relay.example.org',
  );
}
