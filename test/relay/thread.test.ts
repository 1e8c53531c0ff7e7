import { writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { Thread } from '../../relay/thread.js';

const SCRIPT = `const { parentPort, workerData } = require('node:worker_threads');
parentPort.on('message', (call) => {
  if (call === 'crash') throw new Error('it broke');
  if (call === 'bye') parentPort.close();
  else parentPort.postMessage(call * workerData);
});`;

async function doubler() {
  const directory = await mkdtemp(join(tmpdir(), 'thread-'));
  writeFileSync(join(directory, 'worker.cjs'), SCRIPT);
  const thread = new Thread(join(directory, 'worker.cjs'), 'doubles', 2);
  onTestFinished(() => thread.close().then(() => rm(directory, { recursive: true })));
  return thread;
}

it('fails the calls that a crash leaves open, and starts again for the next', async () => {
  const thread = await doubler();
  const answers = [1, 'crash', 3].map((call) => thread.ask(call).catch((error) => error.message));
  expect(await Promise.all(answers)).toEqual([2, 'it broke', 'it broke']);
  expect(await thread.ask(4)).toBe(8);
});

it('answers all that came before its farewell, and nothing after it', async () => {
  const thread = await doubler();
  const answers = Promise.all([1, 2, 3].map((call) => thread.ask(call)));
  await thread.close('bye');
  expect(await answers).toEqual([2, 4, 6]);
  await expect(thread.ask(4)).rejects.toThrow('the thread that doubles is closed');
});
