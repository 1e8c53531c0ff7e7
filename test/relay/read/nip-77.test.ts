import { nip77 } from 'nostr-tools';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';

import { MAX_SET_EVENTS } from '../../../relay/read/reconciliation.js';
import { RECORD_BYTES, type SetRecord } from '../../../shared/negentropy/set.js';
import { alice, bob, PATIENT, sortedIds, store, unsigned } from '../../mirror/support.js';
import { sign } from '../../support/events.js';
import { testClock, testServer } from '../../support/server.js';
import type { TestClient } from '../../support/socket.js';

const EMPTY_SIDE = '6100000200';
const answerTo = (client: TestClient, id: string) =>
  client.take((frame) => frame[0].startsWith('NEG-') && frame[1] === id);

function ask(client: TestClient, verb: string, id: string, ...rest: unknown[]) {
  client.send(verb, id, ...rest);
  return answerTo(client, id);
}

async function withNostrTools(
  client: TestClient,
  filter: object,
  records: SetRecord[] = [],
  frameLimit?: number,
) {
  const storage = new nip77.NegentropyStorageVector();
  for (const { created_at, id } of records) storage.insert(created_at, id);
  storage.seal();
  const peer = new nip77.Negentropy(storage, frameLimit);
  const [have, need] = [new Set<string>(), new Set<string>()];
  for (let frame = await ask(client, 'NEG-OPEN', 'n', filter, peer.initiate()); ; ) {
    if (frame[0] === 'NEG-ERR') throw new Error(frame[2]);
    const next = peer.reconcile(
      frame[2],
      (id) => have.add(id),
      (id) => need.add(id),
    );
    if (!next) return { have: [...have].sort(), need: [...need].sort() };
    frame = await ask(client, 'NEG-MSG', 'n', next);
  }
}

describe('with the client of nostr-tools', () => {
  it("gives an empty side every id, far beyond a REQ's cap and one frame", async () => {
    const server = await testServer({ limits: { maxLimit: 10 } });
    const events = unsigned(10_000);
    await store(server.backend.stores, events);
    expect(await withNostrTools(await server.connect(), {})).toEqual({ have: [], need: sortedIds(events) });
  });

  it('is the empty side', async () => {
    const events = unsigned(3000);
    const client = await (await testServer()).connect();
    expect(await withNostrTools(client, {}, events, 4096)).toEqual({ have: sortedIds(events), need: [] });
  });

  it.each([4096, 60_000])('finds a scattered difference under a frame limit of %i', async (limit) => {
    const server = await testServer();
    const events = unsigned(6000, 500);
    await store(
      server.backend.stores,
      events.filter(({ id }) => id[9] !== '0'),
    );
    const ours = events.filter(({ id }) => id[9] !== '1');
    expect(await withNostrTools(await server.connect(), {}, ours, limit)).toEqual({
      have: sortedIds(events.filter(({ id }) => id[9] === '0')),
      need: sortedIds(events.filter(({ id }) => id[9] === '1')),
    });
  });
});

describe('with the client of rust-nostr', () => {
  // Under Node it has no database that keeps events, so it is always the empty side.
  it('gives an empty side every id, over several frames', async () => {
    vi.stubGlobal('WebSocket', WebSocket);
    onTestFinished(() => void vi.unstubAllGlobals());
    const sdk = await import('@rust-nostr/nostr-sdk');
    sdk.loadWasmSync();
    const server = await testServer();
    const events = unsigned(9000);
    await store(server.backend.stores, events);
    const client = new sdk.Client();
    onTestFinished(() => client.shutdown());
    await client.addRelay(server.relayUrl);
    await client.connect();
    await client.waitForConnection(sdk.Duration.fromSecs(20));
    const { report } = await client.sync(new sdk.Filter(), new sdk.SyncOptions().dry_run());
    expect(report.remote.map((id) => id.toHex()).sort()).toEqual(sortedIds(events));
    expect(report.local).toEqual([]);
  });
});

describe('the set', () => {
  it('follows the filter and its limit, and holds what the connection has just sent', async () => {
    const client = await (await testServer()).connect();
    const [old, recent, other] = [sign(alice, { created_at: 5 }), sign(alice, { created_at: 6 }), sign(bob)];
    for (const event of [old, recent, other]) client.send('EVENT', event);
    const authors = [alice.pubkey];
    expect((await withNostrTools(client, { authors })).need).toEqual(sortedIds([old, recent]));
    expect((await withNostrTools(client, { authors, limit: 1 })).need).toEqual([recent.id]);
    expect((await withNostrTools(client, { limit: 0 })).need).toEqual([]);
  });

  it('is screened as a REQ is', async () => {
    const time = testClock();
    const server = await testServer({ clock: time.clock });
    const client = await server.connect();
    const open = sign(alice);
    const secret = sign(alice, { kind: 1059, tags: [['p', bob.pubkey]] });
    await client.publishAll([
      open,
      secret,
      sign(alice, { tags: [['expiration', String(time.seconds + 5)]] }),
    ]);
    time.seconds += 5;
    expect((await withNostrTools(client, {})).need).toEqual([open.id]);
    await expect(withNostrTools(client, { kinds: [1059] })).rejects.toThrow(/^auth-required:/);
    await client.logIn(bob, server.relayUrl, time.seconds);
    expect((await withNostrTools(client, {})).need).toEqual(sortedIds([open, secret]));
  });

  it('is refused, never cut, when the store fails or over a million events match', async () => {
    const server = await testServer();
    const client = await server.connect();
    const scan = vi.spyOn(server.backend.stores.log, 'scan');
    const head = { seq: 1, id: 'a'.repeat(64), created_at: 1, kind: 1, bytes: 1, expiresAt: undefined };
    scan.mockImplementationOnce(async function* () {
      yield [head];
      throw new Error('a bad sector');
    });
    await expect(withNostrTools(client, {})).rejects.toThrow(/^error:/);
    scan.mockImplementationOnce(async function* () {
      yield Array(1_000_001).fill(head);
    });
    expect(await ask(client, 'NEG-OPEN', 'n', {}, EMPTY_SIDE)).toEqual([
      'NEG-ERR',
      'n',
      expect.stringMatching(/^blocked:/),
      1_000_000,
    ]);
  });
});

