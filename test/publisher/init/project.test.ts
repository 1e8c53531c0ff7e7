import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { EXAMPLE_MODULE_SHA256 } from '../../released/surface/example-module.js';
import { PROJECT_ROOT, rulekeep, startProgram } from '../../support/command.js';
import { sha256 } from '../../support/events.js';
import { describeInstalled, installPacked, manifest } from '../../support/packed.js';
import { scratchDirectory } from '../../support/scratch.js';

it.each([
  ['connect-four', 'lowercase letters and digits that start with a letter, as in connectfour'],
  ['4x4', 'cannot name a game "4x4"'],
  ['taken', 'the folder is not empty'],
  ['taken/file', 'a file is in the way'],
])('makes no project called %s', async (name, words) => {
  const parent = scratchDirectory();
  mkdirSync(join(parent, 'taken'));
  writeFileSync(join(parent, 'taken/file'), '');
  const { code, stderr } = await rulekeep(['init', join(parent, name)]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(words)]);
  expect(existsSync(join(parent, name, 'rules.ts'))).toBe(false);
});

describeInstalled('a project that an installed package has made', () => {
  it('builds the example’s bytes and passes its tests, elsewhere and without that package', async () => {
    const { cwd, home, main } = await installPacked();
    mkdirSync(join(cwd, 'tictactoe/.git'), { recursive: true });
    const made = await startProgram(process.execPath, [main, 'init', 'tictactoe'], { cwd }).finished;
    expect(made).toMatchObject({ code: 0, stdout: expect.stringContaining('  cd tictactoe\n') });
    const project = join(scratchDirectory(), 'another place');
    cpSync(join(cwd, 'tictactoe'), project, { recursive: true });
    const bare = await startProgram(process.execPath, [main, 'build', 'rules.ts', 'a.wasm'], { cwd: project })
      .finished;
    expect(bare).toMatchObject({ code: 3, stderr: expect.stringContaining('run "npm install"') });
    rmSync(home, { recursive: true });

    // What `npm install` does, without a registry.
    const modules = join(project, 'node_modules');
    const { devDependencies } = JSON.parse(readFileSync(join(project, 'package.json'), 'utf8'));
    const tarball = `vendor/rulekeep-${manifest.version}.tgz`;
    const { assemblyscript } = manifest.devDependencies;
    expect(devDependencies).toEqual({ assemblyscript, rulekeep: `file:${tarball}` });
    symlinkSync(join(cwd, 'node_modules'), modules);
    expect(await startProgram('tar', ['-xzf', tarball], { cwd: project }).finished).toMatchObject({
      code: 0,
    });
    renameSync(join(project, 'package'), home);
    symlinkSync(join(PROJECT_ROOT, 'node_modules/assemblyscript'), join(modules, 'assemblyscript'));
    mkdirSync(join(modules, '.bin'));
    writeFileSync(join(modules, '.bin/rulekeep'), `#!/bin/sh\nexec node '${main}' "$@"`, { mode: 0o755 });
    // As a clone on Windows may have it.
    const rules = join(project, 'rules.ts');
    writeFileSync(rules, `\ufeff${readFileSync(rules, 'utf8').replaceAll('\n', '\r\n')}`);

    const tested = await startProgram('npm', ['test', '--', '--games', '1'], { cwd: project }).finished;
    expect(tested).toMatchObject({ code: 0, stdout: expect.stringContaining('4 vectors in 1 file passed') });
    expect(sha256(readFileSync(join(project, 'tictactoe.wasm')))).toBe(EXAMPLE_MODULE_SHA256);
    const [, guide] = /\]\((.+)\)/.exec(readFileSync(join(project, 'README.md'), 'utf8')) ?? [];
    expect(existsSync(join(project, guide))).toBe(true);
  });
});
