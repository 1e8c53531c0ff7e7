// One worker process, as its primary sees it.

import cluster, { type Worker } from 'node:cluster';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../shared/failure.js';
import { MIB } from '../../shared/limit.js';
import type { Figures } from '../operator/figures.js';
import type { FromWorker, News, ToWorker } from './messages.js';

/** A worker that has left so much unread misses further news. It still finds stored events in the log. */
const MAX_UNREAD_BYTES: number = 16 * MIB;
const MESSAGE_BYTES = 512;
/** After this, a worker that stands still counts with its last figures. */
const MAX_REPORT_MS = 2000;

/** Node forgets a connection whose worker dies as it is handed over, and the client would wait for ever. */
function closeLastHandoverAtEnd({ process: child }: Worker): void {
  const send = child.send?.bind(child) as (...args: unknown[]) => boolean;
  let last: { close?(): void } | undefined;
  child.send = (...args: unknown[]): boolean => {
    if (args[1] && typeof args[1] === 'object') last = args[1];
    return send(...args);
  };
  child.once('exit', () => last?.close?.());
}

export class Member {
  state: 'loading' | 'starting' | 'ready' = 'loading';
  /** The latest that it has reported. */
  figures: Figures | undefined;
  /** False if it ends before it serves. */
  readonly started: Promise<boolean>;
  /** The exit code, or else the signal or the error. */
  readonly ended: Promise<number | string>;
  private readonly worker: Worker = cluster.fork();
  private unreadBytes: number = 0;
  private reporting: Promise<unknown> | undefined;
  private onReport: () => void = () => {};

  constructor(hear: (message: FromWorker, from: Member) => void) {
    const { worker } = this;
    closeLastHandoverAtEnd(worker);
    this.ended = new Promise((resolve) => {
      worker.once('exit', (code, signal) => resolve(code ?? signal));
      // With a process id it is a message that came too late, and the exit follows.
      worker.on('error', (error) => this.pid === undefined && resolve(messageOf(error)));
    });
    this.started = new Promise((resolve) => {
      void this.ended.then(() => resolve(false));
      worker.on('message', (message: FromWorker) => {
        if (message.is === 'loaded') this.state = 'starting';
        if (message.is === 'ready') {
          this.state = 'ready';
          resolve(true);
        }
        if (message.is === 'figures') {
          this.figures = message.figures;
          if (!message.wantsSum) this.onReport();
        }
        hear(message, this);
      });
    });
  }

  get pid(): number | undefined {
    return this.worker.process.pid;
  }

  send(message: ToWorker, onSent: () => void = () => {}): void {
    if (this.worker.isConnected()) this.worker.send(message, onSent);
  }

  pass(news: News): void {
    if (this.state === 'loading' || this.unreadBytes > MAX_UNREAD_BYTES) return;
    const bytes = MESSAGE_BYTES + (news.ephemeral?.length ?? 0);
    this.unreadBytes += bytes;
    this.send(news, () => {
      this.unreadBytes -= bytes;
    });
  }

  /** Brings `figures` up to date. One that has not answered is neither asked nor waited for again until it has. */
  async report(): Promise<void> {
    if (this.state !== 'ready') return;
    this.reporting ??= new Promise<void>((resolve) => {
      this.onReport = (): void => {
        this.reporting = undefined;
        resolve();
      };
      void sleep(MAX_REPORT_MS, undefined, { ref: false }).then(resolve);
      this.send({ is: 'report' });
    });
    await this.reporting;
  }

  stop(): void {
    if (this.state === 'loading') this.worker.process.kill('SIGKILL');
    else this.send({ is: 'stop' });
  }
}