describe('a session', () => {
  it('is listed in NIP-11', async () => {
    const response = await fetch((await testServer()).httpUrl, {
      headers: { accept: 'application/nostr+json' },
    });
    expect((await response.json()).supported_nips).toContain(77);
  });

  it('names the cause of bad input, and the connection goes on', async () => {
    const client = await (await testServer({ limits: { maxFrameBytes: 2048 } })).connect();
    const cases: [unknown[], RegExp][] = [
      [[], /^invalid: a filter/],
      [[{ colour: 1 }, EMPTY_SIDE], /^unsupported:/],
      [[{}], /^invalid:.*hex/],
      [[{}, '61zz'], /^invalid:.*hex/],
      [[{}, '610'], /^invalid:.*hex/],
      [[{}, '6100'], /^invalid: the message ends/],
      [[{}, '61'.repeat(1100)], /^invalid: a message takes at most/],
    ];
    for (const [rest, reason] of cases) {
      expect(await ask(client, 'NEG-OPEN', 'n', ...rest)).toEqual([
        'NEG-ERR',
        'n',
        expect.stringMatching(reason),
      ]);
    }
    expect(await ask(client, 'NEG-OPEN', 'n', {}, '62')).toEqual(['NEG-MSG', 'n', '61']);
    expect(await ask(client, 'NEG-MSG', 'n', EMPTY_SIDE)).toEqual(['NEG-MSG', 'n', EMPTY_SIDE]);
  });

  it("has ids apart from REQ's, is replaced by reopening, and ends on NEG-CLOSE or with age", async () => {
    const time = testClock();
    const client = await (await testServer({ clock: time.clock })).connect();
    await client.subscribe('n', {});
    client.send('NEG-OPEN', 'n', {}, '62');
    client.send('NEG-CLOSE', 'n');
    client.send('NEG-MSG', 'n', EMPTY_SIDE);
    expect((await client.take(([verb]) => verb === 'NEG-ERR'))[2]).toMatch(/^closed:/);
    const event = sign(alice);
    await client.publish(event);
    expect(await client.nextEvent('n')).toEqual(event);
    expect((await ask(client, 'NEG-OPEN', 'm', { kinds: [2] }, EMPTY_SIDE))[2]).toBe(EMPTY_SIDE);
    expect((await ask(client, 'NEG-OPEN', 'm', {}, EMPTY_SIDE))[2]).toBe(`6100000201${event.id}`);
    time.seconds += 31 * 60;
    expect((await ask(client, 'NEG-MSG', 'm', EMPTY_SIDE))[2]).toMatch(/^closed: open for/);
  });

  it('is one of at most 8 on a connection and 256 from an address, whose room a closed socket frees', async () => {
    const server = await testServer();
    const open = async (client: TestClient, id: number) =>
      (await ask(client, 'NEG-OPEN', `n${id}`, {}, EMPTY_SIDE))[2];
    const clients = await Promise.all(Array.from({ length: 33 }, () => server.connect()));
    const [first, ...others] = clients as [TestClient, ...TestClient[]];
    const late = others.pop() as TestClient;
    for (const client of [first, ...others]) {
      for (let id = 0; id < 8; id++) expect(await open(client, id)).toBe(EMPTY_SIDE);
    }
    expect(await open(first, 8)).toMatch(/^rate-limited: over 8/);
    expect(await open(late, 0)).toMatch(/^rate-limited: the relay has no room/);
    first.socket.terminate();
    await expect.poll(() => open(late, 0), PATIENT).toBe(EMPTY_SIDE);
  });

  it('shares one budget of memory with all others of its relay', async () => {
    const { requests } = (await testServer()).backend.relay.services.memory;
    const largest = MAX_SET_EVENTS * RECORD_BYTES + 256 * 1024;
    const holdLargest = (address: string) => {
      const hasRoom = requests.hasRoom(address, largest);
      if (hasRoom) requests.add(address, largest);
      return hasRoom;
    };
    expect(['a', 'a', 'b', 'c'].map(holdLargest)).toEqual([true, false, true, false]);
    requests.add('a', -largest);
    expect(holdLargest('c')).toBe(true);
  });
});
