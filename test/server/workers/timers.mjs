// Loaded into every process of a server. With TIMERS=none no interval ever fires, so nothing can be found by polling.
// Otherwise a minute's wait takes a moment, and each such interval says in which process it has fired.
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

const [every, sleep] = [setInterval, timers.setTimeout];
const MINUTE_MS = 60_000;

globalThis.setInterval = (work, ms) => {
  if (process.env.TIMERS === 'none') return every(work, 2 ** 31 - 1);
  if (ms !== MINUTE_MS) return every(work, ms);
  return every(() => process.stdout.write(`sweep in ${process.pid}\n`, () => work()), 500);
};
timers.setTimeout = (ms, ...rest) => sleep(ms === MINUTE_MS ? 500 : ms, ...rest);
syncBuiltinESMExports();
