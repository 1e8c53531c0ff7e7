import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { type ConnectionOptions, connect, keySigner, type NostrEvent } from '../../../client/game/node.js';
import { nodePlatform } from '../../../client/game/node-platform.js';
import { RelayConnection } from '../../../client/network/connection/connection.js';
import { mockRelay } from '../../support/mock-relay.js';
import { newSigner, useBackend } from '../game/support.js';

const backend = useBackend();
const signer = newSigner();
const PLY = { kind: 3423, content: 'b2' };

async function connectTo(options: Partial<ConnectionOptions> = {}) {
  const connection = await connect({ relay: backend.dev.relayUrl, ...options });
  onTestFinished(() => connection.close());
  return connection;
}

/** A relay that gives these answers to the first events, and takes the rest. `null` is silence. */
async function answering(
  answers: ([boolean, string] | null)[],
  limitation: object = { min_pow_difficulty: 4 },
) {
  const sent: NostrEvent[] = [];
  const relay = await mockRelay({
    limitation,
    intercept: ([type, event], reply) => {
      if (type !== 'EVENT' || sent.push(event) > answers.length) return false;
      const answer = answers[sent.length - 1];
      return answer ? reply('OK', event.id, ...answer) : true;
    },
  });
  return { relay, sent, connection: await connectTo({ relay: relay.url }) };
}

const notes = (count: number, timeOf: (index: number) => number) =>
  Array.from({ length: count }, (_, index) =>
    signer.signEvent({ kind: 1, created_at: timeOf(index), tags: [], content: String(index) }),
  ) as NostrEvent[];

describe('the clock', () => {
  it.each([3, -3600, 86_400 * 400])(
    'is learnt before the first event, when ours is %i s off',
    async (off) => {
      const { dev } = backend;
      dev.clock.freeze();
      const connection = await connectTo({ clock: () => (dev.clock.now() + off) * 1000 });
      expect((await connection.publish(PLY, signer)).created_at).toBe(dev.clock.now() + 1);
    },
  );

  it('follows a jump, from a refusal at once and unasked soon', async () => {
    const { clock } = backend.dev;
    clock.freeze();
    const connection = await connectTo({ clock: () => 0 });
    clock.advance(7200);
    expect((await connection.publish(PLY, newSigner())).created_at).toBe(clock.now() + 1);
    clock.advance(500);
    await vi.waitFor(() => expect(connection.now()).toBe(clock.now()), 20_000);
  });

  it('of another relay than dev is read again only when ours jumps, and a read ends with the connection', async () => {
    const relay = await mockRelay({ limitation: {} });
    let off = 0;
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    const reads = vi.fn(nodePlatform().readInformation);
    onTestFinished(() => void vi.useRealTimers());
    const connection = await RelayConnection.open(
      { relay: relay.url, clock: () => Date.now() + off },
      { ...nodePlatform(), readInformation: reads },
    );
    vi.advanceTimersByTime(10_000);
    expect(reads).toHaveBeenCalledTimes(1);
    off = -600_000;
    vi.advanceTimersByTime(2000);
    await expect
      .poll(() => Math.abs(connection.now() - Date.now() / 1000), { timeout: 20_000 })
      .toBeLessThan(5);
    off = 0;
    vi.advanceTimersByTime(2000);
    connection.close();
    expect(reads.mock.calls.map(([, signal]) => signal.aborted)).toEqual([false, false, true]);
  });
});

