// The package's `openHost`: a module's operations as typed methods.

import type { Host } from '../../../shared/module/host.js';
import { openHostIn } from '../../../shared/module/worker.js';
import { processSandbox } from './sandbox.js';

export { ModuleError, NoAnswer } from '../../../shared/module/errors.js';
export type { Host };

export interface HostOptions {
  /** How long one operation may run. 10 seconds by default. */
  timeoutMs?: number;
}

/** Loads a module in a sandbox. Rejects with `NoAnswer` if it breaks the profile or cannot be loaded. */
export async function openHost(bytes: Uint8Array, options: HostOptions = {}): Promise<Host> {
  return openHostIn(processSandbox(options), bytes);
}
