import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const PROJECT_ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

export interface CommandOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Uint8Array;
}

export interface Finished {
  code: number | null;
  stdout: string;
  stderr: string;
}

export interface Running {
  child: ChildProcess;
  finished: Promise<Finished>;
  /** Resolves once stdout or stderr matches, and fails if the process ends first. */
  waitFor(pattern: RegExp): Promise<RegExpExecArray>;
  stop(signal?: NodeJS.Signals): Promise<Finished>;
}

/** Starts any program, and kills it when the test ends. */
export function startProgram(program: string, args: string[], options: CommandOptions = {}): Running {
  const child = spawn(program, args, { cwd: options.cwd, env: { ...process.env, ...options.env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  child.stdin.on('error', () => {}).end(options.input);
  const finished = once(child, 'close').then(([code]) => ({ code, ...output }));
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => {
    child.kill(signal);
    return finished;
  };
  onTestFinished(async () => void (await stop('SIGKILL')));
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
      finished.then(({ stderr }) => reject(new Error(`ended before ${pattern}: ${stderr}`)), reject);
    });
  return { child, finished, waitFor, stop };
}

export const startCommand = (args: string[], options?: CommandOptions) =>
  startProgram(process.execPath, [MAIN, ...args], options);

/** Runs the built `rulekeep` command to its end. */
export const rulekeep = (args: string[], options?: CommandOptions) => startCommand(args, options).finished;

/** Runs `rulekeep serve` on a free port, and waits until it listens. */
export async function serveCommand(args: string[], options?: CommandOptions) {
  const running = startCommand(
    ['serve', ...(args.includes('--port') ? [] : ['--port', '0']), ...args],
    options,
  );
  const [, port] = await running.waitFor(/ws:\/\/[\d.]+:(\d+)/);
  return {
    ...running,
    port: Number(port),
    relayUrl: `ws://127.0.0.1:${port}`,
    httpUrl: `http://127.0.0.1:${port}`,
  };
}
