import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, vi } from 'vitest';
import type { BackendOptions } from '../../../server/parts.js';
import { account, mine, sha256, sign } from '../../support/events.js';
import { testClock, testServer } from '../../support/server.js';
import { idsOf } from '../../support/socket.js';

const player = account('player');
const session = sha256('a session');
const inSession = [['e', session, '', 'game_session']];

async function timingRelay(options: Partial<BackendOptions> = {}) {
  const time = testClock();
  const server = await testServer({ clock: () => time.clock() + 999, ...options });
  const relay = await server.connect();
  const stamped = (kind: number, offset = 1, content = '') =>
    mine(player, { kind, content, created_at: time.seconds + offset });
  return { time, server, relay, stamped };
}

describe('the time window', () => {
  it.each([3418, 3419, 3420, 3422, 3423, 3425])(
    'takes kind %i from a second behind to five ahead',
    async (kind) => {
      const { relay, stamped } = await timingRelay();
      await relay.publishAll([stamped(kind, -1), stamped(kind, 5)]);
      expect((await relay.publish(stamped(kind, -2))).message).toBe(
        'invalid: created_at 1799999998 is in the past (relay clock 1800000000, tolerance 1s)',
      );
      expect((await relay.publish(stamped(kind, 6))).message).toBe(
        'invalid: timestamp 1800000006 is too far in the future (relay clock 1800000000, tolerance 5s)',
      );
    },
  );

  it('binds no other kind, and work is asked of the listed kinds alone', async () => {
    const { relay, stamped, time } = await timingRelay();
    await relay.publishAll([1, 3426, 30_422].flatMap((kind) => [stamped(kind, -9999), stamped(kind, 9999)]));
    const unmined = (kind: number) => relay.publish(sign(player, { kind, created_at: time.seconds }));
    for (const kind of [3419, 3422, 3426]) expect((await unmined(kind)).ok).toBe(true);
    for (const kind of [3418, 3420, 3423, 3425, 30_422]) {
      expect((await unmined(kind)).message).toBe(
        `pow: kind ${kind} requires a NIP-13 nonce tag (minimum difficulty 10)`,
      );
    }
  });

  it('answers a resent event first, however late, even while the first copy is being written', async () => {
    const { relay, stamped, time, server } = await timingRelay({ limits: { rateLimit: 1 } });
    const { log } = server.backend.stores;
    const admit = log.admit.bind(log);
    const ply = stamped(3423);
    log.admit = async (...args) => {
      time.seconds += 3600;
      relay.send('EVENT', ply);
      await expect.poll(() => server.backend.relay.stats.framesReceived, { timeout: 20_000 }).toBe(2);
      return admit(...args);
    };
    expect(await relay.publish(ply)).toEqual({ ok: true, message: '' });
    const duplicate = { ok: true, message: 'duplicate: already have this event' };
    expect([await relay.okFor(ply.id), await relay.publish(ply)]).toEqual([duplicate, duplicate]);
  });

  it('checks the window, then the rate, then the work', async () => {
    const { relay, stamped, time } = await timingRelay({ limits: { rateLimit: 1 } });
    await relay.publishAll([stamped(3423)]);
    const unmined = (offset: number) =>
      relay.publish(sign(player, { kind: 3423, created_at: time.seconds + offset }));
    expect((await unmined(-5)).message).toMatch(/^invalid: created_at/);
    expect((await unmined(0)).message).toBe('rate-limited: over 1 events per 60s from this signer');
    time.seconds += 60;
    expect((await unmined(0)).message).toMatch(/^pow: /);
  });

  it('is the only refusal with a timing word, whatever the event says', async () => {
    const { relay, time } = await timingRelay({ kinds: [3417, 3422] });
    const bait = 'created_at timestamp timestamper';
    const base = sign(player, { kind: 3422, created_at: time.seconds });
    const events = [
      { ...base, created_at: 'now' },
      { ...base, created_at: -1 },
      { ...base, created_at: undefined },
      { ...base, content: bait },
      sign(player, { content: bait }),
      mine(player, {
        kind: 3417,
        tags: [
          ['game', bait],
          ['x', bait],
          ['abi', bait],
        ],
      }),
      sign(player, { kind: 3417, tags: [['nonce', bait, bait]] }),
    ];
    for (const event of events) {
      const { ok, message } = await relay.publish(event as never);
      expect([ok, /created_at|timestamp|relay clock/.test(message)]).toEqual([false, false]);
    }
  });

  it('extends to the kinds that the operator declares', async () => {
    const { relay, time } = await timingRelay({ sessionKinds: [4100] });
    const event = sign(player, { kind: 4100, created_at: time.seconds });
    await relay.publishAll([event, sign(player, { kind: 5, tags: [['e', event.id]] })]);
    expect(await relay.query({ kinds: [4100] })).toEqual([event]);
    expect((await relay.publish(sign(player, { kind: 4100, created_at: 1 }))).message).toMatch(/in the past/);
  });

  it('does not exist on an archive, which takes no session event from clients', async () => {
    const { relay, stamped } = await timingRelay({ role: 'archive' });
    expect((await relay.publish(stamped(3423))).message).toMatch(/^blocked: this relay is an archive/);
  });
});

