import { identifyIn, type ModuleIdentity } from '../../shared/module/checks.js';
import { threadSandbox } from './sandbox.js';

/** Asks a module, in a thread of its own, which game it is. */
export function identifyModule(
  bytes: Uint8Array,
  options: { timeoutMs?: number; signal?: AbortSignal },
): Promise<ModuleIdentity> {
  return identifyIn(threadSandbox(options), bytes);
}
