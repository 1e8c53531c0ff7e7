// How much one 64 MiB upload adds to the resident memory of `rulekeep serve`. Linux only.
// Run `npm run build`, then `npx tsx bench/upload-memory.ts`. It exits 1 over the budget.
import { spawn } from 'node:child_process';
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { unixSeconds } from '../shared/clock.js';
import { Kind } from '../shared/nostr/kinds.js';
import { signEvent } from '../shared/nostr/signature.js';

const MIB = 1024 * 1024;
const BLOB_BYTES = 64 * MIB;
const BUDGET_MIB = 32;
const ROUNDS = 5;
const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

function memoryMib(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Number(new RegExp(`${field}:\\s+(\\d+) kB`).exec(status)?.[1]) / 1024;
}

async function upload(origin: string, body: Buffer<ArrayBuffer>): Promise<void> {
  const tags = [
    ['t', 'upload'],
    ['x', hash('sha256', body, 'hex')],
    ['expiration', String(unixSeconds() + 600)],
  ];
  const token = signEvent(
    { kind: Kind.blossomAuth, created_at: unixSeconds(), tags, content: '' },
    randomBytes(32),
  );
  const authorization = `Nostr ${Buffer.from(JSON.stringify(token)).toString('base64url')}`;
  const response = await fetch(`${origin}/upload`, { method: 'PUT', body, headers: { authorization } });
  if (response.status !== 201) throw new Error(`${response.status} ${await response.text()}`);
}

async function originIn(output: NodeJS.ReadableStream): Promise<string> {
  for await (const line of createInterface(output)) {
    const address = /ws:\/\/([\d.]+:\d+)/.exec(line)?.[1];
    if (address) return `http://${address}`;
  }
  throw new Error('the server ended before it listened');
}

/** The kernel's peak during a fresh server's first upload, less its size just before. */
async function addedMib(): Promise<number> {
  const data = mkdtempSync(join(tmpdir(), 'rulekeep-bench-'));
  const args = [MAIN, 'serve', '--port', '0', '--data', data, '--publisher', 'any'];
  const server = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'ignore'] });
  const ended = once(server, 'exit');
  try {
    const origin = await originIn(server.stdout);
    const body = randomBytes(BLOB_BYTES);
    // Resets the peak, which start-up has raised.
    writeFileSync(`/proc/${server.pid}/clear_refs`, '5');
    const before = memoryMib(server.pid, 'VmRSS');
    await upload(origin, body);
    return memoryMib(server.pid, 'VmHWM') - before;
  } finally {
    server.kill();
    await ended;
    rmSync(data, { recursive: true });
  }
}

const rounds: number[] = [];
while (rounds.length < ROUNDS) rounds.push(await addedMib());
const shown = rounds.map((mib) => mib.toFixed(1)).join(', ');
console.log(`A ${BLOB_BYTES / MIB} MiB upload added ${shown} MiB; the budget is ${BUDGET_MIB} MiB.`);
process.exitCode = rounds.every((mib) => mib < BUDGET_MIB) ? 0 : 1;
