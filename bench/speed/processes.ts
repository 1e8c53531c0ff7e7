import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const TICKS_PER_SECOND = 100;
const START_MS = 30_000;

export interface Program {
  pid: number;
  stop(): Promise<void>;
}

const running: Set<ChildProcess> = new Set();
process.on('exit', () => {
  for (const child of running) child.kill();
});

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Resolves once `probe` does. The program ends with the benchmark at the latest. */
export async function startProgram(
  command: string,
  args: string[],
  probe: () => Promise<unknown>,
): Promise<Program> {
  const child = spawn(command, args, { stdio: ['ignore', 'ignore', 'pipe'] });
  let lastWords = '';
  child.stderr.on('data', (text) => {
    lastWords = (lastWords + text).slice(-500);
  });
  await once(child, 'spawn');
  running.add(child);
  const ended = once(child, 'exit').then(() => running.delete(child));
  for (const deadline = Date.now() + START_MS; ; await sleep(2)) {
    try {
      await probe();
      break;
    } catch (error) {
      if (!running.has(child) || Date.now() > deadline)
        throw new Error(`${command} did not start: ${lastWords || error}`);
    }
  }
  return {
    pid: child.pid as number,
    async stop(): Promise<void> {
      child.kill();
      await ended;
    },
  };
}

/** User and system time of all threads. Not a number for a server that runs elsewhere. */
export function cpuSeconds(pid: number | undefined): number {
  if (pid === undefined) return Number.NaN;
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function residentMib(pid: number | undefined): number {
  return Number(/VmRSS:\s+(\d+) kB/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}
