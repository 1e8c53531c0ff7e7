import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { hasLoopDevice } from '../../../bench/survival/damage/loop-disk.js';
import { PROJECT_ROOT, startProgram } from '../../support/command.js';
import { describeWith } from '../../support/requirements.js';

const HANG_GUARD_MS = 600_000;
const canMount = spawnSync('unshare', ['-rm', 'mount', '-t', 'tmpfs', 'none', '/tmp']).status === 0;

function survives(title: string, part: string, report: RegExp) {
  it(title, { timeout: HANG_GUARD_MS }, async () => {
    const args = ['--import', 'tsx', 'bench/survival/main.ts', '--short', part];
    const { code, stdout, stderr } = await startProgram(process.execPath, args, { cwd: PROJECT_ROOT })
      .finished;
    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toMatch(report);
  });
}

describeWith('Linux', process.platform === 'linux', 'the short campaign', () => {
  survives('loses nothing to kill -9', 'kills', /4 rounds, [1-9]\d+ acknowledged/);
  survives('names and mends each injury to a store or a backup', 'injuries', /\b20 injuries/);
  survives('answers bad input without a fault of its own', 'inputs', /600 frames: invalid/);
  survives('serves a player beside bad clients, within the memory cap', 'crowd', /\d+ limits passed/);
  survives('lets nobody spoil a game', 'spoilers', /sessions without tags: 5 of them/);
  survives('plays on beside combinations of large frames', 'frames', /4 combinations/);
  survives('confirms no wrong verdict, and every game that luck left alone', 'verdicts', /left alone [1-9]/);
  survives('gives its file handles back after mixed load', 'soak', /[1-9]\d* steps/);
});

describeWith('unshare with user namespaces', canMount, 'the short campaign on a full disk', () => {
  survives('refuses clearly, reads on, starts, and writes again with room', 'disk', /4 fillings, 1 starts/);
});

describeWith('a loop device', hasLoopDevice(), 'the short campaign with power cuts', () => {
  survives('loses nothing acknowledged, and raises no false alarm', 'power', /4 power cuts/);
});
