import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT_ROOT, startProgram } from '../support/command.js';

it('type-checks the examples against the declarations that the package ships', async () => {
  const tsc = join(PROJECT_ROOT, 'node_modules', '.bin', 'tsc');
  const { code, stdout } = await startProgram(tsc, ['-p', join(PROJECT_ROOT, 'examples')]).finished;
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
});
