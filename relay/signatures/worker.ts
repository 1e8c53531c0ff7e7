// A thread of the signature pool.

import { getPriority, setPriority } from 'node:os';
import { parentPort, workerData } from 'node:worker_threads';
import { loadVerifier, type Verifier, verifyClaims } from './verifier.js';

const NICER_BY = 10;
const NICEST = 19;

// Every answer waits for the commit, so that comes first when cores are short. Only on Linux is this per thread.
if (process.platform === 'linux') {
  try {
    setPriority(Math.min(getPriority() + NICER_BY, NICEST));
  } catch {
    // A sandbox may forbid it, which costs only speed.
  }
}

const verifier: Verifier = loadVerifier(workerData === true);

parentPort?.on('message', (claims: Uint8Array) => parentPort?.postMessage(verifyClaims(verifier, claims)));
