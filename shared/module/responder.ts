// The worker's end of the talk with a module. Every sandbox starts by loading this file, so it imports little.

import { messageOf } from '../failure.js';
import { NoAnswer } from './errors.js';
import { instantiateKernel, type KernelInstance } from './instance.js';

export type WorkerRequest = { load: Uint8Array } | { abi: true } | { call: string };
export type WorkerReply = { text: string } | { noAnswer: string };

/** Give each message to the returned function, and post what it resolves to. */
export function kernelResponder(): (request: WorkerRequest) => Promise<WorkerReply> {
  let instance: KernelInstance | undefined;
  return async (request) => {
    try {
      if ('load' in request) {
        instance = await instantiateKernel(request.load);
        return { text: '' };
      }
      if (!instance) return { noAnswer: 'it is not loaded' };
      return { text: 'call' in request ? instance.call(request.call) : instance.abi() };
    } catch (error) {
      return { noAnswer: error instanceof NoAnswer ? error.reason : messageOf(error) };
    }
  };
}