describe('publishing', () => {
  it('mines the kinds that need it as far as the relay asks, and no others', async () => {
    const { connection } = await answering([]);
    const [ply, session] = [
      await connection.publish(PLY, signer),
      await connection.publish({ kind: 3422 }, signer),
    ];
    expect([ply.id[0], ply.tags[0][2], session.tags]).toEqual(['0', '4', []]);
    const puzzle = await connection.publish({ kind: 3440 }, signer);
    expect([puzzle.id[0], puzzle.tags]).toEqual(['0', [['nonce', expect.any(String), '4']]]);
  });

  it('takes a duplicate as stored, whatever its flag', async () => {
    const { connection, sent } = await answering([[false, 'duplicate: have it']]);
    expect([await connection.publish(PLY, signer)]).toEqual(sent);
  });

  it.each(['blocked: no', 'restricted: no', 'invalid: bad tag'])(
    'gives up at once after %s',
    async (reason) => {
      const { connection, sent } = await answering([[false, reason]]);
      await expect(connection.publish(PLY, signer)).rejects.toMatchObject({
        name: 'Refused',
        kind: 'failed',
        reason,
      });
      expect(sent).toHaveLength(1);
    },
  );

  it('logs in with its signer and by the relay’s clock, and gives up where no login helps', async () => {
    const logins: NostrEvent[] = [];
    const relay = await mockRelay({
      intercept: ([type, event], reply) => {
        if (type === 'AUTH') return logins.push(event) > 0 && reply('OK', event.id, true, '');
        if (logins.length > 0 && event.content !== 'never') return false;
        return reply('AUTH', 'riddle') && reply('OK', event.id, false, 'auth-required: log in');
      },
    });
    const connection = await connectTo({ relay: relay.url, signer, clock: () => Date.now() - 86_400_000 });
    const ply = await connection.publish(PLY, signer);
    expect(logins).toMatchObject([{ pubkey: ply.pubkey, created_at: expect.closeTo(ply.created_at, -2) }]);
    await expect(connection.publish({ ...PLY, content: 'never' }, signer)).rejects.toMatchObject({
      name: 'Refused',
      kind: 'failed',
      reason: 'auth-required: log in',
    });
  });

  it('reads the limits again after pow:, and signs again only once after a timing error', async () => {
    const late: [boolean, string] = [false, 'invalid: created_at too early'];
    const { connection, relay, sent } = await answering([[false, 'pow: more'], late, late]);
    relay.limitation = { min_pow_difficulty: 8 };
    await expect(connection.publish(PLY, signer)).rejects.toMatchObject({
      kind: 'unavailable',
      reason: late[1],
    });
    expect(sent.map(({ tags }) => tags[0][2])).toEqual(['4', '8', '8']);
  });

  it('tries once more after rate-limited:', async () => {
    const { connection, sent } = await answering([[false, 'rate-limited: slow down']]);
    await connection.publish(PLY, signer);
    expect(sent[1].created_at - sent[0].created_at).toBeGreaterThanOrEqual(1);
  });

  it('resends an unanswered ply and then stamps it anew, but never makes a second of another kind', async () => {
    const versions = async (kind: number) => {
      const { connection, sent } = await answering([null, [false, 'error: busy']]);
      await connection.publish({ kind }, signer);
      return sent.map(({ id }) => id === sent[0].id);
    };
    expect(await Promise.all([3423, 3420].map(versions))).toEqual([
      [true, true, false],
      [true, true, true],
    ]);
  });

  it('finds an event whose OK was lost, and signs anew one that was lost until it was too old', async () => {
    const { dev } = backend;
    const connection = await connectTo();
    const own = newSigner();
    dev.faults.add({ type: 'withhold-ok' });
    const kept = await connection.publish({ kind: 3422, content: 'kept' }, own);
    dev.faults.clear();
    dev.faults.add({ type: 'drop', times: 1 });
    let stamps = 0;
    const draft = () => {
      if (stamps++ === 0) dev.clock.advance(10);
      return { kind: 3422, content: 'lost' };
    };
    const again = await connection.publish(draft, own);
    expect([stamps, await connection.query({ authors: [kept.pubkey] })]).toEqual([2, [kept, again]]);
  });

  it('stamps further ahead for a signer that has proved slow', async () => {
    const { clock } = backend.dev;
    clock.freeze();
    const connection = await connectTo({ clock: () => clock.now() * 1000 });
    const asked: number[] = [];
    const signEvent = async (template) => {
      asked.push(template.created_at - clock.now());
      if (asked.length === 1) await setTimeout(1600);
      clock.advance(3);
      return signer.signEvent(template);
    };
    await connection.publish(PLY, { ...signer, signEvent });
    expect(asked).toEqual([1, expect.toSatisfy((lead) => lead >= 3)]);
  });

  it('refuses what a signer has changed, and passes on its own no', async () => {
    const { connection, sent } = await answering([]);
    const restamping = {
      ...signer,
      signEvent: (template) => signer.signEvent({ ...template, created_at: 1 }),
    };
    await expect(connection.publish(PLY, restamping)).rejects.toThrow('the signer changed the event');
    const unwilling = { ...signer, signEvent: () => Promise.reject(new Error('user said no')) };
    await expect(connection.publish(PLY, unwilling)).rejects.toThrow('user said no');
    expect(sent).toEqual([]);
    expect(() => keySigner(undefined)).toThrow('a secret key is');
  });
});

