// The worker's end of the talk with a module. Every sandbox starts by loading this file, so it imports little.

import { messageOf } from '../failure.js';
import { NoAnswer, OutsideProfile } from './errors.js';
import { type Engine, instantiateKernel, type KernelInstance } from './instance.js';
import { ANEW, RequestKind, type WorkerReply, type WorkerRequest } from './messages.js';

/** Give each message to the returned function, and post what it resolves to. */
export function kernelResponder(engine?: Engine): (request: WorkerRequest) => Promise<WorkerReply> {
  let instance: KernelInstance | undefined;
  return async ({ kind, bytes }) => {
    try {
      if (kind === RequestKind.load) {
        instance = await instantiateKernel(bytes, engine);
        return { text: '' };
      }
      if (!instance) return { noAnswer: 'it is not loaded' };
      if (kind & ANEW) instance = instance.renewed();
      return { text: (kind & ~ANEW) === RequestKind.call ? instance.call(bytes) : instance.abi() };
    } catch (error) {
      if (error instanceof OutsideProfile) return { breach: error.breach };
      return { noAnswer: error instanceof NoAnswer ? error.reason : messageOf(error) };
    }
  };
}
