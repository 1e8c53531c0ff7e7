// The primary of `serve --workers`. It opens no store: it hands out connections, passes news between the workers, adds
// up their figures, and replaces one that ends.

import cluster from 'node:cluster';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT_CODES, Failure } from '../../shared/failure.js';
import type { Logger } from '../../shared/logger.js';
import { type ListenOptions, PortListener } from '../http/listener.js';
import { addFigures, type Figures, lastingFigures, processUse } from '../operator/figures.js';
import { Member } from './member.js';
import type { FromWorker } from './messages.js';

/** From one start of a worker to the next of its number, in case it ends again and again. */
const MIN_LIFE_MS = 1000;

export interface WorkerPlan {
  /** The program of a worker. */
  script: string;
  /** Plain data, which every worker gets. */
  settings: ListenOptions & { workers: number };
  logger: Logger;
}

export class Primary {
  private readonly members: Set<Member> = new Set();
  private ended: Partial<Figures> = {};
  /** One worker starts at a time. So the first alone makes or migrates the store, and a fault is told once. */
  private starts: Promise<unknown> = Promise.resolve();
  private startCount: number = 0;
  private port: number;
  private isStopping: boolean = false;
  /** Why the server ends, if nobody asked it to. A worker that gives an exit code has said why. */
  private fault: number | Failure | undefined;

  constructor(private readonly plan: WorkerPlan) {
    this.port = plan.settings.port;
  }

  /** Gives the exit code, once every worker has ended. */
  async run(stopped: Promise<void>): Promise<number> {
    const { script, settings } = this.plan;
    if (!cluster.isPrimary)
      throw new Failure('usage', 'another program runs this process as its worker; leave out --workers');
    cluster.setupPrimary({ exec: script, args: [], serialization: 'advanced' });
    void stopped.then(() => this.stop());
    const keeping = Array.from({ length: settings.workers }, (_, index) => this.keep(index + 1));
    void this.starts.then(() => this.isStopping || [...this.members][0]?.send({ is: 'all ready' }));
    await Promise.all(keeping);
    if (this.fault instanceof Failure) throw this.fault;
    return this.fault ?? 0;
  }

  private async keep(number: number): Promise<void> {
    while (!this.isStopping) {
      const starting = this.starts.then(() => this.start(number));
      this.starts = starting;
      const member = await starting;
      if (!member) return;
      const startedAtMs = performance.now();
      const end = await member.ended;
      this.members.delete(member);
      if (member.figures) this.ended = addFigures(this.ended, lastingFigures(member.figures));
      if (this.isStopping) {
        if (member.state === 'ready' && end !== 0) this.fail(`worker ${number} did not stop cleanly`, end);
        return;
      }
      this.plan.logger('warn', 'a worker has ended, and will be replaced', { worker: number, end });
      await sleep(Math.max(0, startedAtMs + MIN_LIFE_MS - performance.now()));
    }
  }

  private async start(number: number): Promise<Member | undefined> {
    if (this.isStopping) return undefined;
    const isFirst = this.startCount++ === 0;
    const member = new Member(async (message, from) => {
      if (message.is !== 'loaded') return this.hear(message, from);
      this.port ||= await this.freePort();
      from.send({ is: 'assignment', number, isFirst, settings: { ...this.plan.settings, port: this.port } });
    });
    this.members.add(member);
    if (await member.started)
      this.plan.logger('info', 'a worker has started', { worker: number, pid: member.pid });
    else if (!this.isStopping) this.fail(`worker ${number} could not start`, await member.ended);
    return member;
  }

  /** Chosen here, so that it stays the same even if all workers end at once. A fault is for the worker to meet and tell. */
  private async freePort(): Promise<number> {
    const probe = await PortListener.open(this.plan.settings).catch(() => undefined);
    await probe?.close();
    return probe?.endpoint.port ?? 0;
  }

  private async hear(message: FromWorker, from: Member): Promise<void> {
    const others = [...this.members].filter((member) => member !== from);
    if (message.is === 'news') for (const member of others) member.pass(message);
    if (message.is !== 'figures' || !message.wantsSum) return;
    await Promise.all(others.map((member) => member.report()));
    // Whatever a sum has once counted stays in a member's figures or in `ended`, so no counter runs backwards.
    const parts = [processUse(), ...[...this.members].map(({ figures }) => figures)];
    from.send({ is: 'sum', figures: parts.reduce(addFigures, this.ended) as Figures });
  }

  private fail(what: string, end: number | string): void {
    const hasSaidWhy = typeof end === 'number' && Object.values(EXIT_CODES).includes(end);
    this.fault ??= hasSaidWhy ? end : new Failure('unavailable', `${what}: it ended with ${end}`);
    this.stop();
  }

  private stop(): void {
    if (this.isStopping) return;
    this.isStopping = true;
    for (const member of this.members) member.stop();
  }
}
