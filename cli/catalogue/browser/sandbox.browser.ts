import { kernelResponder, type WorkerRequest } from '../../../shared/kernel-worker.js';

const respond = kernelResponder();

addEventListener('message', async ({ data }: MessageEvent<WorkerRequest>) =>
  postMessage(await respond(data)),
);
