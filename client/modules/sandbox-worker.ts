// The entry point of the thread that holds a module.

import { parentPort } from 'node:worker_threads';
import { kernelResponder, type WorkerRequest } from '../../shared/module/responder.js';

const respond = kernelResponder();
parentPort?.on('message', async (request: WorkerRequest) => parentPort?.postMessage(await respond(request)));
