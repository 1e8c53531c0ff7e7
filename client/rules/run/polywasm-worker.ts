// Like `sandbox-worker.ts`, with a second engine: `polywasm` turns each function of a module into JavaScript.

import { WebAssembly as polywasm } from 'polywasm';
import { answerRequests } from '../../../sandbox/requests.js';
import { kernelResponder } from '../../../shared/module/responder.js';
import { forPolywasm } from './polywasm-input.js';

const respond = kernelResponder({
  ...polywasm,
  instantiate: (bytes) => polywasm.instantiate(forPolywasm(bytes), {}),
});
await answerRequests((kind, bytes) => respond({ kind, bytes }));
