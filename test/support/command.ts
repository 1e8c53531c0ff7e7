// The built `rulekeep` command, and other programs, for a test.
import { Readable, Writable } from 'node:stream';
import { onTestFinished } from 'vitest';
import type { Io } from '../../cli/io.js';
import { type CommandOptions, type Finished, launch, listening, MAIN, type Running } from './program.js';

export { type CommandOptions, type Finished, MAIN, PROJECT_ROOT, type Running } from './program.js';

/** Starts any program, and kills it when the test ends. */
export function startProgram(program: string, args: string[], options?: CommandOptions): Running {
  const running = launch(program, args, options);
  onTestFinished(async () => void (await running.stop('SIGKILL')));
  return running;
}

/** A process this short ends before V8's optimizing compilers have earned what they cost. */
const SHORT_LIVED = ['--no-opt', '--liftoff-only'];

/** Starts the command as a process. */
export const startCommand = (args: string[], options?: CommandOptions) =>
  startProgram(process.execPath, [...SHORT_LIVED, MAIN, ...args], options);

/** The same with the optimizers, for long work. */
export const startShipped = (args: string[], options?: CommandOptions) =>
  startProgram(process.execPath, [MAIN, ...args], options);

async function runHere(args: string[], input: string | Uint8Array = ''): Promise<Finished> {
  const { run }: typeof import('../../cli/run.js') = await import(MAIN.replace(/main\.js$/, 'run.js'));
  const [stdout, stderr, cleanUps]: [Buffer[], Buffer[], (() => void)[]] = [[], [], []];
  const into = (chunks: Buffer[]) =>
    new Writable({ write: (chunk, _encoding, done) => void (chunks.push(chunk) && done()) });
  const io: Io = {
    stdin: Readable.from([Buffer.from(input)], { objectMode: false }),
    stdout: into(stdout),
    stderr: into(stderr),
    stopSignal: () => new Promise(() => {}),
    exit: () => {
      throw new Error('no signal was sent');
    },
    onExit: (cleanUp) => cleanUps.push(cleanUp),
  };
  const code = await run(args, io);
  for (const cleanUp of cleanUps) cleanUp();
  return { code, stdout: String(Buffer.concat(stdout)), stderr: String(Buffer.concat(stderr)) };
}

/** The data directories of the commands that are running in this process. */
const inUse = new Set<string>();

/**
 * Runs the command to its end, in this process. It gets a process of its own if it needs variables or a working
 * directory, or if it races another command for a store.
 */
export function rulekeep(args: string[], options: CommandOptions = {}) {
  const data = args.find((_, index) => args[index - 1] === '--data') ?? '';
  if (options.env || options.cwd || inUse.has(data)) return startCommand(args, options).finished;
  if (data) inUse.add(data);
  return runHere(args, options.input).finally(() => inUse.delete(data));
}

/** Runs `rulekeep serve` on a free port, and waits until it listens. */
export const serveCommand = (args: string[], options?: CommandOptions) =>
  listening(startCommand(['serve', ...(args.includes('--port') ? [] : ['--port', '0']), ...args], options));
