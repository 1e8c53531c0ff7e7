import type { Command } from 'commander';
import { type EventLine, readEventFile } from '../../client/files/event-file.js';
import type { LogOptions } from '../../relay/store/event-log.js';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import { DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { counted } from '../../shared/printable.js';
import { wholeNumber } from '../../shared/whole-number.js';
import { type BadLine, type ImportResult, importEvents } from '../../storage/import-events.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addLimitFlags, addRoleFlag, addSessionKindsFlag, addStoreFlags } from '../flags/server.js';
import { stderrLogger } from '../output/log-writer.js';
import { TerminalReporter } from '../output/terminal-reporter.js';

interface ImportFlags extends StoreLocation, LogOptions {
  adopt?: boolean;
  minPow: number;
  eventQuotaBytes: number;
  json?: boolean;
}

function summary({ imported, held, outdated, refused }: ImportResult): string {
  const others = Object.entries({ 'already held': held, outdated, refused })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `; ${counted(count)} ${state}`);
  return `imported ${counted(imported, 'event')}${others.join('')}`;
}

/** Reads the first entry at once, so that a mistyped file name makes no store. */
async function openInput(file: string): Promise<AsyncIterable<EventLine>> {
  if (file === '-' && process.stdin.isTTY)
    throw new Failure('usage', 'name a file of events, or pipe them in');
  const entries = readEventFile(file === '-' ? process.stdin : file);
  const first = await entries.next();
  return (async function* (): AsyncGenerator<EventLine> {
    if (!first.done) yield first.value;
    yield* entries;
  })();
}

async function run(file: string = '-', flags: ImportFlags): Promise<void> {
  const input = await openInput(file);
  const options = {
    adopt: flags.adopt,
    // `serve` reads the same variable, and a raised minimum binds direct writes only.
    minPow: Math.min(flags.minPow, DEFAULT_MIN_POW_BITS),
    quota: { bytes: flags.eventQuotaBytes, reserveBytes: 0 },
  };
  const reporter = new TerminalReporter<BadLine>(({ line, reason }) => `line ${line}: ${reason}`);
  const work = closing(await openStores({ ...flags, logger: stderrLogger() }), ({ log, account }) =>
    importEvents(log, input, { ...options, losses: account.losses }, reporter),
  );
  const { refused } = await reporter.conclude(work, flags.json, summary);
  if (refused > 0) process.exitCode = EXIT_CODES.failed;
}

export function define(command: Command): void {
  command
    .description('Verify and store events. A bad line is reported, the rest goes in, and the exit code is 1.')
    .argument('[file]', 'JSON lines, a JSON array or ["EVENT", ...] frames, gzipped or not; stdin by default')
    .action(run);
  addStoreFlags(command)
    .option('--adopt', 'take games too: for moving your own history into an empty store')
    .option(
      '--min-pow <n>',
      'ask for less proof of work than the default',
      wholeNumber(0, 256),
      DEFAULT_MIN_POW_BITS,
    )
    .option('--json', 'print JSON');
  addLimitFlags(addRoleFlag(addSessionKindsFlag(command)), ['eventQuotaBytes']);
  addExample(command, 'strfry export | rulekeep import --data data --adopt');
}
