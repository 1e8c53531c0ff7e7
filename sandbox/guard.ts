// The entry point of a bounded process. The work is done in a thread, so that this one is always free to watch
// the memory of the whole process, and to notice that its parent has gone.

import { writeSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { OVER_BOUND } from './requests.js';

/** Faster than the engine's threads together can fill new pages. */
const MAX_GROWTH_BYTES_PER_MS = 16 * 1024 * 1024;
const MIN_PAUSE_MS = 2;

const [script = '', maxBytes] = process.argv.slice(2);

/** `process.exit` would wait for the compilers, which go on taking memory. */
function die(lastWords: string): void {
  try {
    writeSync(1, lastWords);
  } finally {
    process.kill(process.pid, 'SIGKILL');
  }
}

/** Also between requests, when hot functions are still being optimized. The less room is left, the more often. */
function watchMemory(): void {
  const roomBytes = Number(maxBytes) - process.memoryUsage.rss();
  if (roomBytes < 0) die(OVER_BOUND);
  else setTimeout(watchMemory, Math.max(roomBytes / MAX_GROWTH_BYTES_PER_MS, MIN_PAUSE_MS));
}

process.on('uncaughtException', (error) => die(error.message));
// The system closes the channel however the parent ends.
process.on('disconnect', () => die('its parent has gone'));
if (!process.connected) die('its parent has gone');
// These reach a whole group of processes, and the parent may want to finish its work first.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

watchMemory();
// With streams of its own, the thread does not make Node open ours.
new Worker(script, { stdout: true, stderr: true });
