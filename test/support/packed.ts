import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROJECT_ROOT, startProgram } from './command.js';
import { describeSlow, findProgram } from './requirements.js';
import { scratchDirectory } from './scratch.js';

export const manifest = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));

/** A suite that puts the package into a project of its own. */
export const describeInstalled = (title: string, suite: () => void) =>
  describeSlow('npm', findProgram('npm'), title, suite);

/** The files that `npm pack` takes, beside the production dependencies alone. It needs no registry. */
export async function installPacked(cwd = scratchDirectory()) {
  const copy = scratchDirectory();
  for (const name of ['README.md', 'LICENSE']) cpSync(join(PROJECT_ROOT, name), join(copy, name));
  // Packing runs `prepare`, which would rebuild `dist` under the other tests.
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  for (const name of manifest.files.filter((name: string) => !name.includes('dist/')))
    cpSync(join(PROJECT_ROOT, name), join(copy, name), { recursive: true });
  const { stdout } = await startProgram('npm', ['pack', '--silent'], { cwd: copy }).finished;
  const home = join(cwd, 'node_modules', 'rulekeep');
  mkdirSync(home, { recursive: true });
  await startProgram('tar', ['-xzf', join(copy, stdout.trim()), '-C', home, '--strip-components=1']).finished;
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })) {
    mkdirSync(dirname(join(cwd, 'node_modules', name)), { recursive: true });
    symlinkSync(join(PROJECT_ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  }
  return { cwd, home, main: join(home, manifest.bin.rulekeep) };
}
