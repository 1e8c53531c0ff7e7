// Compiles the example module into dist/examples/, with the built command, unless it is up to date.

import { execFileSync } from 'node:child_process';
import { mkdir, readdir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const RULES = 'examples/tictactoe/rules.ts';
const OUTPUT = join(ROOT, 'dist/examples/tictactoe.wasm');

async function modifiedAt(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;
}

const kernel = (await readdir(join(ROOT, 'kernel'))).map((name) => `kernel/${name}`);
const inputs = [RULES, ...kernel, 'publisher/init/compile.ts', 'package.json'];
const changedAt = Math.max(...(await Promise.all(inputs.map((path) => modifiedAt(join(ROOT, path))))));
if ((await modifiedAt(OUTPUT)) <= changedAt) {
  await mkdir(dirname(OUTPUT), { recursive: true });
  const command = ['dist/cli/main.js', 'build', RULES, OUTPUT];
  // Standard output is left to `npm pack`, which prints the tarball's name there.
  execFileSync(process.execPath, command, { cwd: ROOT, stdio: ['ignore', 'ignore', 'inherit'] });
}
