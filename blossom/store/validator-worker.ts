import { readFileSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';

// Validation only reads the module: nothing of it is instantiated or run.
parentPort?.on('message', (path: string) => {
  parentPort?.postMessage(WebAssembly.validate(readFileSync(path)));
});
