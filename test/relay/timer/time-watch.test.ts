import { describe, expect, it } from 'vitest';
import type { BackendOptions } from '../../../server/parts.js';
import { rulekeep } from '../../support/command.js';
import { account, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';

const admin = account('admin');
const GONE_BACK = /^unavailable: the relay's clock has gone back by 3[56]\d\d s; try again later$/;

async function relayAt(shift: { ms: number }, options: Partial<BackendOptions> = {}) {
  const logged: string[] = [];
  const clock = () => Date.now() + shift.ms;
  const server = await testServer({ clock, logger: (_, message) => logged.push(message), ...options });
  const relay = await server.connect();
  const send = async (kind = 3422) =>
    (await relay.publish(sign(account(), { kind, created_at: Math.floor(clock() / 1000) + 4 }))).message;
  const get = async (path: string) => {
    const response = await fetch(server.httpUrl + path);
    return `${response.status} ${await response.text()}`;
  };
  return { server, logged, send, get };
}

describe('a clock that steps back an hour', () => {
  it('stops game events, says so, and lets them in again once it is right', async () => {
    const shift = { ms: 0 };
    const { logged, send, get } = await relayAt(shift);
    expect(await send()).toBe('');
    shift.ms = -3_600_000;
    expect(await send()).toMatch(GONE_BACK);
    expect(await send(1)).toBe('');
    expect(await get('/readyz')).toMatch(/^503 the relay's clock has gone back/);
    expect(await get('/metrics')).toMatch(/^rulekeep_clock_behind_seconds 3[56]\d\d$/m);
    await expect.poll(() => logged.join()).toMatch(/the clock has gone back.*--accept-clock/);
    shift.ms = 0;
    expect(await send()).toBe('');
  });

  it('is noticed after a restart, until a start accepts it', async () => {
    const first = await relayAt({ ms: 3_600_000 });
    expect(await first.send()).toBe('');
    const { data } = first.server;
    await first.server.close();
    for (const [acceptClock, answer] of [
      [false, GONE_BACK],
      [true, /^$/],
      [false, /^$/],
    ] as const) {
      const { server, send } = await relayAt({ ms: 0 }, { data, acceptClock });
      expect(await send()).toMatch(answer);
      await server.close();
    }
  });

  it('is accepted by an administrator, for every server of the store', async () => {
    const shift = { ms: 3_600_000 };
    const one = await relayAt(shift, { admins: [admin.pubkey] });
    const other = await relayAt(shift, { data: one.server.data });
    shift.ms = 0;
    expect([await one.send(), await other.send()]).toEqual([
      expect.stringMatching(GONE_BACK),
      expect.stringMatching(GONE_BACK),
    ]);
    const key = Buffer.from(admin.secretKey).toString('hex');
    expect(
      (await rulekeep(['admin', 'acceptclock', '--relay', one.server.relayUrl, '--key', key])).stdout,
    ).toBe('done\n');
    expect(await one.send()).toBe('');
    await expect.poll(() => other.send(), { timeout: 20_000, interval: 200 }).toBe('');
  });

  it('leaves an archive ready, since that vouches for no time', async () => {
    const shift = { ms: 0 };
    const { get } = await relayAt(shift, { role: 'archive' });
    shift.ms = -3_600_000;
    expect(await get('/readyz')).toBe('200 ready\n');
  });
});

it('holds its time still through a small step back, so that the window never reopens', async () => {
  const time = { ms: 1_800_000_000_400 };
  const relay = await (await testServer({ clock: () => time.ms })).connect();
  time.ms -= 900;
  const late = sign(account(), { kind: 3422, created_at: 1_799_999_998 });
  expect((await relay.publish(late)).message).toContain('is in the past (relay clock 1800000000,');
});

it('logs and counts a stall', async () => {
  const { logged, get } = await relayAt({ ms: 0 });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
  await expect.poll(() => logged.join()).toContain('the relay stood still');
  const metrics = await get('/metrics');
  expect(metrics).toMatch(/^rulekeep_stalls_total [1-9]/m);
  expect(Number(/^rulekeep_longest_stall_seconds (.*)/m.exec(metrics)?.[1])).toBeGreaterThanOrEqual(0.5);
});
