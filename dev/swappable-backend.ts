import { cp, rm } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import type { HttpRefusal } from '../blossom/http/refusal.js';
import { type Backend, openBackend } from '../server/backend.js';
import type { Listener } from '../server/http/listener.js';
import type { OwnUrls } from '../server/http/own-urls.js';
import type { BackendOptions, Extension } from '../server/parts.js';
import { Failure } from '../shared/failure.js';
import { type ClockState, MACHINE_TIME } from './clock.js';
import { copyStores } from './data-directories.js';
import { HttpTap } from './faults/http-tap.js';
import { SocketTap, type TapContext } from './faults/socket-tap.js';
import { Commentary } from './log/commentary.js';
import { plantSeed, type Seed } from './seed/seed.js';

export interface SwapOptions {
  listener: Listener;
  urls: OwnUrls;
  /** Ours alone, and removed by the caller. */
  scratch: string;
  seed: Seed;
  context: TapContext;
  backendOptions: Omit<BackendOptions, 'data'>;
}

interface Instance {
  backend: Backend;
  http: HttpTap;
  commentary: Commentary;
  /** Absent for a directory that the user named, which is never removed. */
  throwaway: string | undefined;
}

const MAX_SNAPSHOTS = 1000;

/** The backend behind the port. A store never gives up what is permanent, so going back means a new one. */
export class SwappableBackend {
  private current: Instance | undefined;
  private readonly snapshots: Map<number, ClockState> = new Map();
  private turn: Promise<unknown> = Promise.resolve();
  private forked: string | undefined;
  private stores: number = 0;
  private connections: number = 0;
  private isClosed: boolean = false;

  constructor(private readonly options: SwapOptions) {}

  get snapshotIds(): number[] {
    return [...this.snapshots.keys()];
  }

  get openConnections(): number {
    return this.current?.backend.relay.stats.connections ?? 0;
  }

  get keepsData(): boolean {
    return this.current !== undefined && this.current.throwaway === undefined;
  }

  /** What `fork` brings is kept, so that a reset goes back to the same fork and needs no network. */
  start(namedData: string | undefined, fork: Extension | undefined): Promise<void> {
    return this.inTurn(async () => {
      this.current = await this.open(namedData, undefined, fork);
      if (fork) {
        this.forked = join(this.options.scratch, 'fork');
        await copyStores(this.current.backend.stores, this.forked);
      }
      this.serve(this.current);
    });
  }

  snapshot(): Promise<number> {
    return this.inTurn(async () => {
      const id = this.snapshots.size + 1;
      if (id > MAX_SNAPSHOTS) {
        throw new Failure(
          'usage',
          `there are ${MAX_SNAPSHOTS} snapshots already; one can be reverted to many times`,
        );
      }
      const { state } = this.options.context.clock;
      await rm(this.snapshotPath(id), { recursive: true, force: true });
      await copyStores((this.current as Instance).backend.stores, this.snapshotPath(id));
      this.snapshots.set(id, state);
      this.options.context.log.note(`took snapshot ${id}`);
      return id;
    });
  }

  revert(id: number): Promise<void> {
    return this.inTurn(async () => {
      const clock = this.snapshots.get(id);
      if (clock) return this.replace(this.snapshotPath(id), clock, `reverted to snapshot ${id}`);
      const known =
        this.snapshots.size === 0 ? 'none was taken' : `the ids run from 1 to ${this.snapshots.size}`;
      throw new Failure('usage', `there is no such snapshot: ${known}`);
    });
  }

  reset(): Promise<void> {
    return this.inTurn(() => this.replace(this.forked, MACHINE_TIME, 'reset to the seed'));
  }

  disconnect(): void {
    this.current?.backend.relay.dropConnections(() => true);
  }

  /** Waits for a swap that is under way. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.turn;
    // Without handlers no request reaches a closed store, and the listener cuts what is still open at once.
    this.options.listener.serve(undefined);
    if (this.current) await this.dispose(this.current);
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    if (this.isClosed) return Promise.reject(new Failure('usage', 'this backend has been closed'));
    const result = this.turn.then(work);
    this.turn = result.catch(() => {});
    return result;
  }

  private snapshotPath(id: number): string {
    return join(this.options.scratch, `snapshot-${id}`);
  }

  private async open(
    namedData: string | undefined,
    snapshot: string | undefined,
    fork?: Extension,
  ): Promise<Instance> {
    const { scratch, backendOptions, context, seed, urls } = this.options;
    const data = namedData ?? join(scratch, `store-${++this.stores}`);
    if (snapshot) await cp(snapshot, data, { recursive: true });
    const refusals = new WeakMap<IncomingMessage, HttpRefusal>();
    const commentary = new Commentary(() => backend.stores, context);
    const backend: Backend = await openBackend(
      {
        ...backendOptions,
        data,
        keepsNoAccount: true,
        tap: (socket) => new SocketTap(socket, ++this.connections, context, commentary.follow),
        onBlobRefusal: (request, refusal) => refusals.set(request, refusal),
        extensions: [
          async (parts) => void (snapshot ?? (await plantSeed(seed, parts))),
          ...(fork ? [fork] : []),
          ...(backendOptions.extensions ?? []),
        ],
      },
      urls,
    );
    return {
      backend,
      commentary,
      http: new HttpTap(backend, context, refusals),
      throwaway: namedData === undefined ? data : undefined,
    };
  }

  private serve(instance: Instance): void {
    this.current = instance;
    this.options.listener.serve(instance.http);
  }

  /** The new backend is ready before the old one goes, so the port never refuses and a failure changes nothing. */
  private async replace(snapshot: string | undefined, clock: ClockState, summary: string): Promise<void> {
    const { context } = this.options;
    const old = this.current as Instance;
    const oldClock = context.clock.state;
    // Before the seed is planted, since the clock decides what has expired.
    context.clock.state = clock;
    this.serve(
      await this.open(undefined, snapshot).catch((error: unknown) => {
        context.clock.state = oldClock;
        throw error;
      }),
    );
    context.faults.clear();
    context.log.note(
      old.throwaway ? summary : `${summary}; the data directory stays as it is, and nothing more is kept`,
    );
    await this.dispose(old);
  }

  private async dispose({ backend, http, commentary, throwaway }: Instance): Promise<void> {
    http.cut();
    await backend.drain();
    await commentary.close();
    await backend.close();
    if (throwaway) await rm(throwaway, { recursive: true, force: true });
  }
}
