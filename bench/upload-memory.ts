// How much one 64 MiB upload adds to the resident memory of `rulekeep serve`. Linux only.
// Run `npm run build`, then `npx tsx bench/upload-memory.ts`. It exits 1 over the budget.

import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { account } from '../test/support/events.js';
import { launchCommand, listening } from '../test/support/program.js';
import { putBlob } from '../test/support/tokens.js';
import { memoryMib } from './proc.js';

const MIB = 1024 * 1024;
const BLOB_BYTES = 64 * MIB;
const BUDGET_MIB = 32;
const ROUNDS = 5;

/** The kernel's peak during a fresh server's first upload, less its size just before. */
async function addedMib(): Promise<number> {
  const data = mkdtempSync(join(tmpdir(), 'rulekeep-bench-'));
  const server = launchCommand(['serve', '--port', '0', '--data', data, '--publisher', 'any']);
  const { pid } = server.child;
  try {
    const { httpUrl } = await listening(server);
    const body = randomBytes(BLOB_BYTES);
    // Resets the peak, which start-up has raised.
    writeFileSync(`/proc/${pid}/clear_refs`, '5');
    const before = memoryMib(pid, 'VmRSS');
    const response = await putBlob(httpUrl, account(), body);
    if (response.status !== 201) throw new Error(`${response.status} ${await response.text()}`);
    return memoryMib(pid, 'VmHWM') - before;
  } finally {
    await server.stop();
    rmSync(data, { recursive: true });
  }
}

const rounds: number[] = [];
while (rounds.length < ROUNDS) rounds.push(await addedMib());
const shown = rounds.map((mib) => mib.toFixed(1)).join(', ');
console.log(`A ${BLOB_BYTES / MIB} MiB upload added ${shown} MiB; the budget is ${BUDGET_MIB} MiB.`);
process.exitCode = rounds.every((mib) => mib < BUDGET_MIB) ? 0 : 1;
