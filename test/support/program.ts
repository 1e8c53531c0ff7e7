// Child processes for the tests and the benchmarks.
import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Characters of each stream. What comes after them is dropped. */
const MAX_KEPT_OUTPUT = 64_000_000;

export interface CommandOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Uint8Array;
  /** Leaves stdin open, for the caller to write to and to end. */
  keepsInput?: boolean;
}

export interface Finished {
  /** Null after a signal, which `child.signalCode` names. */
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  finished: Promise<Finished>;
  isRunning(): boolean;
  /** Resolves once stdout or stderr matches, and fails if the process ends first. */
  waitFor(pattern: RegExp): Promise<RegExpExecArray>;
  stop(signal?: NodeJS.Signals): Promise<Finished>;
}

const children = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of children) child.kill();
});

/** Starts any program. It ends with this process at the latest. */
export function launch(program: string, args: readonly string[], options: CommandOptions = {}): Running {
  // The caller's own settings must not point a command at a real store or relay.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('RULEKEEP_'));
  const env = { ...Object.fromEntries(inherited), ...options.env };
  const child = spawn(program, args, { cwd: options.cwd, env });
  children.add(child.on('close', () => children.delete(child)));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      if (output[name].length < MAX_KEPT_OUTPUT) output[name] += text;
      child.emit('output');
    });
  }
  child.stdin.on('error', () => {});
  if (options.input !== undefined) child.stdin.write(options.input);
  if (!options.keepsInput) child.stdin.end();
  const finished = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return finished;
  };
  const waitFor = (pattern: RegExp) =>
    new Promise<RegExpExecArray>((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(output.stdout + output.stderr);
        if (!match) return;
        child.off('output', look);
        resolve(match);
      };
      child.on('output', look);
      look();
      finished.then(({ code, stderr }) => {
        reject(new Error(`ended with ${code ?? child.signalCode} before ${pattern}: ${stderr}`));
      }, reject);
    });
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  return { child, output, finished, isRunning, waitFor, stop };
}

/** Starts the built `rulekeep` command. */
export const launchCommand = (args: readonly string[], options?: CommandOptions) =>
  launch(process.execPath, [MAIN, ...args], options);

/** Waits until `serve` or `dev` has printed its address. */
export async function listening(running: Running) {
  const [, port] = await running.waitFor(/ws:\/\/[\d.]+:(\d+)\D/);
  return {
    ...running,
    port: Number(port),
    relayUrl: `ws://127.0.0.1:${port}`,
    httpUrl: `http://127.0.0.1:${port}`,
  };
}
