import { expect, it } from 'vitest';
import { PROJECT_ROOT, rulekeep, startProgram } from '../support/command.js';
import { scratchDirectory } from '../support/scratch.js';

const runExample = (env: Record<string, string>) =>
  startProgram(process.execPath, ['--import=tsx', 'examples/two-clients/main.ts'], { cwd: PROJECT_ROOT, env })
    .finished;

it('plays a whole game over wss://, which replay confirms', async () => {
  const env = { RULEKEEP_CA_DIR: scratchDirectory() };
  const caFile = (await rulekeep(['dev', '--print-ca'], { env })).stdout.trim();
  const { code, stdout, stderr } = await runExample({ ...env, NODE_EXTRA_CA_CERTS: caFile });
  expect([code, stderr]).toEqual([0, '']);
  const moves = stdout.match(/ plays [a-c][1-3]\n/g)?.length;
  expect(moves).toBeGreaterThanOrEqual(5);
  expect(stdout).toContain('on wss://127.0.0.1:');
  expect(stdout).toContain(`replay: confirmed, ${moves} moves, read from the timing relay`);
});

it('says which line is missing when Node does not trust the authority', async () => {
  const directory = scratchDirectory();
  const { code, stderr } = await runExample({ RULEKEEP_CA_DIR: directory });
  expect([code, stderr]).toEqual([3, expect.stringContaining(`NODE_EXTRA_CA_CERTS=${directory}/ca.pem`)]);
});
