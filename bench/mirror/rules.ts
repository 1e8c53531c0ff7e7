// How long `rulekeep mirror` takes for 1,000 Rule Systems with 100 KiB modules over loopback, start-up included.
// Run `npm run build`, then `npx tsx bench/mirror/rules.ts`. It exits 1 over the budget.

import { hash, randomBytes } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { MirrorReport } from '../../mirror/ledger.js';
import { NO_QUOTA } from '../../relay/store/event-log.js';
import { Kind } from '../../shared/nostr/kinds.js';
import { openStores } from '../../storage/stores.js';
import { account, now, ruleSystem, ruleSystemTags, sign } from '../../test/support/events.js';
import { launchCommand, listening } from '../../test/support/program.js';

const RULE_SYSTEMS = 1000;
const PUBLISHERS = 10;
const MODULE_BYTES = 100 * 1024;
const BUDGET_SECONDS = { first: 15, second: 1 };
const ROUNDS = 3;

/** A valid module: one custom section of random bytes. */
function randomModule(): Buffer {
  const length = MODULE_BYTES - 12;
  const sizeField = [128 | (length & 127), 128 | ((length >> 7) & 127), length >> 14];
  return Buffer.concat([
    Buffer.from([0, 97, 115, 109, 1, 0, 0, 0, 0, ...sizeField, 0]),
    randomBytes(length - 1),
  ]);
}

async function fill(data: string, modules: readonly Buffer[]): Promise<void> {
  const publishers = Array.from({ length: PUBLISHERS }, () => account());
  const events = publishers.map((publisher) => sign(publisher, { kind: Kind.serverList }));
  const stores = await openStores({ data });
  for (const [index, bytes] of modules.entries()) {
    await stores.blobs.put(bytes);
    const tags = ruleSystemTags(hash('sha256', bytes));
    events.push(ruleSystem(publishers[index % PUBLISHERS] ?? account(), { tags, created_at: now() - index }));
  }
  await stores.log.append(
    events.map((event) => ({ event, json: JSON.stringify(event) })),
    NO_QUOTA,
  );
  await stores.close();
}

async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const startedAtMs = performance.now();
  await work();
  return (performance.now() - startedAtMs) / 1000;
}

async function mirror(source: string, data: string, expected: 'copied' | 'held'): Promise<void> {
  const { code, stdout, stderr } = await launchCommand(['mirror', source, '--data', data, '--json']).finished;
  if (code !== 0) throw new Error(`mirror ended with ${code}: ${stderr}`);
  const { ruleSystems, modules } = (JSON.parse(stdout) as MirrorReport).counts;
  if (ruleSystems[expected] !== RULE_SYSTEMS || modules[expected] !== RULE_SYSTEMS) throw new Error(stdout);
}

/** The disk's own share: the same bytes as synced files, one after the other. */
async function writePlainly(directory: string, modules: readonly Buffer[]): Promise<void> {
  await mkdir(directory);
  for (const [index, bytes] of modules.entries())
    await writeFile(join(directory, `${index}`), bytes, { flush: true });
}

const scratch = await mkdtemp(join(tmpdir(), 'rulekeep-bench-'));
const modules = Array.from({ length: RULE_SYSTEMS }, randomModule);
await fill(join(scratch, 'source'), modules);
const server = launchCommand(['serve', '--port', '0', '--data', join(scratch, 'source')]);
try {
  const { relayUrl: source } = await listening(server);
  const rounds: Record<'first' | 'second' | 'plain', number>[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const data = join(scratch, `mirror-${round}`);
    rounds.push({
      first: await secondsFor(() => mirror(source, data, 'copied')),
      second: await secondsFor(() => mirror(source, data, 'held')),
      plain: await secondsFor(() => writePlainly(join(data, 'plain'), modules)),
    });
    await rm(data, { recursive: true });
  }
  const median = (name: keyof (typeof rounds)[number]): number =>
    rounds.map((round) => round[name]).sort((a, b) => a - b)[ROUNDS >> 1] ?? Number.NaN;
  for (const run of ['first', 'second'] as const) {
    const all = rounds.map((round) => round[run].toFixed(2)).join(', ');
    console.log(`${run} run: median ${median(run).toFixed(2)} s of ${all}; budget ${BUDGET_SECONDS[run]} s`);
    if (!(median(run) < BUDGET_SECONDS[run])) process.exitCode = 1;
  }
  console.log(
    `the first run takes ${(median('first') / median('plain')).toFixed(1)} times as long as writing and syncing the files`,
  );
} finally {
  await server.stop();
  await rm(scratch, { recursive: true, force: true });
}