describe('reading', () => {
  it.each([true, false])('goes past a cap, and leaves forgeries out (hints: %s)', async (hints) => {
    const events = notes(12, (index) => 100 + index);
    const forged = [
      { ...notes(1, () => 200)[0], sig: events[0].sig },
      { ...notes(1, () => 201)[0], content: 'changed' },
    ];
    const relay = await mockRelay({ events: [...events, ...forged], cap: 5, hints });
    expect(await (await connectTo({ relay: relay.url })).query({ kinds: [1] })).toEqual(events);
  });

  it('rejects rather than give a part', async () => {
    const relay = await mockRelay({ events: notes(4, () => 100), cap: 3, hints: true });
    const connection = await connectTo({ relay: relay.url });
    await expect(connection.query({ kinds: [1] })).rejects.toThrow('more events dated 100 than it gives');
    relay.intercept = ([type, id], reply) => type === 'REQ' && reply('CLOSED', id, 'blocked: no');
    await expect(connection.query({})).rejects.toThrow('blocked: no');
    await expect(connection.query({ ids: ['nonsense'] })).rejects.toMatchObject({ kind: 'usage' });
  });

  it('comes back after a lost connection, and delivers what it missed, once', async () => {
    const [before, missed] = notes(2, (index) => 100 + index);
    const relay = await mockRelay({ events: [before] });
    const connection = await connectTo({ relay: relay.url });
    const seen: unknown[] = [];
    connection.watchOnline((isOnline) => seen.push(isOnline));
    connection.subscribe(
      { kinds: [1] },
      { onEvent: (event) => seen.push(event), onSync: ({ length }) => seen.push(length) },
    );
    await vi.waitFor(() => expect(seen).toEqual([before, 1]), 20_000);
    for (const socket of relay.sockets.clients) socket.terminate();
    relay.events.push(missed);
    await vi.waitFor(() => expect(seen).toEqual([before, 1, false, true, missed, 2]), 20_000);
  });

  it('connects with the query that it was given, and keeps that out of its name', async () => {
    const relay = await mockRelay();
    const asked = once(relay.sockets, 'connection');
    expect((await connectTo({ relay: `${relay.url}/nostr/?token=secret` })).url).toBe(`${relay.url}/nostr`);
    expect((await asked)[1].url).toBe('/nostr/?token=secret');
  });

  it('names a relay that is not there, and ends what waits when it is closed', async () => {
    const relay = await mockRelay({ intercept: () => true });
    const connection = await connectTo({ relay: relay.url });
    const waiting = Promise.allSettled([connection.query({}), connection.publish(PLY, signer)]);
    connection.close();
    expect((await waiting).map(({ reason }) => reason.message)).toEqual(
      Array(2).fill(`${relay.url}: the connection was closed`),
    );
    relay.sockets.close();
    await expect(connect({ relay: relay.url })).rejects.toThrow(`${relay.url}: no WebSocket`);
  });
});
