import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { describe, expect, it } from 'vitest';
import { checkControlAccess } from '../../dev/control-guard.js';
import type { Dev } from '../../dev/dev.js';
import { account, sign } from '../support/events.js';
import { testServer } from '../support/server.js';
import { control, join, plainUrl, testDev } from './support.js';

const get = async (dev: Dev, path: string) => (await fetch(plainUrl(dev, `/dev/${path}`))).json();

/** `fetch` would not send a Host of our choosing. */
async function statusOf(dev: Dev, method: string, path: string, headers: Record<string, string>) {
  const [response] = await once(
    request({ host: '127.0.0.1', port: dev.port, method, path, headers }).end(),
    'response',
  );
  expect(response.resume().headers['access-control-allow-origin']).toBeUndefined();
  return response.statusCode;
}

describe('the controls over HTTP', () => {
  it('move the clock', async () => {
    const dev = await testDev();
    await control(dev, 'clock/freeze');
    await control(dev, 'clock/set', { time: 5000 });
    expect((await control(dev, 'clock/advance', '\ufeff{"seconds": 60}\r\n')).clock).toEqual({
      now: 5060,
      isFrozen: true,
    });
    expect(dev.clock.now()).toBe(5060);
    expect((await control(dev, 'clock/resume')).clock.isFrozen).toBe(false);
  });

  it('take snapshots, revert, reset and disconnect', async () => {
    const dev = await testDev();
    const publish = async () => (await join(dev)).publishAll([sign(account())]);
    const notes = async () => (await join(dev)).count({ kinds: [1] });
    await publish();
    const { id } = await control(dev, 'snapshot');
    await publish();
    expect([await control(dev, 'revert', { id }), await notes()]).toMatchObject([
      { status: 200, snapshots: [id] },
      1,
    ]);
    expect([(await control(dev, 'reset')).status, await notes()]).toEqual([200, 0]);
    const client = await join(dev);
    await control(dev, 'disconnect');
    expect(await client.closed).toBe(1006);
  });

  it('set faults, and give the state and the log', async () => {
    const dev = await testDev();
    const { id } = await control(dev, 'faults/add', { type: 'refuse', reason: 'blocked: no', times: 3 });
    await control(dev, 'faults/add', { type: 'blob-missing' });
    await (await join(dev)).publish(sign(account()));
    expect(await get(dev, 'state')).toMatchObject({
      relayUrl: dev.relayUrl,
      example: dev.example,
      connections: 1,
      faults: [{ id, times: 2 }, { type: 'blob-missing' }],
    });
    expect((await get(dev, 'log?after=3')).entries).toMatchObject([
      { refusal: 'blocked: no', fault: 'refused' },
    ]);
    expect((await control(dev, 'faults/remove', { id })).faults).toHaveLength(1);
    expect((await control(dev, 'faults/clear')).faults).toEqual([]);
  });

  it('name what is wrong with a request', async () => {
    const dev = await testDev();
    const cases: [string, unknown, number, string][] = [
      ['clock/advance', 'seconds=5', 400, 'a JSON object'],
      ['clock/advance', { seconds: '5' }, 400, '{"seconds": a number}'],
      ['clock/set', { time: Date.now() }, 400, 'not milliseconds'],
      ['revert', { id: 7 }, 400, 'no such snapshot'],
      ['faults/add', { type: 'slow' }, 400, 'one of delay'],
      ['faults/add', ' '.repeat(70_000), 400, 'over 65536 bytes'],
      ['constructor', {}, 404, 'clock/set'],
    ];
    for (const [path, body, status, error] of cases) {
      expect(await control(dev, path, body)).toEqual({ status, error: expect.stringContaining(error) });
    }
    expect(await statusOf(dev, 'GET', '/dev/reset', {})).toBe(405);
  });
});

describe('the controls are closed', () => {
  it('to other origins, other names and proxies', async () => {
    const dev = await testDev();
    const strangers: Record<string, string>[] = [
      { origin: 'https://example.org' },
      { origin: 'null' },
      { origin: `http://127.0.0.1:${dev.port + 1}` },
      { origin: `https://127.0.0.1:${dev.port}` },
      { 'sec-fetch-site': 'same-site' },
      { host: `example.org:${dev.port}`, origin: `http://example.org:${dev.port}` },
      { host: '127.0.0.1.example.org' },
      { 'x-forwarded-for': '192.0.2.1' },
    ];
    const routes = [
      'POST /dev/clock/freeze',
      'POST /%64ev/clock/freeze',
      'OPTIONS /dev/reset',
      'GET /dev/log',
      'GET /dev/state',
      'GET /dev',
    ];
    for (const headers of strangers) {
      for (const [method, path] of routes.map((route) => route.split(' '))) {
        expect([headers, path, await statusOf(dev, method, path, headers)]).toEqual([headers, path, 403]);
      }
    }
    expect(dev.clock.isFrozen).toBe(false);
    const host = `localhost:${dev.port}`;
    const own = { host, origin: `http://${host}`, 'sec-fetch-site': 'same-origin' };
    expect([await statusOf(dev, 'POST', '/dev/clock/freeze', own), dev.clock.isFrozen]).toEqual([200, true]);
  });

  it('to other machines', () => {
    const isLetIn = (remoteAddress?: string) =>
      checkControlAccess({ socket: { remoteAddress }, headers: { host: 'localhost' } } as IncomingMessage) ===
      undefined;
    expect(['127.0.0.1', '::1', '::ffff:127.0.0.1'].map(isLetIn)).toEqual([true, true, true]);
    expect(['192.0.2.1', '::ffff:192.0.2.1', '2001:db8::1', undefined].some(isLetIn)).toBe(false);
  });

  it('in serve, which has none', async () => {
    const { httpUrl } = await testServer();
    const answers = await Promise.all([
      fetch(`${httpUrl}/dev`),
      fetch(`${httpUrl}/dev/state`),
      fetch(`${httpUrl}/dev/reset`, { method: 'POST' }),
    ]);
    expect(answers.map(({ status }) => status)).toEqual([404, 404, 404]);
  });
});
