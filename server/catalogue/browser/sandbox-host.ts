// The page's side of the sandbox: starts the Web Worker that holds a module.

import type { WorkerReply } from '../../../shared/module/messages.js';
import type { KernelWorker, Sandbox } from '../../../shared/module/worker.js';

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string };
}

const SCRIPT = new URL('sandbox.js', import.meta.url).href;

// The page's policy lets no plain string name a script. This is the one script that may be named.
const policy = (globalThis as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy('sandbox', {
  createScriptURL: () => SCRIPT,
});

function spawnWorker(onReply: (reply: WorkerReply) => void): KernelWorker {
  const worker = new Worker(policy?.createScriptURL(SCRIPT) ?? SCRIPT, { type: 'module' });
  worker.addEventListener('message', ({ data }) => onReply(data));
  worker.addEventListener('error', (event) => {
    event.preventDefault();
    onReply({ noAnswer: 'its worker failed' });
  });
  return worker;
}

/** Runs a module in a Web Worker. */
export const BROWSER_SANDBOX: Sandbox = { spawn: spawnWorker };
