import { onTestFinished } from 'vitest';
import { type Dev, type DevOptions, startDev } from '../../dev/dev.js';
import { sha256 } from '../support/events.js';
import { connect } from '../support/socket.js';

/** `startDev`, closed when the test ends. */
export async function testDev(options: DevOptions = {}) {
  const dev = await startDev(options);
  onTestFinished(() => dev.close());
  return dev;
}

export const plainUrl = (dev: Dev, path = '') => `http://127.0.0.1:${dev.port}${path}`;

/** A client that has had its greeting. */
export async function join(dev: Dev) {
  const client = await connect(`ws://127.0.0.1:${dev.port}`);
  await client.take(([verb]) => verb === 'AUTH');
  return client;
}

export async function uploadToken(dev: Dev, body: string | Uint8Array) {
  const tags = [
    ['t', 'upload'],
    ['x', sha256(body)],
    ['expiration', String(dev.clock.now() + 600)],
  ];
  return `Nostr ${Buffer.from(JSON.stringify(await dev.sign({ kind: 24_242, tags }))).toString('base64')}`;
}

export async function upload(dev: Dev, body: string | Uint8Array) {
  const headers = { authorization: await uploadToken(dev, body) };
  return fetch(plainUrl(dev, '/upload'), { method: 'PUT', body, headers });
}

export const download = (dev: Dev, digest: string, init?: RequestInit) =>
  fetch(plainUrl(dev, `/${digest}`), init);

export async function control(dev: Dev, path: string, body?: unknown) {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const response = await fetch(plainUrl(dev, `/dev/${path}`), { method: 'POST', body: text });
  return { status: response.status, ...(await response.json()) };
}

export const PATIENT = { timeout: 30_000, interval: 10 };
