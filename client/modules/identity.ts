import { Failure } from '../../shared/failure.js';
import { KERNEL_ABI } from '../../shared/module/abi.js';
import { checkProfile } from '../../shared/module/wasm-profile.js';
import { printable } from '../../shared/printable.js';
import { openHost } from './host.js';

export type ModuleIdentity = { game: string } | { breach: string };

function otherAbi(operation: string, abi: string): ModuleIdentity {
  return { breach: `the module's ${operation} names the ABI "${printable(abi, 64)}", not ${KERNEL_ABI}` };
}

/**
 * Checks the profile, then asks the module in a sandbox which game it is. A `breach` is proof that it is
 * no module of `KERNEL_ABI`. A module that gives no answer throws an 'unavailable' `Failure` instead.
 */
export async function identifyModule(
  bytes: Uint8Array,
  options: { timeoutMs?: number; signal?: AbortSignal },
): Promise<ModuleIdentity> {
  const breach = checkProfile(bytes);
  if (breach !== undefined) return { breach };
  const host = await openHost(bytes, { timeoutMs: options.timeoutMs });
  const close = (): void => void host.close();
  options.signal?.addEventListener('abort', close);
  try {
    options.signal?.throwIfAborted();
    const abi = await host.abi();
    if (abi !== KERNEL_ABI) return otherAbi('abi()', abi);
    const description = await host.describe();
    return description.abi === KERNEL_ABI
      ? { game: description.game }
      : otherAbi('describe', description.abi);
  } catch (error) {
    if (error instanceof Failure) options.signal?.throwIfAborted();
    throw error;
  } finally {
    options.signal?.removeEventListener('abort', close);
    await host.close();
  }
}
