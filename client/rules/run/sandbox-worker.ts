// The entry point of the thread that holds a module, inside a bounded process.

import { answerRequests } from '../../../sandbox/requests.js';
import { kernelResponder } from '../../../shared/module/responder.js';

const respond = kernelResponder();
await answerRequests((kind, bytes) => respond({ kind, bytes }));
