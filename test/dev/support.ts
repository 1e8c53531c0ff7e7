import { onTestFinished } from 'vitest';
import { type Dev, type DevOptions, startDev } from '../../dev/dev.js';
import { connect } from '../support/socket.js';
import { putBlob, uploadToken as tokenBy } from '../support/tokens.js';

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

export const uploadToken = (dev: Dev, body: string | Uint8Array) =>
  tokenBy(dev.accounts[0], body, dev.clock.now());

export const upload = (dev: Dev, body: string | Uint8Array) =>
  putBlob(plainUrl(dev), dev.accounts[0], body, { authorization: uploadToken(dev, body) });

export const download = (dev: Dev, digest: string, init?: RequestInit) =>
  fetch(plainUrl(dev, `/${digest}`), init);

export async function control(dev: Dev, path: string, body?: unknown) {
  const text = typeof body === 'string' ? body : JSON.stringify(body);
  const response = await fetch(plainUrl(dev, `/dev/${path}`), { method: 'POST', body: text });
  return { status: response.status, ...(await response.json()) };
}

export const PATIENT = { timeout: 30_000, interval: 10 };
