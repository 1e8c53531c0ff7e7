// `rulekeep salvage` copies what a damaged store still holds into a new one.

import type { Command } from 'commander';
import type { LogOptions } from '../../relay/store/event-log.js';
import { EXIT_CODES } from '../../shared/failure.js';
import { counted, formatBytes, printable, shellWord } from '../../shared/printable.js';
import { type SalvageResult, salvageStore } from '../../storage/recovery/salvage/salvage.js';
import { addExample } from '../flags/parsers.js';
import { addRoleFlag, addSessionKindsFlag } from '../flags/server.js';
import type { Io } from '../io.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface SalvageFlags extends LogOptions {
  data: string;
  json?: boolean;
}

function lossesIn({ lost }: SalvageResult): string[] {
  return [
    lost.events > 0 && counted(lost.events, 'permanent event'),
    lost.otherEvents > 0 && `up to ${counted(lost.otherEvents, 'other event')}`,
    lost.blobs > 0 && counted(lost.blobs, 'blob'),
    lost.notes > 0 && counted(lost.notes, 'note'),
  ].filter((loss) => loss !== false);
}

function summary(result: SalvageResult, data: string): string {
  const { events, blobs, blobBytes, setAside, isCounted } = result;
  const losses = lossesIn(result);
  const repair = `"rulekeep check --repair --data ${shellWord(data)} --source BACKUP_OR_URL"`;
  const sound = isCounted ? 'nothing is lost' : `COULD NOT TELL whether anything is lost; try ${repair}`;
  return [
    `recovered ${counted(events, 'event')} and ${counted(blobs, 'blob')} (${formatBytes(blobBytes)}) into ${data}`,
    setAside > 0 &&
      `put ${counted(setAside, 'game event')} in set-aside.jsonl, with nothing to show that the store held them`,
    losses.length > 0 ? `NOT RECOVERED: ${losses.join(', ')}; try ${repair}` : sound,
  ]
    .flatMap((line) => (line ? printable(line, 2000) : []))
    .join('\n');
}

export async function run(io: Io, damaged: string, flags: SalvageFlags): Promise<number> {
  const reporter = new TerminalReporter<string>(io, String);
  const work = salvageStore(damaged, flags, reporter);
  const result = await reporter.conclude(work, flags.json, (made) => summary(made, flags.data));
  if (lossesIn(result).length > 0) return EXIT_CODES.failed;
  return result.isCounted ? 0 : EXIT_CODES.unavailable;
}

export function define(command: Command): void {
  command
    .description(
      'Copy every event and blob that still verifies from a damaged data directory, which is only read, into a ' +
        'new one. Stop its server first. Exits 1 if something is lost, and 3 if that cannot be told. ' +
        '--role and --session-kinds are needed only if the settings are lost.',
    )
    .argument('<damaged>', 'the data directory of the damaged store')
    .requiredOption('--data <dir>', 'a new or an empty directory');
  addRoleFlag(addSessionKindsFlag(command)).option('--json', 'print JSON');
  addExample(command, 'rulekeep salvage data --data data-saved');
}
