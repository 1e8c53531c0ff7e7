import { createWriteStream, fstatSync } from 'node:fs';
import type { Writable } from 'node:stream';
import type { Command } from 'commander';
import type { EventLog } from '../../relay/store/event-log.js';
import { codeOf, Failure, messageOf } from '../../shared/failure.js';
import { linesOf, walkLog } from '../../storage/log-walk.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import { stderrLogger } from '../output/log-writer.js';
import { createProgress } from '../output/progress.js';

// `process.stdout` does not notice when a disk that fills up takes only part of a write.
function standardOutput(): Writable {
  if (!fstatSync(1).isFile()) return process.stdout;
  return createWriteStream('', { fd: 1, autoClose: false }).on('error', () => {});
}

async function writeEvents(log: EventLog): Promise<void> {
  const output = standardOutput();
  const progress = process.stdout.isTTY ? undefined : createProgress();
  const head = await log.head();
  try {
    for await (const page of walkLog(log)) {
      const fault = await new Promise((resolve) => output.write(linesOf(page), resolve));
      // The reader has had enough, as `head` does.
      if (codeOf(fault) === 'EPIPE') return;
      if (fault) throw new Failure('unavailable', `the export is incomplete: ${messageOf(fault)}`);
      progress?.update('exporting', (page.at(-1)?.seq ?? 0) / head);
    }
  } finally {
    progress?.clear();
  }
}

async function run(flags: StoreLocation): Promise<void> {
  await closing(
    await openStores({ ...flags, mustExist: true, readOnly: true, logger: stderrLogger() }),
    ({ log }) => writeEvents(log),
  );
}

export function define(command: Command): void {
  command
    .description('Write every stored event to stdout as JSON lines, in the order in which they were stored.')
    .action(run);
  addExample(addStoreFlags(command), 'rulekeep export --data data | gzip > events.jsonl.gz');
}
