import { kernelResponder, type WorkerRequest } from '../../../shared/module/worker.js';

const respond = kernelResponder();

addEventListener('message', async ({ data }: MessageEvent<WorkerRequest>) =>
  postMessage(await respond(data)),
);
