// Loaded into a server under test. It prints the processor time that the main thread has used between two turns of
// its timers, which other programs on the machine do not add to.
import { openSync, readSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

const MIN_SHOWN_MS = 5;

if (isMainThread) {
  const [file, text] = [openSync('/proc/thread-self/schedstat'), Buffer.alloc(64)];
  const usedMs = () => Number.parseInt(text.toString('latin1', 0, readSync(file, text, 0, 64, 0)), 10) / 1e6;
  let before = usedMs();
  setInterval(() => {
    const heldMs = usedMs() - before;
    before += heldMs;
    if (heldMs >= MIN_SHOWN_MS) process.stdout.write(`held ${Math.round(heldMs)}\n`);
  }, 2).unref();
}
