// Runs the tests in shared workers, apart from the caller's proxies and settings.

import { defineConfig } from 'vitest/config';
import { SlowFirst } from './test/setup/slow-first.js';

// Tests stay on loopback and name the authorities that they trust. With this set, every start of Node first
// parses all its certificates, which takes longer than the rest of the start.
delete process.env.NODE_EXTRA_CA_CERTS;
// A test that wants a proxy starts its own, and the caller's settings must not point a command at a real store.
for (const name of Object.keys(process.env))
  if (/^((https?|no)_proxy$|RULEKEEP_)/i.test(name)) delete process.env[name];

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // A guard against hangs, for a test that has a quarter of a noisy machine.
    testTimeout: 240_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 60_000 } },
    // More than the two cores of CI, since many tests wait for a timer, a disk or another process.
    maxWorkers: 4,
    // A worker loads the source once for all its files. A test must put back whatever it changes in the process.
    isolate: false,
    // With every core busy, fewer collections on one thread cost less.
    execArgv: ['--single-threaded-gc', '--max-semi-space-size=64'],
    unstubEnvs: true,
    unstubGlobals: true,
    sequence: { sequencer: SlowFirst },
    // Built code needs no transform.
    server: { deps: { external: [/\/dist\//] } },
  },
});
