import type { Command } from 'commander';
import { replay } from '../../rules/replay.js';
import { EXIT_CODES } from '../../shared/failure.js';
import { parseServerUrl } from '../../shared/server-url.js';
import { addExample, listOf, wholeNumber } from '../flags.js';
import { publicKeyFlag } from '../keys.js';
import { createProgress } from '../progress.js';
import { replayReport } from '../replay-report.js';

interface ReplayFlags {
  relay?: string[];
  file?: string;
  cache?: string;
  publisher?: string;
  allowPrivate?: boolean;
  timeout?: number;
  json?: boolean;
}

async function run(session: string, flags: ReplayFlags): Promise<void> {
  const progress = createProgress();
  progress.update('fetching and replaying');
  const result = await replay({
    session,
    relays: flags.relay,
    file: flags.file,
    cacheDirectory: flags.cache,
    // `serve` reads the same variable, where "any" is common.
    publisher: flags.publisher === 'any' ? undefined : flags.publisher,
    allowPrivate: flags.allowPrivate,
    timeoutMs: flags.timeout && flags.timeout * 1000,
  }).finally(progress.clear);
  console.log(flags.json ? JSON.stringify(result) : replayReport(result));
  if (result.outcome === 'disputed') process.exitCode = EXIT_CODES.failed;
}

export function define(command: Command): void {
  const relay = (text: string): string => parseServerUrl(text).relay;
  const publisher = (text: string): string => (text.toLowerCase() === 'any' ? 'any' : publicKeyFlag(text));
  command
    .description(
      "Recompute a game's verdict from its events and its module. Exits 1 if a published conclusion is " +
        'false or the session does not conform, and 3 if the game could not be checked.',
    )
    .argument('<session>', "the Game Session's id: hex, note or nevent")
    .option('--relay <url>', "a relay to ask, at best the session's timing relay; repeatable", listOf(relay))
    .option('--file <path>', 'read the game from JSON lines instead; - is standard input')
    .option('--cache <dir>', 'read <id>.json and <x>.wasm from here first, and keep them here')
    .option('--publisher <key>', 'the key that must have signed the Rule System', publisher)
    .option('--allow-private', 'follow hints and URLs to private addresses too')
    .option(
      '--timeout <seconds>',
      'how long a server may stay silent, and the module may run',
      wholeNumber(1, 3600),
    )
    .option('--json', 'print JSON')
    .action(run);
  addExample(
    command,
    'rulekeep replay nevent1… --relay wss://relay.example.org --cache rules',
    'rulekeep replay nevent1… --file events.jsonl --cache rules',
  );
}
