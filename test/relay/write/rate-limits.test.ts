// What the rate limits remember. The limits themselves are tested through sockets.
import { expect, it } from 'vitest';
import { RateLimits } from '../../../relay/write/rate-limits.js';

const DAY_MS = 86_400_000;

function limiter() {
  const limits = new RateLimits({ rateLimit: 1, dailyOrdinaryBytes: 1000 }, new Set());
  const send = (name, atMs) =>
    limits.charge({ event: { kind: 1, pubkey: name }, sender: { address: name }, atMs }, 100);
  return { send, remembered: () => [[...limits.minutes.rkeys()], [...limits.days.rkeys()]] };
}

it('forgets a signer after a quiet minute, and an address after its day', () => {
  const { send, remembered } = limiter();
  send('a', 0);
  send('b', 1);
  send('c', 60_000);
  expect(remembered()).toEqual([
    ['b', 'c'],
    ['a', 'b', 'c'],
  ]);
  expect(send('b', 60_000).prefix).toBe('rate-limited');

  send('d', DAY_MS + 1);
  expect(remembered()).toEqual([['d'], ['c', 'd']]);
});
