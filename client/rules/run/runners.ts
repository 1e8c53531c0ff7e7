// Runs many short jobs on modules, in a few sandboxes that are kept between them.

import { type Host, hostOver } from '../../../shared/module/host.js';
import { type Sandbox, type SpawnWorker, WatchedWorker } from '../../../shared/module/worker.js';
import { Semaphore } from '../../../shared/semaphore.js';

interface Module {
  digest: string;
  bytes: Uint8Array;
}

interface Runner {
  digest: string;
  worker: WatchedWorker;
  /** Its process has ended at least once: by a trap, a timeout or its memory bound. */
  hasFailed: boolean;
}

/** Only compiled code outlasts a job. Each gets a new instance, which knows nothing of the jobs before it. */
export class Runners {
  /** One for each free place, with the sandbox that its last job has left there. */
  private readonly idle: (Runner | undefined)[];
  private readonly places: Semaphore;

  constructor(
    private readonly sandbox: Omit<Sandbox, 'signal'>,
    count: number,
  ) {
    this.idle = Array.from({ length: count }, () => undefined);
    this.places = new Semaphore<[]>(count, []);
  }

  /** `job` may be called twice. */
  run<T>(module: Module, job: (host: Host) => Promise<T>): Promise<T> {
    return this.places.run(() => this.runNow(module, job));
  }

  /** Once every job has ended. */
  async close(): Promise<void> {
    await Promise.all(this.idle.map((runner) => runner?.worker.close()));
  }

  private async runNow<T>(module: Module, job: (host: Host) => Promise<T>): Promise<T> {
    const loaded = this.idle.findIndex((runner) => runner?.digest === module.digest);
    let [runner] = this.idle.splice(Math.max(loaded, 0), 1);
    try {
      if (runner?.digest === module.digest && !runner.hasFailed) {
        runner.worker.renew();
        const result = job(hostOver(runner.worker));
        await result.catch(() => {});
        // What earlier jobs left in the process may have ended it, so only a new one can be believed.
        if (!runner.hasFailed) return await result;
      }
      await runner?.worker.close();
      runner = this.open(module);
      return await job(hostOver(runner.worker));
    } finally {
      this.idle.push(runner);
    }
  }

  private open({ digest, bytes }: Module): Runner {
    const spawn: SpawnWorker = (onReply) => {
      const child = this.sandbox.spawn(onReply);
      const terminate = (): unknown => {
        runner.hasFailed = true;
        return child.terminate();
      };
      return { postMessage: (request) => child.postMessage(request), terminate };
    };
    const runner = { digest, worker: new WatchedWorker({ ...this.sandbox, spawn }, bytes), hasFailed: false };
    return runner;
  }
}
