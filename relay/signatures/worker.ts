// A thread of the signature pool. It keeps the priority of its process: with a lower one it starves on a busy machine.

import { parentPort, workerData } from 'node:worker_threads';
import { loadVerifier, type Verifier, verifyClaims } from './verifier.js';

const verifier: Verifier = loadVerifier(workerData === true);

parentPort?.on('message', (claims: Uint8Array | 'close') => {
  if (claims === 'close') parentPort?.close();
  else parentPort?.postMessage(verifyClaims(verifier, claims));
});
