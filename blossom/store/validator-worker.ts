// The entry point of the thread that validates modules, inside a bounded process.

import { readFileSync } from 'node:fs';
import { answerRequests } from '../../sandbox/requests.js';

// Validation only reads the module: nothing of it is instantiated or run.
await answerRequests((_, path) => WebAssembly.validate(readFileSync(Buffer.from(path))));
