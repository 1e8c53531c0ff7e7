import type { Command } from 'commander';
import { type DevOptions, startDev } from '../dev/dev.js';
import { addExample, wholeNumber } from '../flags.js';
import { addSessionKindsFlag } from '../server-flags.js';
import { DEFAULT_PORT } from '../server-options.js';
import { stopSignal } from '../stop-signal.js';

async function dev(flags: DevOptions): Promise<void> {
  const stopped = stopSignal();
  const backend = await startDev(flags);
  console.log(`relay  ${backend.relayUrl}\nblobs  ${backend.httpUrl}`);
  await stopped;
  await backend.close();
}

export function define(command: Command): void {
  command
    .description('Run a throwaway, open backend to develop against.')
    .option('--port <n>', 'the port; 0 takes a free one', wholeNumber(0, 65_535), DEFAULT_PORT)
    .action(dev);
  addExample(addSessionKindsFlag(command), 'rulekeep dev');
}
