// Shares out a few places among addresses, for work that waits on something: a database, the store, a thread.

import { Semaphore } from '../../shared/semaphore.js';
import { FairQueue } from './fair-queue.js';

export interface Places {
  /** How much work may be under way at once. No bound, if absent. */
  inAll?: number;
  /** The same for one address, whose further work waits in order of arrival. */
  perAddress?: number;
}

/** `new Turns({ perAddress: 1 })` does each address's work one piece after another. Callers bound what they leave waiting. */
export class Turns {
  private readonly all: Semaphore<[address: string, lane: unknown]>;
  private readonly byAddress: Map<string, Semaphore> = new Map();

  constructor(private readonly places: Places) {
    this.all = new Semaphore(places.inAll ?? Number.POSITIVE_INFINITY, new FairQueue<() => void>());
  }

  /** Begins `work` at once if there is a place, and otherwise in the order of `FairQueue`. */
  run<T>(address: string, work: () => Promise<T>, lane?: unknown): Promise<T> {
    const { perAddress } = this.places;
    const inTurn = (): Promise<T> => this.all.run(work, address, lane);
    if (perAddress === undefined) return inTurn();
    const own = this.byAddress.get(address) ?? new Semaphore<[]>(perAddress, []);
    this.byAddress.set(address, own);
    return own.run(inTurn).finally(() => {
      if (this.byAddress.get(address)?.isIdle) this.byAddress.delete(address);
    });
  }
}
