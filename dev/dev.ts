// Starts a seeded, throwaway backend, and removes it again on closing.

import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { DEV_NAME } from '../client/network/connection/relay-terms.js';
import { wasmCurve } from '../relay/signatures/verifier.js';
import { minPowFor } from '../relay/write/admission.js';
import { PortListener } from '../server/http/listener.js';
import { OwnUrls } from '../server/http/own-urls.js';
import { settleLimits } from '../server/limits.js';
import { DEFAULT_HOST } from '../server/options.js';
import { catalogue } from '../server/pages/catalogue.js';
import { allOf } from '../shared/at-once.js';
import { Closers } from '../shared/closers.js';
import type { Logger } from '../shared/logger.js';
import { pairsOf } from '../shared/logger.js';
import { publicKeyOf } from '../shared/nostr/signature.js';
import { ensureKey, KEY_FILE, keyFile } from '../storage/server-key.js';
import { devAccounts, signAs } from './accounts.js';
import type { Dev, DevOptions } from './api.js';
import { ControlledClock } from './clock.js';
import { Company } from './company/company.js';
import { controlRoutes } from './control-routes.js';
import { claimDataDirectory } from './data-directories.js';
import { Faults } from './faults/faults.js';
import { TrafficLog } from './log/traffic-log.js';
import { prepareSeed, writeCache } from './seed/seed.js';
import { SwappableBackend } from './swappable-backend.js';

export type { Dev, DevOptions };

interface Port {
  listener: PortListener;
  urls: OwnUrls;
  caFile?: string;
}

async function openPort(options: DevOptions, log: TrafficLog, closers: Closers): Promise<Port> {
  const tls = options.tls
    ? await (await import('./tls/both-schemes.js')).prepareTls(options.caDirectory, log)
    : undefined;
  const listener = await PortListener.open({ host: options.host ?? DEFAULT_HOST, port: options.port ?? 0 });
  closers.add(() => listener.close());
  if (!tls) return { listener, urls: new OwnUrls(listener.endpoint, undefined) };
  const { urls, close } = tls.attach(listener);
  closers.add(close);
  return { listener, urls, caFile: tls.caFile };
}

function loggerInto(log: TrafficLog): Logger {
  return (_level, message, fields) => log.note([message, ...pairsOf(fields, String)].join(' '));
}

async function assemble(options: DevOptions, scratch: string, closers: Closers): Promise<Dev> {
  const limits = settleLimits({ ...options.limits, rateLimit: options.limits?.rateLimit ?? 0 });
  const accounts = devAccounts();
  const clock = new ControlledClock((summary) => log.note(summary));
  const faults = new Faults();
  const company = new Company(options);
  const log: TrafficLog = new TrafficLog(clock.read, options.onLog);
  const { listener, urls, caFile } = await openPort(options, log, closers);
  const { relay: relayUrl, http: httpUrl } = urls.local;
  if (options.data !== undefined) await claimDataDirectory(options.data);
  // Players name this key in their games, so it outlasts every store of the run.
  const serverKey = await ensureKey(keyFile(join(options.data ?? scratch, KEY_FILE)));
  const timingKey = publicKeyOf(serverKey, wasmCurve());
  const seed = await prepareSeed(options, accounts, { timingRelay: relayUrl, timingKey });

  // One key rates one Rule System for each name, here the last.
  if (options.club) company.clubRules = [...new Map(seed.rules.map((one) => [one.game, one.id])).values()];
  const [{ id, game, digest }, ...others] = seed.rules;
  const dev: Dev = {
    relayUrl,
    httpUrl,
    port: listener.endpoint.port,
    accounts,
    example: { id, game, digest, session: seed.session },
    ruleSystems: others.map((rules) => ({ id: rules.id, game: rules.game, digest: rules.digest })),
    cacheDirectory: resolve(options.cacheDirectory ?? join(scratch, 'rules')),
    caFile,
    opponent: company.opponent?.pubkey,
    matchmaker: company.matchmaker?.pubkey,
    clock,
    faults,
    sign: ({ kind, created_at = clock.now(), tags = [], content = '' }, account = accounts[0]) =>
      signAs(account, { kind, created_at, tags, content }, minPowFor(kind, limits)),
    log: (after = 0) => log.after(after),
    scriptOpponent: (script) => {
      company.setScript(script);
      log.note(`the opponent's script is ${JSON.stringify(company.script)}`);
    },
    snapshot: () => backend.snapshot(),
    revert: (snapshot) => backend.revert(snapshot),
    reset: () => backend.reset(),
    disconnect: () => backend.disconnect(),
    close: closers.close,
  };
  const nameOf = (key: string): string => {
    const index = accounts.findIndex(({ pubkey }) => pubkey === key);
    return index < 0 ? (company.nameOf(key) ?? key.slice(0, 8)) : `account ${index}`;
  };
  const backend: SwappableBackend = new SwappableBackend({
    listener,
    urls,
    scratch,
    seed,
    company,
    context: { clock, faults, log, limits, relayUrl, nameOf },
    backendOptions: {
      limits,
      clock: clock.read,
      mayGoBackInTime: true,
      serverKey,
      logger: loggerInto(log),
      publishers: ['any'],
      sessionKinds: options.sessionKinds,
      club: options.club ? company.matchmaker?.pubkey : undefined,
      identity: { name: DEV_NAME },
      // Its own has the opponent at hand.
      play: false,
      navigation: [
        { path: '/dev/play', label: 'Play' },
        { path: '/dev', label: 'Dev' },
      ],
      ownModules: seed.rules.map((rules) => rules.digest),
      extensions: [controlRoutes(dev, () => backend), catalogue],
    },
  });
  closers.add(() => backend.close());
  const fork = options.mirror && (await import('./fork.js')).fork(options.mirror, log);
  await allOf([writeCache(seed, dev.cacheDirectory), backend.start(options.data, fork)]);
  return dev;
}

export function makeScratch(): Promise<string> {
  return mkdtemp(join(tmpdir(), 'rulekeep-dev-'));
}

/** `scratch` holds all that is thrown away, and is removed on closing or on a failed start. */
export async function startDevIn(scratch: string, options: DevOptions): Promise<Dev> {
  const closers = new Closers();
  closers.add(() => rm(scratch, { recursive: true, force: true }));
  return assemble(options, scratch, closers).catch(closers.closeAndThrow);
}

/** Starts a seeded, throwaway backend with open uploads. `close` leaves no handle, and no file but the authority's. */
export async function startDev(options: DevOptions = {}): Promise<Dev> {
  return startDevIn(await makeScratch(), options);
}
