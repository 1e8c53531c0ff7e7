// Measures how fast blob servers serve a module.

import { hash } from 'node:crypto';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { account } from '../../test/support/events.js';
import { putBlob } from '../../test/support/tokens.js';
import { checkDownload } from './checks.js';
import { freePort, launchUntil } from './processes.js';
import { withRelays } from './relays.js';
import { rowsByWorkers } from './report.js';
import { type Bench, interleave, type Row, type Side } from './rounds.js';
import { Chance } from './traffic.js';

const MIB = 1024 * 1024;
const CONNECTIONS = 32;

interface BlobServer extends Side {
  origin: string;
  stop?(): Promise<void>;
}

/** A valid module of 1 MiB: the preamble and one custom section. */
function makeModule(): Buffer<ArrayBuffer> {
  const chance = new Chance('module');
  const bytes = Buffer.from(new Uint8Array(MIB).map(() => chance.below(256)));
  const size = MIB - 12;
  bytes.set([0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 0, (size & 0x7f) | 0x80, (size >> 7) | 0x80, size >> 14, 0]);
  return bytes;
}

async function upload(origin: string, body: Buffer<ArrayBuffer>): Promise<void> {
  const headers = { 'content-type': 'application/wasm', 'x-sha-256': hash('sha256', body) };
  const response = await putBlob(origin, account('uploader'), body, headers);
  if (!response.ok)
    throw new Error(`${origin} refused the upload: ${response.status} ${await response.text()}`);
}

async function startNginx(program: string, blob: Buffer, workers: number | undefined): Promise<BlobServer> {
  const directory = mkdtempSync(join(tmpdir(), 'rulekeep-nginx-'));
  // Its workers run as another user when root starts it.
  chmodSync(directory, 0o755);
  const port = await freePort();
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${name};`,
  );
  const settings = `daemon off; worker_processes ${workers}; pid nginx.pid; error_log stderr; events {}
    http { access_log off; sendfile on; tcp_nopush on; keepalive_requests 1000000; ${temporary.join(' ')}
      server { listen 127.0.0.1:${port}; root .; } }`;
  writeFileSync(join(directory, 'nginx.conf'), settings);
  writeFileSync(join(directory, hash('sha256', blob)), blob);
  const origin = `http://127.0.0.1:${port}`;
  const nginx = await launchUntil(program, ['-p', directory, '-c', 'nginx.conf', '-e', 'stderr'], () =>
    fetch(origin, { method: 'HEAD' }),
  );
  return {
    name: 'nginx',
    pid: nginx.child.pid,
    workers,
    origin,
    stop: () => nginx.stop().then(() => rmSync(directory, { recursive: true })),
  };
}

/** Reads into one buffer, and compares the bytes of the first answer only: more would slow the generator. */
function download(url: URL, blob: Buffer, count: number, buffer: Buffer): Promise<void> {
  const request = `GET ${url.pathname} HTTP/1.1\r\nHost: ${url.host}\r\n\r\n`;
  const first: Buffer[] = [];
  let head = '';
  let missing = 0;
  let done = 0;
  return new Promise((resolve, reject) => {
    const take = (size: number): void => {
      const start = missing > 0 ? 0 : buffer.indexOf('\r\n\r\n') + 4;
      if (missing === 0) {
        head = buffer.toString('latin1', 0, start);
        checkDownload(head, undefined, blob);
        missing = blob.length;
      }
      if (done === 0) first.push(Buffer.from(buffer.subarray(start, size)));
      missing -= size - start;
      if (missing > 0) return;
      if (done === 0) checkDownload(head, Buffer.concat(first), blob);
      if (++done < count) socket.write(request);
      else socket.destroy();
    };
    const callback = (size: number): boolean => {
      try {
        take(size);
      } catch (error) {
        socket.destroy(error as Error);
      }
      return true;
    };
    const socket = connect({
      host: url.hostname,
      port: Number(url.port || 80),
      onread: { buffer, callback },
    });
    socket
      .on('error', reject)
      .on('close', () => (done === count ? resolve() : reject(new Error('a download was cut'))));
    socket.write(request);
  });
}

export function blobRows(bench: Bench): Promise<Row[]> {
  const blob = makeModule();
  const each = bench.work.scale.burst / 50;
  const starts = [bench.ours, bench.oursWithWorkers].map((start) => [start, 0] as const);
  return withRelays(starts, async (relays) => {
    const servers = relays.map(({ name, url, pid, workers }): BlobServer => {
      return { name, pid, workers, origin: url.replace(/^ws/, 'http') };
    });
    if (bench.blobServer)
      servers.push({ name: new URL(bench.blobServer).host, origin: new URL(bench.blobServer).origin });
    for (const { origin } of servers) await upload(origin, blob);
    try {
      if (bench.nginx && !bench.blobServer)
        for (const { workers } of relays) servers.push(await startNginx(bench.nginx, blob, workers));
      const buffer = Buffer.alloc(MIB / 4);
      const rates = await interleave(bench, servers, each * CONNECTIONS, async () => async ({ origin }) => {
        const address = new URL(hash('sha256', blob), origin);
        const start = performance.now();
        await Promise.all(Array.from({ length: CONNECTIONS }, () => download(address, blob, each, buffer)));
        return (each * CONNECTIONS * 1000) / (performance.now() - start);
      });
      const work = 'GET of a 1 MiB module, 32 connections';
      return rowsByWorkers({ work, unit: '/s', target: { atLeast: 0.6 } }, rates);
    } finally {
      for (const server of servers) await server.stop?.();
    }
  });
}
