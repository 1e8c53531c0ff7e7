// Compiles the example module from AssemblyScript into dist/examples/.

import { execFileSync } from 'node:child_process';
import { mkdir, readdir, rename, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const HERE = dirname(fileURLToPath(import.meta.url));
const OUTPUT = join(HERE, '../../dist/examples/tictactoe.wasm');

// Paths are relative to --baseDir, so the bytes do not depend on where the checkout is.
const ARGUMENTS: readonly string[] = [
  'assembly/exports.ts',
  ...['--baseDir', HERE],
  ...['--runtime', './assembly/arena', '--stackSize', '0'],
  // Without `abort`, the module imports nothing and a failed assertion is a trap.
  ...['--use', 'abort='],
  ...['--initialMemory', '2048', '--maximumMemory', '2048'],
  ...['--optimizeLevel', '2', '--shrinkLevel', '0'],
];

async function modifiedAt(path: string): Promise<number> {
  return (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;
}

async function isUpToDate(): Promise<boolean> {
  const sources = (await readdir(HERE, { recursive: true })).map((name) => join(HERE, name));
  const inputs = await Promise.all([...sources, join(HERE, '../../package.json')].map(modifiedAt));
  return (await modifiedAt(OUTPUT)) > Math.max(...inputs);
}

async function compile(): Promise<void> {
  const compiler = fileURLToPath(import.meta.resolve('assemblyscript/bin/asc.js'));
  await mkdir(dirname(OUTPUT), { recursive: true });
  const partial = `${OUTPUT}.${process.pid}`;
  // V8 would spend far longer on optimizing the compiler than the compiler runs.
  const command = ['--liftoff-only', '--enable-source-maps', compiler, ...ARGUMENTS, '--outFile', partial];
  execFileSync(process.execPath, command, { stdio: 'inherit' });
  await rename(partial, OUTPUT);
}

if (!(await isUpToDate())) await compile();
