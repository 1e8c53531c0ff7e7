// Holds what releases have offered to programs. An addition passes; a removal or a change fails, and is mended
// in the product. Nothing here names a source file, so the code is free to move.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { MAIN, PROJECT_ROOT, startProgram } from '../support/command.js';
import { sha256 } from '../support/events.js';
import { expectCommandLine } from './surface/command-line.js';
import { expectDevRoutes } from './surface/dev-routes.js';
import { EXAMPLE_MODULE, EXAMPLE_MODULE_SHA256 } from './surface/example-module.js';
import { expectClientCommands, expectProofCommands, expectStoreCommands } from './surface/json-output.js';
import { expectServeRoutes } from './surface/serve-routes.js';

const EXPORTS = {
  rulekeep: [
    'Failure',
    'ModuleError',
    'NoAnswer',
    'openHost',
    'publish',
    'replay',
    'startDev',
    'startServer',
    'verify',
  ],
  'rulekeep/client': [
    'Failure',
    'ModuleError',
    'NoAnswer',
    'Refused',
    'connect',
    'createClient',
    'keySigner',
  ],
  'rulekeep/play': [
    'PlayError',
    'addSeal',
    'allSealed',
    'commitSeed',
    'createDice',
    'createRound',
    'openRound',
    'randomSecret',
    'reveal',
    'seal',
    'verify',
    'viewOf',
    'waitingFor',
  ],
};

it('takes every argument, flag, variable and configuration key', expectCommandLine);

it.each(Object.entries(EXPORTS))('exports the functions and classes of %s', async (entry, names) => {
  const script = `const all = await import('${entry}');
    console.log(JSON.stringify(Object.keys(all).filter((name) => typeof all[name] === 'function')));`;
  const node = startProgram(process.execPath, ['--input-type=module', '-e', script], { cwd: PROJECT_ROOT });
  const { code, stdout, stderr } = await node.finished;
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toEqual(expect.arrayContaining(names));
});

it('installs the command, and exports its manifest', () => {
  const { bin, exports } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));
  expect(join(PROJECT_ROOT, bin.rulekeep)).toBe(MAIN);
  expect(exports['./package.json']).toBe('./package.json');
});

it('compiles a program that was written against the released types', async () => {
  const project = fileURLToPath(new URL('surface/types', import.meta.url));
  const tsc = startProgram(join(PROJECT_ROOT, 'node_modules/.bin/tsc'), ['-p', project]);
  const { code, stdout } = await tsc.finished;
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
});

it('answers on every route of serve, with every NIP-86 method and every metric', expectServeRoutes);

it('answers on every control route of dev, and prints its JSON', expectDevRoutes);

it('prints every member of the JSON of the commands that need no server', expectStoreCommands);

it('prints every member of the JSON of the commands that talk to a server', expectClientCommands);

it('prints every member of the JSON about receipts, bundles and all games', expectProofCommands);

it('builds the example module to the digest that published Rule Systems name', () => {
  expect(sha256(readFileSync(EXAMPLE_MODULE))).toBe(EXAMPLE_MODULE_SHA256);
});
