// Node's sandbox for a module: a worker thread.

import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../shared/failure.js';
import type { KernelWorker, Sandbox, WorkerReply } from '../../shared/module/worker.js';

/** For the worker's JavaScript, which holds one request and one response. The module's memory is apart. */
const MAX_HEAP_MB = 512;

function spawnWorker(onReply: (reply: WorkerReply) => void): KernelWorker {
  const worker = new Worker(
    createRequire(import.meta.url).resolve('#dist/client/modules/sandbox-worker.js'),
    {
      env: {},
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MB },
    },
  );
  worker.on('message', onReply);
  worker.on('error', (error) => onReply({ noAnswer: `its thread failed (${messageOf(error)})` }));
  // While a request is open its watchdog keeps the process alive; an idle host must not.
  worker.unref();
  return worker;
}

/** Runs a module in a thread of its own, with no imports. */
export function threadSandbox({ timeoutMs, signal }: Omit<Sandbox, 'spawn'>): Sandbox {
  return { spawn: spawnWorker, timeoutMs, signal };
}
