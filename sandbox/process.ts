// A process for work that a stranger's module can make costly. A thread would not do: the memory of the engine's
// validator and compilers counts towards no limit of a thread, and ending the thread does not stop them.

import { type ChildProcess, fork } from 'node:child_process';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { headerOf, OVER_BOUND, REPLIES_FD } from './requests.js';

/** Resident memory, Node's own and a module's 128 MiB included. Of 512 MiB, it leaves the caller a quarter. */
export const MAX_PROCESS_BYTES = 384 * 1024 * 1024;

export interface ProcessOptions<Reply> {
  /** The path of a script that calls `answerRequests`. */
  script: string;
  maxBytes: number;
  onReply(reply: Reply): void;
  /** Called once, when the process has ended or could not start. */
  onEnd(end: { isOverBound: boolean; cause: string }): void;
}

/** It is killed once it passes its bound, ends with this process, and does not keep this process alive. */
export class BoundedProcess<Reply> {
  private readonly child: ChildProcess;
  private readonly ended: Promise<void>;

  constructor({ script, maxBytes, onReply, onEnd }: ProcessOptions<Reply>) {
    const guard = createRequire(import.meta.url).resolve('#dist/sandbox/guard.js');
    // It gets none of our settings and secrets, only what Node may need to find its own libraries.
    const { LD_LIBRARY_PATH, DYLD_LIBRARY_PATH } = process.env;
    // Each new instance of a module sets off a collection, and the heap is too small to be worth sharing out.
    const execArgv = ['--single-threaded-gc'];
    const options = { env: { LD_LIBRARY_PATH, DYLD_LIBRARY_PATH }, execArgv, windowsHide: true };
    const child = fork(guard, [script, String(maxBytes)], {
      ...options,
      stdio: ['pipe', 'pipe', 'ignore', 'ipc', 'pipe'],
    });
    this.child = child;
    let lastWords = '';
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (lastWords += text));
    // A write fails only if the process has ended, which is reported below.
    child.stdin?.on('error', () => {});
    let unfinished = '';
    this.replies?.setEncoding('utf8').on('data', (text: string) => {
      const [first, ...rest] = text.split('\n');
      const lines = [unfinished + first, ...rest];
      unfinished = lines.pop() ?? '';
      for (const line of lines) onReply(JSON.parse(line) as Reply);
    });
    this.ended = new Promise<string>((resolve) => {
      child.on('error', (error) => resolve(error.message));
      child.on('close', (code, signal) => resolve(lastWords || (signal ?? `exit code ${code}`)));
    }).then((cause) => onEnd({ isOverBound: cause === OVER_BOUND, cause }));
    for (const handle of this.handles()) handle?.unref();
  }

  /** `bytes` are not copied, and must stay as they are until the reply. */
  send(kind: number, bytes: Uint8Array): void {
    const { stdin } = this.child;
    // One system call, and so the reader is woken once.
    stdin?.cork();
    stdin?.write(headerOf(kind, bytes.length));
    stdin?.write(bytes);
    stdin?.uncork();
  }

  /** Resolves once its memory is free. */
  terminate(): Promise<void> {
    for (const handle of this.handles()) handle?.ref();
    this.child.kill('SIGKILL');
    return this.ended;
  }

  private get replies(): Socket | undefined {
    return this.child.stdio?.[REPLIES_FD] as Socket | undefined;
  }

  private handles(): (Pick<ChildProcess, 'ref' | 'unref'> | null | undefined)[] {
    const { child } = this;
    return [child, child.channel, child.stdin as Socket | null, child.stdout as Socket | null, this.replies];
  }
}
