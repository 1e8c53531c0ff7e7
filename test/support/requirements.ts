// Suites that need more than the checkout.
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

/** The same for a browser, a service or an install. They take long, so `npm test` leaves them to `npm run test:all`. */
export function describeSlow(requirement: string, present: unknown, title: string, suite: () => void) {
  if (process.env.MODE !== 'quick') return describeWith(requirement, present, title, suite);
  return describe.skip(`${title} (in npm run test:all)`, () => it('is skipped', suite));
}
