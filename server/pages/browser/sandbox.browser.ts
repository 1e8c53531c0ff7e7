// The entry point of the Web Worker that holds a module.

import type { WorkerRequest } from '../../../shared/module/messages.js';
import { kernelResponder } from '../../../shared/module/responder.js';

const respond = kernelResponder();

addEventListener('message', async ({ data }: MessageEvent<WorkerRequest>) =>
  postMessage(await respond(data)),
);
