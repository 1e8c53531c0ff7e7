// Shares out the places in which games are signed. A game of many events holds its place for seconds, so no address
// may have them all.

import { FairQueue } from '../fairness/fair-queue.js';

const PLACES = 32;
export const PLACES_PER_ADDRESS = 4;

interface Share {
  /** Its places, held or waited for. */
  taken: number;
  waiting: (() => void)[];
}

export class SigningTurns {
  private readonly shares: Map<string, Share> = new Map();
  private readonly waiting: FairQueue<() => void> = new FairQueue();
  private freePlaces: number = PLACES;

  /** Callers bound what they leave waiting. */
  async run(address: string, work: () => Promise<void>): Promise<void> {
    const share = this.shares.get(address) ?? { taken: 0, waiting: [] };
    this.shares.set(address, share);
    if (share.taken < PLACES_PER_ADDRESS) share.taken++;
    else await new Promise<void>((resolve) => share.waiting.push(resolve));
    if (this.freePlaces > 0) this.freePlaces--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve, address, undefined));
    try {
      await work();
    } finally {
      const [next, own] = [this.waiting.shift(), share.waiting.shift()];
      if (next) next();
      else this.freePlaces++;
      if (own) own();
      else if (--share.taken === 0) this.shares.delete(address);
    }
  }
}
