// The entry point of the Web Worker that holds a module.

import { kernelResponder, type WorkerRequest } from '../../../shared/module/responder.js';

const respond = kernelResponder();

addEventListener('message', async ({ data }: MessageEvent<WorkerRequest>) =>
  postMessage(await respond(data)),
);
