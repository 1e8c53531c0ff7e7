// Node's sandbox for a module: a worker thread.

import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../shared/failure.js';
import { identifyIn, type ModuleIdentity } from '../../shared/module/checks.js';
import type { WorkerReply } from '../../shared/module/responder.js';
import type { KernelWorker, Sandbox } from '../../shared/module/worker.js';

/** For the worker's JavaScript, which holds one request and one response. The module's memory is apart. */
const MAX_HEAP_MB = 512;

function spawnWorker(onReply: (reply: WorkerReply) => void): KernelWorker {
  const file = createRequire(import.meta.url).resolve('#dist/client/modules/sandbox-worker.js');
  const resourceLimits = { maxOldGenerationSizeMb: MAX_HEAP_MB };
  const worker = new Worker(file, { env: {}, execArgv: [], resourceLimits });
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

/** Asks a module, in a thread of its own, which game it is. */
export function identifyModule(bytes: Uint8Array, options: Omit<Sandbox, 'spawn'>): Promise<ModuleIdentity> {
  return identifyIn(threadSandbox(options), bytes);
}
