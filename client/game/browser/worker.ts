// The worker that holds a module. The build puts its text into the client's bundle.

import { kernelResponder } from '../../../shared/module/responder.js';

const respond = kernelResponder();
addEventListener('message', async ({ data }) => postMessage(await respond(data)));
