import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { describe, it } from 'vitest';

export function findProgram(...names: string[]): string | undefined {
  const directories = (process.env.PATH ?? '').split(delimiter);
  return names.flatMap((name) => directories.map((directory) => join(directory, name))).find(existsSync);
}

/** A suite that needs something outside npm. It skips by name on a bare machine, and fails in CI. */
export function describeWith(requirement: string, present: unknown, title: string, suite: () => void) {
  if (present) return describe(title, suite);
  if (!process.env.CI) return describe.skip(`${title} (needs ${requirement})`, () => it('is skipped', suite));
  return describe(title, () => {
    it(`has ${requirement}`, () => {
      throw new Error(`${requirement} is missing, and CI skips nothing`);
    });
  });
}
