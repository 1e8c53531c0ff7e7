// Compares a JSON answer with its released shape in `answers.json`. Further members pass.
import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

/** A shape is the answer itself, with a type's name for each value and one item for each list. */
const SHAPES = JSON.parse(readFileSync(new URL('answers.json', import.meta.url), 'utf8'));

function members(value: unknown, typeOf: (leaf: unknown) => unknown, path = ''): string[] {
  if (value === null) return [`${path}: null`];
  if (Array.isArray(value))
    return [`${path}: list`, ...value.flatMap((item) => members(item, typeOf, `${path}[]`))];
  if (typeof value !== 'object') return [`${path}: ${typeOf(value)}`];
  return Object.entries(value).flatMap(([key, member]) => members(member, typeOf, `${path}.${key}`));
}

export function expectMembers(name: string, answer: unknown) {
  if (!(name in SHAPES)) throw new Error(`answers.json has no shape for "${name}"`);
  const present = new Set(members(answer, (leaf) => typeof leaf));
  const gone = members(SHAPES[name], (leaf) => leaf).filter((member) => !present.has(member));
  expect.soft(gone, `what is gone from "${name}"`).toEqual([]);
}
