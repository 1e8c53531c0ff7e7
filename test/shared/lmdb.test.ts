import { expect, it } from 'vitest';
import { explainOpening } from '../../shared/lmdb.js';

it('names the semaphores where macOS refuses to open a store', () => {
  const refusal = Object.assign(new Error('Operation not permitted'), { code: 1 });
  expect(String(explainOpening(refusal, 'darwin'))).toMatch(/not permitted; .*System V semaphores.*sandbox/);
  expect(explainOpening(refusal, 'linux')).toBe(refusal);
  const denial = Object.assign(new Error('Permission denied'), { code: 13 });
  expect(explainOpening(denial, 'darwin')).toBe(denial);
});