describe('the rate', () => {
  it('slides over a minute, holds under a burst, and counts only verified, accepted events', async () => {
    const { relay, time } = await timingRelay({ limits: { rateLimit: 5 } });
    const note = (n: number) => sign(player, { created_at: n });
    const profile = (n: number) => sign(player, { kind: 0, created_at: n });
    await relay.publishAll([profile(99)]);
    for (let n = 0; n < 10; n++) {
      expect((await relay.publish({ ...note(n), sig: note(n + 1).sig })).ok).toBe(false);
      expect((await relay.publish(profile(n))).ok).toBe(false);
      expect((await relay.publish(profile(99))).ok).toBe(true);
    }
    const burst = async (first: number) => {
      const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => relay.publish(note(first + n))));
      return answers.filter(({ ok }) => ok).length;
    };
    time.seconds += 30;
    expect(await burst(100)).toBe(4);
    expect((await relay.publish(sign(account('another')))).ok).toBe(true);
    time.seconds += 30;
    expect(await burst(200)).toBe(1);
  });
});

describe('a stranger', () => {
  async function withStranger(options: Partial<BackendOptions> = {}) {
    const parts = await timingRelay({ trustProxy: ['127.0.0.1'], ...options });
    return { ...parts, stranger: await parts.server.connect({ 'X-Forwarded-For': '192.0.2.1' }) };
  }

  /** As the stranger's own flood would hold up the check of that event's signature. */
  function holdUp(server: Awaited<ReturnType<typeof testServer>>, held: { sig: string }) {
    const { context, stats } = server.backend.relay;
    const { check } = context.signatures;
    let endFlood = () => {};
    const flood = new Promise<void>((resolve) => {
      endFlood = resolve;
    });
    const slowed: typeof check = (event, sender) =>
      event.sig === held.sig ? flood.then(() => check(event, sender)) : check(event, sender);
    Object.assign(context.signatures, { check: slowed });
    return { stats, endFlood };
  }

  it.each([1, 20_001])("cannot spend a player's rate by passing on their events of kind %i", async (kind) => {
    const { relay, stranger, stamped } = await withStranger({ limits: { rateLimit: 3 } });
    await stranger.publishAll([1, 2, 3].map((created_at) => sign(player, { kind, created_at })));
    await relay.publishAll([stamped(3423, 1), stamped(3423, 2), stamped(3423, 3)]);
    expect((await relay.publish(stamped(3423, 4))).message).toMatch(/^rate-limited: over 3 events/);
  });

  it("leaves counted a player's timed events from anywhere, and all others from the player's address", async () => {
    const { relay, stranger, stamped } = await withStranger({ limits: { rateLimit: 3 } });
    await stranger.publishAll([stamped(3423, 1)]);
    await relay.publishAll([sign(player), stamped(3423, 2)]);
    expect((await relay.publish(stamped(3423, 3))).message).toMatch(/^rate-limited: over 3 events/);
  });

  it('cannot make a move wait behind a forged copy that guessed its id', async () => {
    const { relay, stranger, stamped, server } = await withStranger();
    const ply = stamped(3423);
    const forged = { ...ply, sig: sign(player).sig };
    const { stats, endFlood } = holdUp(server, forged);
    const refusal = stranger.publish(forged);
    await expect.poll(() => stats.framesReceived, { timeout: 20_000 }).toBe(1);
    const answer = await Promise.race([relay.publish(ply), sleep(10_000, 'held up', { ref: false })]);
    endFlood();
    expect([answer, (await refusal).ok]).toEqual([{ ok: true, message: '' }, false]);
  });

  it('who floods the relay is read no further, and a bot that moves in several games at once goes on', async () => {
    const { relay, stranger, stamped, server } = await withStranger();
    const large = sign(account(), { content: 'x'.repeat(510_000) });
    const { stats, endFlood } = holdUp(server, large);
    const answers: Promise<{ ok: boolean }>[] = [];
    for (let sockets = 0; sockets < 30; sockets++) {
      const socket = await server.connect({ 'X-Forwarded-For': '192.0.2.1' });
      answers.push(socket.publish(large));
      await expect.poll(() => stats.framesReceived, { timeout: 40_000 }).toBeGreaterThan(sockets);
      // By now the address has over 10 MiB unanswered.
      if (sockets >= 21) answers.push(socket.publish(sign(account())));
    }
    await relay.publishAll([1, 2, 3].map((n) => stamped(3423, n, 'bot')));
    // A neighbour at the flood's own address is read on, though its first event is held up too.
    answers.push(stranger.publish({ ...sign(account()), sig: large.sig }).then(({ ok }) => ({ ok: !ok })));
    await expect.poll(() => stats.framesReceived, { timeout: 40_000 }).toBe(34);
    answers.push(stranger.publish(sign(account())));
    await expect.poll(() => stats.framesReceived, { timeout: 40_000 }).toBe(35);
    endFlood();
    expect((await Promise.all(answers)).map(({ ok }) => ok)).toEqual(Array(41).fill(true));
  });

  it('who floods from many addresses fills no more than the shared memory, and a player is still read', async () => {
    const { relay, stamped, server } = await withStranger();
    const large = sign(account(), { content: 'x'.repeat(510_000) });
    const { stats, endFlood } = holdUp(server, large);
    // Each address stays within its own 10 MiB, and together they send 156 MiB.
    const answers: Promise<{ ok: boolean }>[] = [];
    for (let address = 1; address <= 20; address++) {
      const socket = await server.connect({ 'X-Forwarded-For': `198.51.100.${address}` });
      for (let sent = 0; sent < 16; sent++) socket.send('EVENT', large);
      answers.push(socket.publish(sign(account())));
    }
    await expect.poll(() => stats.framesReceived, { timeout: 40_000 }).toBeGreaterThan(220);
    // The flood's sockets have a turn for each of these.
    for (let turn = 0; turn < 100; turn++) await relay.publishAll([stamped(3423, 1, `${turn}`)]);
    const read = stats.framesReceived - 100;
    endFlood();
    // Each socket may finish one message more.
    expect(read).toBeLessThan((128 * 2 ** 20) / 510_000 + 20);
    expect((await Promise.all(answers)).map(({ ok }) => ok)).toEqual(Array(20).fill(true));
  });

  it('has late events looked up in the turn of their own address', async () => {
    const { stranger, stamped, server } = await withStranger();
    const scan = vi.spyOn(server.backend.stores.log, 'scan');
    const late = stamped(3423, -9);
    await stranger.publish(late);
    const lookups = scan.mock.calls.filter(([filter]) => filter.ids?.has(late.id));
    expect(lookups.map(([, , address]) => address)).toEqual(['192.0.2.1']);
  });
});

