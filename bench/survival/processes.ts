// The commands and servers of a trial, which end with it and may not hang.

import { launch, listening, type Running } from '../../test/support/program.js';
import { countOf, cpuSeconds, memoryMib } from '../proc.js';
import { type Trial, unlessHung, until } from './trial.js';

/** A child process that ends with its trial, and whose waits count a hang as a fault. */
export function startProgram(trial: Trial, program: string, args: readonly string[]): Running {
  const running = launch(program, args, { keepsInput: true });
  const stop: Running['stop'] = (signal) => unlessHung(`the end after ${signal}`, running.stop(signal));
  trial.atEnd(() => stop('SIGKILL'));
  return { ...running, stop, waitFor: (pattern) => unlessHung(`${pattern}`, running.waitFor(pattern)) };
}

export function start(trial: Trial, args: readonly string[], nodeFlags: readonly string[] = []): Running {
  return startProgram(trial, process.execPath, [...nodeFlags, trial.main, ...args]);
}

/** The exit code, or the signal that ended it. */
export async function endOf({ child, finished }: Running, what: string): Promise<number | string | null> {
  return (await unlessHung(what, finished)).code ?? child.signalCode;
}

/** Runs a rulekeep command to its end. */
export async function run(
  trial: Trial,
  args: readonly string[],
  nodeFlags: readonly string[] = [],
): Promise<{ code: number | string | null; output: string }> {
  const program = start(trial, args, nodeFlags);
  const code = await endOf(program, `rulekeep ${args[0]}`);
  return { code, output: program.output.stdout + program.output.stderr };
}

export async function expectCleanCheck(
  trial: Trial,
  data: string,
  when: string,
  flags: string[] = [],
): Promise<void> {
  const { code, output } = await run(trial, ['check', '--data', data, ...flags]);
  trial.expect(code === 0, `check ended with ${code} ${when}: ${output}`);
}

/** `rulekeep serve` on a free port of loopback, with open uploads. */
export class Server {
  private killedWorkers: number = 0;

  static async start(
    trial: Trial,
    data: string,
    flags: readonly string[] = [],
    nodeFlags: readonly string[] = [],
  ): Promise<Server> {
    const serve = ['serve', '--host', '127.0.0.1', '--port', '0', '--data', data, '--publisher', 'any'];
    const program = start(trial, [...serve, ...flags], nodeFlags);
    return new Server(program, (await listening(program)).port);
  }

  private constructor(
    readonly program: Running,
    readonly port: number,
  ) {}

  get stderr(): string {
    return this.program.output.stderr;
  }

  /** The ids of the workers that serve now, if it has any. */
  get workers(): number[] {
    const lines = this.stderr.matchAll(/a worker has (?:started|ended.*?) worker=(\d+)(?: pid=(\d+))?/g);
    const latest = new Map([...lines].map(([, number, pid]) => [number, pid]));
    return [...latest.values()].flatMap((pid) => (pid ? Number(pid) : []));
  }

  /** Resolves once it is replaced, and says whether the others have lived on. */
  async killWorker(pid: number): Promise<boolean> {
    const before = this.workers;
    process.kill(pid, 'SIGKILL');
    this.killedWorkers++;
    await until('the worker is replaced', () => {
      return !this.workers.includes(pid) && this.workers.length === before.length;
    });
    return before.every((other) => other === pid || this.workers.includes(other));
  }

  private sum(read: (pid: number | undefined) => number): number {
    return [this.program.child.pid, ...this.workers].reduce<number>((total, pid) => total + read(pid), 0);
  }

  /** Resident memory without mapped files, which the kernel takes back when it needs to. */
  memoryMib(): number {
    return this.sum((pid) => memoryMib(pid, 'RssAnon') || 0);
  }

  handles(): number {
    return this.sum((pid) => countOf(pid, 'fd'));
  }

  threads(): number {
    return this.sum((pid) => countOf(pid, 'task'));
  }

  cpuSeconds(): number {
    return this.program.isRunning() ? cpuSeconds(this.program.child.pid) : Number.NaN;
  }

  /** It must still be running, must stop on SIGTERM, and must have printed no stack trace. */
  async expectCleanStop(trial: Trial): Promise<void> {
    const wasRunning = this.program.isRunning();
    this.program.child.kill('SIGTERM');
    const code = await endOf(this.program, 'the end after SIGTERM');
    trial.expect(wasRunning && code === 0, `the server ended with ${code}: ${this.stderr.slice(-500)}`);
    const ends = this.stderr.match(/a worker has ended.*/g) ?? [];
    trial.expect(ends.length === this.killedWorkers, `a worker ended by itself: ${ends.at(-1)}`);
    const trace = /.*\n\s+at .*/.exec(this.stderr)?.[0];
    trial.expect(!trace, `the server printed a stack trace: ${trace}`);
  }
}
