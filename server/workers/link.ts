// A worker's end of the line to its primary, and through that to the other workers.

import cluster from 'node:cluster';
import { EventEmitter, once } from 'node:events';
import { Batcher } from '../../relay/batcher.js';
import type { LogWatcher, Siblings } from '../../relay/store/event-log.js';
import type { Figures } from '../operator/figures.js';
import type { Assignment, FromWorker, ToWorker } from './messages.js';

/** Resolves once the system has taken the message, so a sender cannot outrun the primary. */
function send(message: FromWorker): Promise<void> {
  return new Promise((resolve) => process.send?.(message, () => resolve()));
}

export class WorkerLink implements Siblings {
  /** Each message, under what it `is`. */
  private readonly inbox: EventEmitter = new EventEmitter();
  readonly stopped: Promise<unknown> = once(this.inbox, 'stop');

  constructor() {
    process.on('message', (message: ToWorker) => this.inbox.emit(message.is, message));
    // The primary was killed, and so is the server. Node's own answer, an exit, can wait for ever on a thread that writes.
    cluster.worker?.once('disconnect', () => process.kill(process.pid, 'SIGKILL'));
  }

  async assignment<Settings>(): Promise<Assignment<Settings>> {
    const [[assignment]] = await Promise.all([once(this.inbox, 'assignment'), send({ is: 'loaded' })]);
    return assignment;
  }

  /** Resolves, in one worker and only once, when all of them serve. */
  async ready(): Promise<void> {
    await Promise.all([once(this.inbox, 'all ready'), send({ is: 'ready' })]);
  }

  tell(ephemeral?: string): Promise<void> {
    return send({ is: 'news', ephemeral });
  }

  listen(watcher: LogWatcher): void {
    this.inbox.on('news', ({ ephemeral }) => (ephemeral ? watcher.ephemeral(ephemeral) : watcher.grown()));
  }

  /** Reports this worker's figures whenever they are asked for. What it returns gives the sum over all workers. */
  share(own: () => Figures): () => Promise<Figures> {
    const report = (wantsSum: boolean): Promise<void> => send({ is: 'figures', figures: own(), wantsSum });
    this.inbox.on('report', () => report(false));
    const sums = new Batcher<void, Figures>(async (calls) => {
      const [[{ figures }]] = await Promise.all([once(this.inbox, 'sum'), report(true)]);
      return calls.map(() => figures);
    });
    return () => sums.add();
  }

  /** Lets the process end. */
  close(): void {
    process.channel?.unref();
  }
}
