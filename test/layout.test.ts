// The rules of the layout in CONTRIBUTING.md. Import cycles are the linter's to find.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join, relative, sep } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT_ROOT, startProgram } from './support/command.js';

const SPECIFIER = /(?:\bfrom|\bimport\(?|\brequire\(|\.resolve\()\s*['`]([^'`]+)['`]/g;

const BASE = ['shared', 'disk', 'node'];
const LOWER = {
  shared: [],
  disk: ['shared', 'node'],
  sandbox: ['node'],
  relay: BASE,
  blossom: [...BASE, 'sandbox'],
  client: [...BASE, 'sandbox'],
  play: ['shared'],
};
/** Each may import all before it. */
const UPPER = ['storage', 'games', 'publisher', 'mirror', 'server', 'dev'];
const below = (count: number) => ['node', 'assets', ...Object.keys(LOWER), ...UPPER.slice(0, count)];
const MAY_IMPORT = {
  ...LOWER,
  ...Object.fromEntries(UPPER.map((folder, index) => [folder, below(index)])),
  cli: below(UPPER.length),
  'index.ts': below(UPPER.length),
};

function filesIn(folder: string) {
  if (folder.endsWith('.ts')) return [folder];
  return readdirSync(join(PROJECT_ROOT, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(PROJECT_ROOT, join(entry.parentPath, entry.name)));
}

const textOf = (file: string) => readFileSync(join(PROJECT_ROOT, file), 'utf8');
const sources = Object.keys(MAY_IMPORT)
  .flatMap(filesIn)
  .filter((file) => file.endsWith('.ts'));

/** The top folder that an import leads to, or `node` or `package`. */
function targetOf(file: string, specifier: string) {
  if (specifier.startsWith('.')) return join(dirname(file), specifier).split(sep)[0];
  if (/^rulekeep(\/play)?$/.test(specifier)) return 'index.ts';
  return /^#dist\/(\w+)/.exec(specifier)?.[1] ?? (isBuiltin(specifier) ? 'node' : 'package');
}

const imports = sources.flatMap((file) =>
  [...textOf(file).matchAll(SPECIFIER)].map(([, specifier]) => ({ file, specifier })),
);

it.each(Object.entries(MAY_IMPORT))('%s imports only itself, packages and %j', (folder, allowed) => {
  const own = imports.filter(({ file }) => file.split(sep)[0] === folder);
  const isAllowed = ({ file, specifier }) =>
    [folder, 'package', ...allowed].includes(targetOf(file, specifier));
  expect(own.length).toBeGreaterThan(3);
  expect(own.filter((entry) => !isAllowed(entry))).toEqual([]);
});

it.each([
  ['commander', /^cli\//],
  ['lmdb', /^(relay\/store\/lmdb|blossom\/store\/embedded)\//],
  ['pg', /^relay\/store\/postgres\//],
])('keeps %s inside %s', (name, home) => {
  const users = imports.filter(({ specifier }) => specifier === name).map(({ file }) => file);
  expect(users).not.toEqual([]);
  expect(users.filter((file) => !home.test(file))).toEqual([]);
});

it('has no folder with over 20 files', () => {
  const folders = [...Object.keys(MAY_IMPORT), 'test', 'bench', 'examples', 'docs']
    .flatMap(filesIn)
    .map(dirname);
  const isCrowded = (folder: string) => folders.filter((other) => other === folder).length > 20;
  expect([...new Set(folders)].filter(isCrowded)).toEqual([]);
});

it('starts each source file with a comment on what it is for', () => {
  const files = [...Object.keys(MAY_IMPORT), 'bench', 'examples', 'kernel', 'scripts'].flatMap(filesIn);
  // A doc comment does not count, since it belongs to the declaration below it.
  const isSilent = (file: string) => !/^(#!.*\n)?\/[/*] \S/.test(textOf(file));
  expect(files.filter((file) => /\.(ts|mjs|css)$/.test(file)).filter(isSilent)).toEqual([]);
});

it('keeps tests in folders that the source has too', () => {
  const folders = new Set(filesIn('test').map((file) => relative('test', dirname(file))));
  const isOwn = (folder: string) =>
    /^(support|setup|released|server\/cluster|client\/game\/simulation)(\/|$)/.test(folder);
  const strays = [...folders].filter((folder) => !isOwn(folder) && !existsSync(join(PROJECT_ROOT, folder)));
  expect(strays).toEqual([]);
});

it('has every file and folder that CONTRIBUTING.md names', () => {
  const files = [...Object.keys(MAY_IMPORT), 'test', 'bench', 'kernel', 'scripts'].flatMap(filesIn);
  const named = [...textOf('CONTRIBUTING.md').matchAll(/`(?!dist\/)([a-z][\w./-]*(?:\.ts|\.sh|\/))`/g)];
  // The page leaves out the folders that a passage has named already.
  const exists = (path: string) => files.some((file) => `/${file}`.includes(`/${path}`));
  expect(named.length).toBeGreaterThan(50);
  expect(named.map(([, path]) => path).filter((path) => !exists(path))).toEqual([]);
});

it('gives no exported name two meanings', () => {
  const exported = /^export (?:abstract |async )?(?:class|interface|type|function\*?|const) (\w+)/gm;
  const names = sources
    .filter((file) => !file.startsWith(join('cli', 'commands')))
    .flatMap((file) => [...new Set([...textOf(file).matchAll(exported)].map(([, name]) => name))]);
  const repeated = names.filter((name, index) => names.indexOf(name) !== index);
  // Users import these, each from an entry point of its own.
  expect(repeated.sort()).toEqual(['Verdict', 'connect', 'createClient', 'verify']);
});

it('writes private members with the keyword, never with #', () => {
  expect(sources.filter((file) => /\bthis\.#/.test(textOf(file)))).toEqual([]);
});

// A dependency can bring either set of types in unasked, and the type check would then pass for the wrong reason.
it.each([
  ['tsconfig.json', '@types/node/', 'lib.dom.'],
  ['tsconfig.browser.json', 'lib.dom.', '@types/node/'],
])('compiles %s with %s and without %s', async (project, wanted, unwanted) => {
  const tsc = join(PROJECT_ROOT, 'node_modules', '.bin', 'tsc');
  const { stdout } = await startProgram(tsc, ['-p', join(PROJECT_ROOT, project), '--listFilesOnly']).finished;
  expect(stdout).toContain(wanted);
  expect(stdout).not.toContain(unwanted);
});
