import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { type Trial, unlessHung, until } from './trial.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const MAX_KEPT_OUTPUT = 4_000_000;

/** A child process that ends with its trial. */
export class Program {
  stdout: string = '';
  stderr: string = '';
  readonly child: ChildProcess;
  /** The exit code, or the signal that ended it. */
  readonly ended: Promise<number | string>;

  constructor(trial: Trial, program: string, args: readonly string[]) {
    // The caller's own settings must not point a command at a real store or relay.
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !name.startsWith('RULEKEEP_')),
    );
    this.child = spawn(program, args, { env });
    for (const name of ['stdout', 'stderr'] as const) {
      this.child[name]?.setEncoding('utf8').on('data', (text: string) => {
        if (this[name].length < MAX_KEPT_OUTPUT) this[name] += text;
      });
    }
    this.child.stdin?.on('error', () => {});
    this.ended = once(this.child, 'close').then(([code, signal]) => code ?? signal);
    trial.atEnd(() => this.stop('SIGKILL'));
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  stop(signal: NodeJS.Signals): Promise<number | string> {
    this.child.kill(signal);
    return unlessHung(`the end after ${signal}`, this.ended);
  }

  async waitFor(pattern: RegExp): Promise<RegExpExecArray> {
    await until(`the output matches ${pattern}`, () => pattern.test(this.stdout) || !this.isRunning, 5);
    const match = pattern.exec(this.stdout);
    if (!match) throw new Error(`ended with ${await this.ended} before ${pattern}: ${this.stderr}`);
    return match;
  }
}

export function start(trial: Trial, args: readonly string[]): Program {
  return new Program(trial, process.execPath, [MAIN, ...args]);
}

/** Runs a rulekeep command to its end. */
export async function run(
  trial: Trial,
  args: readonly string[],
): Promise<{ code: number | string; output: string }> {
  const program = start(trial, args);
  const code = await unlessHung(`rulekeep ${args[0]}`, program.ended);
  return { code, output: program.stdout + program.stderr };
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
export class Server extends Program {
  port: number = 0;

  static async start(
    trial: Trial,
    data: string,
    flags: readonly string[] = [],
    nodeFlags: readonly string[] = [],
  ): Promise<Server> {
    const serve = ['serve', '--host', '127.0.0.1', '--port', '0', '--data', data, '--publisher', 'any'];
    const server = new Server(trial, process.execPath, [...nodeFlags, MAIN, ...serve, ...flags]);
    server.port = Number((await server.waitFor(/ws:\/\/127\.0\.0\.1:(\d+)/))[1]);
    return server;
  }

  /** Resident memory without mapped files, which the kernel takes back when it needs to. */
  memoryMib(): number {
    return Number(/RssAnon:\s+(\d+)/.exec(this.readProc('status'))?.[1] ?? 0) / 1024;
  }

  handles(): number {
    return readdirSync(`/proc/${this.child.pid}/fd`).length;
  }

  threads(): number {
    return readdirSync(`/proc/${this.child.pid}/task`).length;
  }

  cpuSeconds(): number {
    const [user, system] = this.readProc('stat').split(') ')[1]?.split(' ').slice(11, 13) ?? [];
    return (Number(user) + Number(system)) / 100;
  }

  /** It must still be running, must stop on SIGTERM, and must have printed no stack trace. */
  async expectCleanStop(trial: Trial): Promise<void> {
    const wasRunning = this.isRunning;
    const code = await this.stop('SIGTERM');
    trial.expect(wasRunning && code === 0, `the server ended with ${code}: ${this.stderr.slice(-500)}`);
    const trace = /.*\n\s+at .*/.exec(this.stderr)?.[0];
    trial.expect(!trace, `the server printed a stack trace: ${trace}`);
  }

  private readProc(name: string): string {
    return this.isRunning ? readFileSync(`/proc/${this.child.pid}/${name}`, 'utf8') : '';
  }
}
