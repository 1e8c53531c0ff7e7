// Time as the relay and its events count it.

/** Milliseconds since the Unix epoch. Passed in, so that tests and `dev` can set it. */
export type Clock = () => number;

export const LAST_SECOND_OF_9999 = 253_402_300_799;

export function unixSeconds(clock: Clock = Date.now): number {
  return Math.floor(clock() / 1000);
}
