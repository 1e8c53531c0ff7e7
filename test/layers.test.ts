import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT_ROOT } from './support/command.js';

const SPECIFIER = /(?:\bfrom|\bimport\(?|\brequire\(|\.resolve\()\s*['`]([^'`]+)['`]/g;

/** Each import of a folder's files, with the folder it leads to, or `node` or `package`. */
function importsOf(folder: string) {
  const files = readdirSync(join(PROJECT_ROOT, folder), { recursive: true, encoding: 'utf8' });
  return files
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(PROJECT_ROOT, folder, name))
    .flatMap((file) =>
      [...readFileSync(file, 'utf8').matchAll(SPECIFIER)].map(([, specifier]) => {
        const path = specifier.startsWith('.') ? relative(PROJECT_ROOT, join(dirname(file), specifier)) : '';
        const own = /^#dist\/(\w+)/.exec(specifier)?.[1] ?? (specifier.startsWith('rulekeep') ? 'cli' : '');
        const target = path.split(sep)[0] || own || (isBuiltin(specifier) ? 'node' : 'package');
        return { file, specifier, target };
      }),
    );
}

it.each([
  ['shared', []],
  ['play', ['shared']],
  ['relay', ['shared', 'node']],
  ['blossom', ['shared', 'node']],
  ['rules', ['shared', 'node']],
  ['cli', ['shared', 'node', 'relay', 'blossom', 'rules', 'play', 'assets']],
])('%s/ imports only itself, packages and %j', (folder, allowed) => {
  const imports = importsOf(folder);
  expect(imports.length).toBeGreaterThan(3);
  expect(imports.filter(({ target }) => ![folder, 'package', ...allowed].includes(target))).toEqual([]);
});
