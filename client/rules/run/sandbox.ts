// Node's sandbox for a module: a process with a bound on its memory.

import { createRequire } from 'node:module';
import { BoundedProcess, MAX_PROCESS_BYTES } from '../../../sandbox/process.js';
import { identifyIn, type ModuleIdentity } from '../../../shared/module/checks.js';
import type { WorkerReply } from '../../../shared/module/messages.js';
import type { KernelWorker, Sandbox } from '../../../shared/module/worker.js';
import { formatBytes, printable } from '../../../shared/printable.js';

const WORKERS = { v8: 'sandbox-worker', polywasm: 'polywasm-worker' };

function spawnWorker(engine: keyof typeof WORKERS, onReply: (reply: WorkerReply) => void): KernelWorker {
  // While a request is open its watchdog keeps this process alive; an idle host does not.
  const child = new BoundedProcess({
    script: createRequire(import.meta.url).resolve(`#dist/client/rules/run/${WORKERS[engine]}.js`),
    maxBytes: MAX_PROCESS_BYTES,
    onReply,
    onEnd: ({ isOverBound, cause }) =>
      onReply({
        noAnswer: isOverBound
          ? `it was stopped at its memory bound of ${formatBytes(MAX_PROCESS_BYTES)}`
          : `its process failed (${printable(cause, 120)})`,
      }),
  });
  return { postMessage: ({ kind, bytes }) => child.send(kind, bytes), terminate: () => child.terminate() };
}

/** Runs a module in a process of its own, with no imports. */
export function processSandbox(
  { timeoutMs, signal }: Omit<Sandbox, 'spawn'>,
  engine: keyof typeof WORKERS = 'v8',
): Sandbox {
  return { spawn: (onReply) => spawnWorker(engine, onReply), timeoutMs, signal };
}

/** Asks a module, in a process of its own, which game it is. */
export function identifyModule(bytes: Uint8Array, options: Omit<Sandbox, 'spawn'>): Promise<ModuleIdentity> {
  return identifyIn(processSandbox(options), bytes);
}
