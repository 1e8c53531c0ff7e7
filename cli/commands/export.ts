// `rulekeep export` writes the stored events as JSON lines.

import { createWriteStream, fstatSync } from 'node:fs';
import type { Writable } from 'node:stream';
import type { Command } from 'commander';
import { codeOf, Failure, messageOf } from '../../shared/failure.js';
import { linesOf } from '../../storage/log-walk.js';
import { describeLoss } from '../../storage/recovery/account/loss-record.js';
import type { Stores } from '../../storage/stores.js';
import { closing, openStores, type StoreLocation } from '../../storage/stores.js';
import { addExample } from '../flags/parsers.js';
import { addStoreFlags } from '../flags/server.js';
import { type Io, type Output, print } from '../io.js';
import { stderrLogger } from '../output/log-writer.js';
import { HOW_TO_MEND, NO_ACCOUNT } from '../output/loss-report.js';
import { createProgress } from '../output/progress.js';

// `process.stdout` does not notice when a disk that fills up takes only part of a write.
function checkedOutput(stdout: Output): Writable {
  const { fd } = stdout;
  if (fd === undefined || !fstatSync(fd).isFile()) return stdout;
  return createWriteStream('', { fd, autoClose: false }).on('error', () => {});
}

async function writeEvents(io: Io, { log, account }: Stores): Promise<void> {
  const output = checkedOutput(io.stdout);
  const progress = io.stdout.isTTY ? undefined : createProgress(io.stderr);
  const head = await log.head();
  try {
    for await (const { page } of account.compareEvents()) {
      const fault = await new Promise((resolve) => output.write(linesOf(page), resolve));
      // The reader has had enough, as `head` does.
      if (codeOf(fault) === 'EPIPE') return;
      if (fault) throw new Failure('unavailable', `the export is incomplete: ${messageOf(fault)}`);
      progress?.update('exporting', (page.at(-1)?.seq ?? 0) / head);
    }
  } finally {
    progress?.clear();
  }
  const lost = account.losses.open().filter(({ what }) => what !== 'blob');
  for (const loss of lost) print(io.stderr, describeLoss(loss));
  if (lost.length > 0)
    throw new Failure('failed', `the store is not whole, and so neither is the export; ${HOW_TO_MEND}`);
  if (account.state === 'missing') throw new Failure('unavailable', NO_ACCOUNT);
}

export async function run(io: Io, flags: StoreLocation): Promise<number> {
  await closing(
    await openStores({ ...flags, mustExist: true, readOnly: true, logger: stderrLogger(io) }),
    (stores) => writeEvents(io, stores),
  );
  return 0;
}

export function define(command: Command): void {
  command.description(
    'Write every stored event to stdout as JSON lines, in the order in which they were stored.',
  );
  addExample(addStoreFlags(command), 'rulekeep export --data data | gzip > events.jsonl.gz');
}
