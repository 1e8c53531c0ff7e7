// Runs the commands that an operator would run on a damaged store.

import { fileURLToPath } from 'node:url';
import type { Running } from '../../../test/support/program.js';
import { startProgram } from '../processes.js';
import { type Trial, unlessHung } from '../trial.js';

const HOST = fileURLToPath(new URL('command-host.ts', import.meta.url));
const END = /\0ended (\d+)\0$/;

export interface Said {
  /** The exit code, or the signal. */
  code: number | string | null;
  stdout: string;
  /** Both streams. */
  text: string;
}

/** Runs commands one after another in a process that it keeps, and holds each to a clear end. */
export class Operator {
  /** What is going on, for the report of a fault. */
  story: string = '';
  private host: Running | undefined;

  constructor(readonly trial: Trial) {}

  expect(holds: unknown, fault: string): void {
    this.trial.expect(holds, `${this.story}: ${fault}`);
  }

  async run(...args: string[]): Promise<Said> {
    if (!this.host?.isRunning())
      this.host = startProgram(this.trial, process.execPath, ['--import', 'tsx', HOST, this.trial.main]);
    const { child, output, finished } = this.host;
    Object.assign(output, { stdout: '', stderr: '' });
    child.stdin.write(`${JSON.stringify(args)}\n`);
    const ended = new Promise<Said['code']>((resolve) => {
      child.removeAllListeners('output').on('output', () => {
        const code = END.test(output.stderr) && END.exec(output.stdout.slice(-20))?.[1];
        if (code) resolve(Number(code));
      });
      finished.then(({ code }) => resolve(code ?? child.signalCode));
    });
    const code = await unlessHung(`${this.story}: rulekeep ${args[0]}`, ended).catch((error: unknown) => {
      child.kill('SIGKILL');
      throw error;
    });
    const [stdout, stderr] = [output.stdout.replace(END, ''), output.stderr.replace(END, '')];
    this.expect(typeof code === 'number', `${args[0]} died of ${code}: ${stderr}`);
    this.expect(!/\n\s+at /.test(stderr), `${args[0]} showed a stack trace: ${stderr}`);
    return { code, stdout, text: (args[0] === 'export' ? '' : stdout) + stderr };
  }

  /** Gives what the visitor found, or what the server said instead of starting. */
  async serve<T>(data: string, visit: (port: number) => Promise<T>): Promise<{ found?: T; said: Said }> {
    const ended = this.run('serve', '--host', '127.0.0.1', '--port', '0', '--data', data);
    const { child, output } = this.host as Running;
    const listening = new Promise<number>((resolve) => {
      child.on('output', () => {
        const port = /ws:\/\/[\d.]+:(\d+)\D/.exec(output.stdout)?.[1];
        if (port) resolve(Number(port));
      });
    });
    const port = await Promise.race([listening, ended]);
    if (typeof port !== 'number') return { said: port };
    const found = await visit(port).finally(() => child.kill('SIGTERM'));
    return { found, said: await ended };
  }
}
