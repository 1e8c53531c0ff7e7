// Replaces the stores behind the port, to reset them or to go back to a snapshot.

import { cp, rm } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import type { HttpRefusal } from '../blossom/http/refusal.js';
import { type Backend, openBackend } from '../server/backend.js';
import type { PortListener } from '../server/http/listener.js';
import type { OwnUrls } from '../server/http/own-urls.js';
import type { BackendOptions, Extension } from '../server/parts.js';
import { Failure } from '../shared/failure.js';
import { type ClockState, MACHINE_TIME } from './clock.js';
import { COMPANY_ADDRESS, type Company } from './company/company.js';
import type { OpponentScript } from './company/script.js';
import { companyTap } from './company/tap.js';
import type { SeatedCompany } from './company/visit.js';
import { copyStores } from './data-directories.js';
import { HttpTap } from './faults/http-tap.js';
import { SocketTap, type TapContext } from './faults/socket-tap.js';
import { Commentary } from './log/commentary.js';
import { plantSeed, type Seed } from './seed/seed.js';

export interface SwapOptions {
  listener: PortListener;
  urls: OwnUrls;
  /** Ours alone, and removed by the caller. */
  scratch: string;
  seed: Seed;
  company: Company;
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

/** What a snapshot holds beside the stores. */
interface Controls {
  clock: ClockState;
  script: OpponentScript;
}

const MAX_SNAPSHOTS = 1000;

/** The backend behind the port. A store never gives up what is permanent, so going back means a new one. */
export class SwappableBackend {
  private current: Instance | undefined;
  private readonly snapshots: Map<number, Controls> = new Map();
  private turn: Promise<unknown> = Promise.resolve();
  private visit: SeatedCompany | undefined;
  private forked: string | undefined;
  private stores: number = 0;
  private connections: number = 0;
  private isClosed: boolean = false;

  constructor(private readonly options: SwapOptions) {}

  get snapshotIds(): number[] {
    return [...this.snapshots.keys()];
  }

  get openConnections(): number {
    return Math.max(0, (this.current?.backend.relay.stats.connections ?? 0) - (this.visit?.isOnline ? 1 : 0));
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
      await this.seatCompany();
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
      const { controls } = this;
      await rm(this.snapshotPath(id), { recursive: true, force: true });
      await copyStores((this.current as Instance).backend.stores, this.snapshotPath(id));
      this.snapshots.set(id, controls);
      this.options.context.log.note(`took snapshot ${id}`);
      return id;
    });
  }

  revert(id: number): Promise<void> {
    return this.inTurn(async () => {
      const controls = this.snapshots.get(id);
      if (controls) return this.replace(this.snapshotPath(id), controls, `reverted to snapshot ${id}`);
      const known =
        this.snapshots.size === 0 ? 'none was taken' : `the ids run from 1 to ${this.snapshots.size}`;
      throw new Failure('usage', `there is no such snapshot: ${known}`);
    });
  }

  reset(): Promise<void> {
    const controls = { clock: MACHINE_TIME, script: this.options.company.firstScript };
    return this.inTurn(() => this.replace(this.forked, controls, 'reset to the seed'));
  }

  disconnect(): void {
    this.current?.backend.relay.dropConnections((address) => address !== COMPANY_ADDRESS);
  }

  /** Waits for a swap that is under way. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.turn;
    await this.visit?.close();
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

  private get controls(): Controls {
    return { clock: this.options.context.clock.state, script: this.options.company.script };
  }

  private set controls({ clock, script }: Controls) {
    this.options.context.clock.state = clock;
    this.options.company.script = script;
  }

  private async seatCompany(): Promise<void> {
    this.visit = await this.options.company.join(
      (this.current as Instance).backend.stores,
      this.options.context,
    );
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
        tap: (socket) =>
          socket.address === COMPANY_ADDRESS
            ? companyTap(context, commentary.follow)
            : new SocketTap(socket, ++this.connections, context, commentary.follow),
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
    this.options.context.clock.onGoneBack = (): void => {
      if (!this.isClosed) void instance.backend.relay.receipts.beginAgain();
    };
    this.options.listener.serve(instance.http);
  }

  /** The new backend is ready before the old one goes, so the port never refuses and a failure changes nothing. */
  private async replace(snapshot: string | undefined, controls: Controls, summary: string): Promise<void> {
    const { context } = this.options;
    const old = this.current as Instance;
    const oldControls = this.controls;
    // Or it would play on in the old store, by the new clock.
    await this.visit?.close();
    // Before the seed is planted, since the clock decides what has expired.
    this.controls = controls;
    this.serve(
      await this.open(undefined, snapshot).catch(async (error: unknown) => {
        this.controls = oldControls;
        await this.seatCompany();
        throw error;
      }),
    );
    context.faults.clear();
    context.log.note(
      old.throwaway ? summary : `${summary}; the data directory stays as it is, and nothing more is kept`,
    );
    await this.dispose(old);
    await this.seatCompany();
  }

  private async dispose({ backend, http, commentary, throwaway }: Instance): Promise<void> {
    http.cut();
    await backend.drain();
    await commentary.close();
    await backend.close();
    if (throwaway) await rm(throwaway, { recursive: true, force: true });
  }
}
