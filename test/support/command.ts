import { join } from 'node:path';
import { inject, onTestFinished } from 'vitest';
import { type CommandOptions, launch, listening, MAIN, type Running } from './program.js';

export { type CommandOptions, type Finished, MAIN, PROJECT_ROOT, type Running } from './program.js';

/** Starts any program, and kills it when the test ends. */
export function startProgram(program: string, args: string[], options?: CommandOptions): Running {
  const running = launch(program, args, options);
  onTestFinished(async () => void (await running.stop('SIGKILL')));
  return running;
}

/** A process this short ends before V8's optimizing compilers have earned what they cost. */
const SHORT_LIVED = ['--no-opt', '--liftoff-only'];

/** Starts an entry point that `test/setup/bundles.ts` has joined into a few files. */
export const startBundled = (path: string, args: string[], options?: CommandOptions) =>
  startProgram(
    process.execPath,
    [...SHORT_LIVED, join(inject('bundles'), path.replace(/\.ts$/, '.js')), ...args],
    options,
  );

export const startCommand = (args: string[], options?: CommandOptions) =>
  startBundled('dist/cli/main.js', args, options);

/** Starts the command from the files as they are shipped, for a test of what it loads. */
export const startShipped = (args: string[], options?: CommandOptions) =>
  startProgram(process.execPath, [MAIN, ...args], options);

/** Runs the built `rulekeep` command to its end. */
export const rulekeep = (args: string[], options?: CommandOptions) => startCommand(args, options).finished;

/** Runs `rulekeep serve` on a free port, and waits until it listens. */
export const serveCommand = (args: string[], options?: CommandOptions) =>
  listening(startCommand(['serve', ...(args.includes('--port') ? [] : ['--port', '0']), ...args], options));
