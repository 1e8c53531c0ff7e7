// The page's side of the sandbox: starts the Web Worker that holds a module.

import type { KernelWorker, Sandbox } from '../../../shared/module/worker.js';

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string };
}

/** `script` is the address of sandbox.js. A page may call this once. */
export function workerSandbox(script: string, type: WorkerType): Sandbox {
  // The page's policy lets no plain string name a script. This is the one script that may be named.
  const policy = (globalThis as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy('sandbox', {
    createScriptURL: () => script,
  });
  return {
    spawn(onReply): KernelWorker {
      const worker = new Worker(policy?.createScriptURL(script) ?? script, { type });
      worker.addEventListener('message', ({ data }) => onReply(data));
      worker.addEventListener('error', (event) => {
        event.preventDefault();
        onReply({ noAnswer: 'its worker failed' });
      });
      return worker;
    },
  };
}
