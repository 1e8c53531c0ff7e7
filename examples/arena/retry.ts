// The connection gives up after some seconds, or at a refusal. A match has no deadline, so it tries again.

import { Refused } from 'rulekeep/client';

/** An event is stamped a second ahead and taken until a second after that. By now it is stored, or never will be. */
const SETTLE_MS = 4000;
const AFTER_REFUSAL_MS = 1000;

/** Hears of each failed try, and throws to give up. */
export type OnTrouble = (error: unknown) => void;

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Waits until no event that was sent before can still reach the relay's store. */
export const settle = (): Promise<void> => pause(SETTLE_MS);

export async function keepTrying<Result>(work: () => Promise<Result>, onTrouble: OnTrouble): Promise<Result> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      onTrouble(error);
      await (error instanceof Refused ? pause(AFTER_REFUSAL_MS) : settle());
    }
  }
}
