// Runs the built command, and reads what it prints.
import { expect } from 'vitest';
import { rulekeep } from '../support/command.js';

export const jsonLines = (text: string) =>
  text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** Gives what the command printed, and fails unless it exits with 0. */
export async function succeed(...args: string[]) {
  const { code, stdout, stderr } = await rulekeep(args);
  expect(code, `${args[0]}: ${stderr || stdout}`).toBe(0);
  return stdout;
}
