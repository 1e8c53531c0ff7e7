import type { Command } from 'commander';
import { replay } from '../../client/replay/replay.js';
import { EXIT_CODES } from '../../shared/failure.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { type AuditFlags, addAuditFlags, auditOptionsOf } from '../flags/audit.js';
import { addExample } from '../flags/parsers.js';
import { createProgress } from '../output/progress.js';
import { replayReport } from '../output/replay-report.js';

interface ReplayFlags extends AuditFlags {
  file?: string;
  at?: number;
}

async function run(session: string | undefined, flags: ReplayFlags): Promise<void> {
  const progress = createProgress();
  progress.update('fetching and replaying');
  const result = await replay({ session, file: flags.file, at: flags.at, ...auditOptionsOf(flags) }).finally(
    progress.clear,
  );
  console.log(flags.json ? JSON.stringify(result) : replayReport(result));
  if (result.outcome === 'disputed') process.exitCode = EXIT_CODES.failed;
}

export function define(command: Command): void {
  command
    .description(
      "Recompute a game's verdict from its events and its module. Exits 1 if a published conclusion is " +
        'false or the session does not conform, and 3 if the game could not be checked.',
    )
    .argument('[session]', "the Game Session's id: hex, note or nevent; not needed if --file holds one game")
    .option(
      '--file <path>',
      'read the game from JSON lines or a bundle, not from relays; - is standard input',
    )
    .option('--at <time>', 'judge an unfinished game at this Unix time (default: now)', wholeNumber())
    .action(run);
  addAuditFlags(command, "a relay to ask, at best the session's timing relay");
  addExample(
    command,
    'rulekeep replay nevent1… --relay wss://relay.example.org --cache rules',
    'rulekeep replay nevent1… --file events.jsonl --cache rules',
    'rulekeep replay --file game.html',
  );
}