describe('a session', () => {
  it('ignores deletion and expiration', async () => {
    const { relay, time, server } = await timingRelay();
    const ply = mine(player, { kind: 3423, created_at: time.seconds, tags: [['expiration', '1']] });
    await relay.publishAll([ply, sign(player, { kind: 5, tags: [['e', ply.id]] })]);
    await server.backend.relay.housekeeping.run();
    expect(await relay.query({ kinds: [3423] })).toEqual([ply]);
  });

  it('is re-read whole without a limit, and paged whole though hundreds of plies share a second', async () => {
    const { relay, time } = await timingRelay({ limits: { rateLimit: 0, minPow: 0, maxLimit: 500 } });
    const offsets = [450, 200, 199, 1, 650, 500].flatMap((plies, second) => new Array(plies).fill(second));
    const plies = offsets.map((offset, n) =>
      sign(player, { kind: 3423, created_at: time.seconds + offset, tags: inSession, content: `${n}` }),
    );
    await relay.publishAll(plies);
    const filter = { kinds: [3423, 3425], '#e': [session] };
    const whole = await relay.subscribe('whole', filter);
    expect([whole.events.length, whole.end[2]]).toEqual([2000, ['finish']]);

    // As Sashité's client pages: `until` is the oldest time seen, and a short page, or one with nothing new, ends it.
    const seen = new Set<string>();
    for (let until: number | undefined, before = -1; seen.size > before; ) {
      before = seen.size;
      const page = await relay.query({ ...filter, limit: 200, until });
      for (const { id } of page) seen.add(id);
      if (page.length < 200) break;
      until = page.at(-1)?.created_at;
    }
    expect([...seen].sort()).toEqual(idsOf(plies).sort());
  });
});
