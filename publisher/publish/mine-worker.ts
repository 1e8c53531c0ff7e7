// The entry point of a mining thread.

import { parentPort } from 'node:worker_threads';
import { mineRange, type NonceRange } from './mine-range.js';

parentPort?.on('message', (range: NonceRange) => parentPort?.postMessage(mineRange(range)));
