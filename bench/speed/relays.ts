// Starts and fills each relay that is measured: this build, or a peer.

import { execFileSync } from 'node:child_process';
import { closeSync, cpSync, mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DEFAULT_MIN_POW_BITS } from '../../shared/nostr/proof-of-work.js';
import { MAIN, type Running } from '../../test/support/program.js';
import { flood, subscribe } from './load.js';
import { freePort, launchUntil } from './processes.js';
import { PLY_POW_BITS } from './traffic.js';
import { withWires } from './wire.js';
import { cached, linesOf, OURS, type Work } from './work.js';

export interface RunningRelay {
  name: string;
  url: string;
  pid?: number;
  workers?: number;
  /** Where its store is. */
  directory?: string;
  /** Starts it anew on its store and port. Gives the milliseconds from the process's start to its first answer. */
  timeRestart?(): Promise<number>;
  stop(): Promise<void>;
}

/** Starts a relay that holds this much of the history. */
export type StartRelay = (storeSize: number) => Promise<RunningRelay>;

interface Recipe {
  name: string;
  /** Names the cached stores. */
  format: string;
  env?: Record<string, string>;
  workers?: number;
  fill(directory: string, history: string): Promise<void>;
  command(directory: string, port: number): [string, ...string[]];
}

const ECHO: string = fileURLToPath(new URL('./echo-relay.ts', import.meta.url));
const CENTURY_SECONDS: number = 100 * 365 * 86_400;
const FILL_BATCH = 1000;

async function launch(
  name: string,
  command: (port: number) => [string, ...string[]],
  { env, workers }: Pick<Recipe, 'env' | 'workers'> = {},
): Promise<RunningRelay> {
  const port = await freePort();
  const url = `ws://127.0.0.1:${port}`;
  const [file, ...args] = command(port);
  const start = async (): Promise<Running> => {
    const started = await launchUntil(file, args, () => withWires(url, 1, ([wire]) => subscribe(wire)), env);
    // The first worker answers before the last has started.
    if (workers) await started.waitFor(/is listening/);
    return started;
  };
  let program = await start();
  const timeRestart = async (): Promise<number> => {
    await program.stop();
    const startMs = performance.now();
    program = await start();
    relay.pid = program.child.pid;
    return performance.now() - startMs;
  };
  const stop = async (): Promise<void> => void (await program.stop());
  const relay = { name, url, workers, pid: program.child.pid, timeRestart, stop };
  return relay;
}

/** Each start gets its own copy of the cached store. */
function starterFor(work: Work, recipe: Recipe): StartRelay {
  const { name, format, fill, command } = recipe;
  return async (storeSize) => {
    const directory = mkdtempSync(join(work.directory, 'run-'));
    const remove = (): void => rmSync(directory, { recursive: true, force: true });
    process.once('exit', remove);
    if (storeSize > 0) {
      const store = await cached(join(work.directory, `${format}-${storeSize}`), async (draft) => {
        mkdirSync(draft);
        await fill(draft, await work.history(storeSize));
      });
      cpSync(store, directory, { recursive: true });
      // Or the first commit would pay for the copy.
      execFileSync('sync', ['--file-system', directory]);
    }
    const relay = await launch(name, (port) => command(directory, port), recipe);
    const { stop } = relay;
    return Object.assign(relay, {
      directory,
      async stop(): Promise<void> {
        await stop();
        process.off('exit', remove);
        remove();
      },
    });
  };
}

function* batchesOf(lines: Iterable<Buffer>, size: number): Generator<Buffer[]> {
  const batch: Buffer[] = [];
  for (const line of lines) if (batch.push(line) === size) yield batch.splice(0);
  if (batch.length > 0) yield batch;
}

/** A built rulekeep. */
export interface Build {
  name: string;
  /** What Node is run with, before the command's own arguments. */
  start: readonly string[];
}

export function thisBuild(nodeFlags: readonly string[] = []): Build {
  return { name: OURS, start: [...nodeFlags, MAIN] };
}

export function importArgs(history: string, data: string): string[] {
  return ['import', history, '--adopt', `--min-pow=${PLY_POW_BITS}`, `--data=${data}`];
}

export function rulekeep(
  work: Work,
  build: Build,
  signatures: 'auto' | 'wasm',
  env?: Recipe['env'],
  workers: number = 1,
): StartRelay {
  const flags = {
    signatures,
    workers,
    publisher: 'any',
    'rate-limit': 0,
    'max-past-seconds': CENTURY_SECONDS,
    'min-pow': PLY_POW_BITS,
    'min-rule-system-pow': DEFAULT_MIN_POW_BITS,
  };
  return starterFor(work, {
    name: signatures === 'wasm' ? 'rulekeep, WebAssembly' : build.name,
    format: 'imported-by-rulekeep',
    env,
    workers,
    async fill(directory: string, history: string): Promise<void> {
      execFileSync(process.execPath, [...build.start, ...importArgs(history, directory)], { stdio: 'pipe' });
    },
    command: (data, port) => [
      process.execPath,
      ...build.start,
      'serve',
      ...Object.entries({ ...flags, data, port }).map(([flag, value]) => `--${flag}=${value}`),
    ],
  });
}

/** Its defaults, which sync every commit, with room for the same requests and without its line of log per event. */
export function strfryFlags(directory: string, port: number): string[] {
  const file = join(directory, 'strfry.conf');
  const settings = [
    `db = ${JSON.stringify(directory)}`,
    `events {\nrejectEventsOlderThanSeconds = ${CENTURY_SECONDS / 2}\n}`,
    `relay {\nport = ${port}\nnofiles = 0\nmaxFilterLimit = 10000\n}`,
  ];
  writeFileSync(file, `${settings.join('\n')}\n`);
  return [`--config=${file}`, '--verbosity=ERROR'];
}

export function strfry(work: Work, program: string): StartRelay {
  return starterFor(work, {
    name: 'strfry',
    format: 'strfry',
    async fill(directory: string, history: string): Promise<void> {
      const input = openSync(history, 'r');
      execFileSync(program, [...strfryFlags(directory, 0), 'import', '--no-verify'], {
        stdio: [input, 'ignore', 'pipe'],
      });
      closeSync(input);
    },
    command: (directory, port) => [program, ...strfryFlags(directory, port), 'relay'],
  });
}

/** A relay that runs already. It starts empty, is filled through its socket, and only ever grows. */
export function relayAt(work: Work, url: string): StartRelay {
  let held = 0;
  return async (storeSize) => {
    if (held < storeSize) {
      const missing = [...linesOf(await work.history(storeSize))].slice(held);
      for (const lines of batchesOf(missing, 10 * FILL_BATCH)) await flood(url, lines, 4, 'stored');
      held = storeSize;
    }
    return { name: new URL(url).host, url, stop: async () => {} };
  };
}

export function startEcho(): Promise<RunningRelay> {
  return launch('a relay that does nothing', (port) => [
    process.execPath,
    ...process.execArgv,
    ECHO,
    String(port),
  ]);
}

/** Stops the relays after `use`. */
export async function withRelays<T>(
  starts: readonly (readonly [StartRelay | undefined, number])[],
  use: (relays: [RunningRelay, ...RunningRelay[]]) => Promise<T>,
): Promise<T> {
  const relays: RunningRelay[] = [];
  try {
    for (const [start, storeSize] of starts) if (start) relays.push(await start(storeSize));
    return await use(relays as [RunningRelay, ...RunningRelay[]]);
  } finally {
    await Promise.all(relays.map((relay) => relay.stop()));
  }
}
