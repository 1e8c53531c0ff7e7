// Flips bits and zeroes sectors all over a store's file. The check of the pages is left out, as it is for the deep pages
// of a large store. SWEEP_SEED and SWEEP_TRIALS make a longer run.
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { startProgram } from '../../../support/command.js';
import { scratchDirectory } from '../../../support/scratch.js';

const SCRIPT = fileURLToPath(new URL('injuries.mjs', import.meta.url));
const { SWEEP_SEED = '1', SWEEP_TRIALS = '48' } = process.env;
const trials = Number(SWEEP_TRIALS);

it('answers each query whole or not at all, before and after writes, until a repair mends it', {
  timeout: 6000 * trials,
}, async () => {
  const args = ['--import=tsx', SCRIPT, scratchDirectory(), SWEEP_SEED];
  const reports: { trial: number; stage: string; outcome?: string }[] = [];
  for (let next = 0; next < trials; next = reports.at(-1).trial + 1) {
    const { stdout, stderr } = await startProgram(process.execPath, [...args, `${next}`, `${trials}`])
      .finished;
    expect(stdout, stderr).toContain('begun');
    reports.push(
      ...stdout
        .split('\n')
        .filter((line) => line.startsWith('{'))
        .map((line) => JSON.parse(line)),
    );
  }
  const trialsWith = (stage: string, outcome: string) =>
    reports
      .filter((report) => report.stage === stage && report.outcome === outcome)
      .map(({ trial }) => trial);
  expect(reports.filter(({ outcome }) => outcome === 'wrong')).toEqual([]);
  expect(trialsWith('repaired', 'failed')).toEqual([]);
  const failed = trialsWith('read', 'failed');
  expect(failed.length).toBeGreaterThan(trials / 5);
  expect(trialsWith('repaired', 'whole').filter((trial) => failed.includes(trial))).not.toEqual([]);
});
