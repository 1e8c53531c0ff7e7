/** Milliseconds since the Unix epoch. Passed in, so that tests and `dev` can set it. */
export type Clock = () => number;

export function unixSeconds(clock: Clock = Date.now): number {
  return Math.floor(clock() / 1000);
}
