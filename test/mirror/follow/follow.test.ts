import { describe, expect, it } from 'vitest';
import type { ServeMirrorFlags } from '../../../cli/flags/selection.js';
import { selectionOf } from '../../../cli/flags/selection.js';
import type { FollowTiming } from '../../../mirror/follow/follower.js';
import type { MirrorReport } from '../../../mirror/ledger.js';
import { forkExtension, mirrorExtension } from '../../../server/mirror.js';
import { upload } from '../../blossom/support.js';
import { rulekeep } from '../../support/command.js';
import { signedGame } from '../../support/game.js';
import { deadServer, silentServer } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import { alice, bob, heldIds, PATIENT, published, serverList, sortedIds, stock, store } from '../support.js';

async function follower(source: string, flags: ServeMirrorFlags = {}, timing: Partial<FollowTiming> = {}) {
  const { extension, status } = mirrorExtension(
    { sources: [source], selection: selectionOf(flags), allowPrivate: flags.allowPrivate },
    { retryMs: 20, maxReconnectMs: 100, ...timing },
  );
  const role = flags.sessions ? 'archive' : undefined;
  const server = await testServer({ extensions: [extension], publishers: [], role });
  const reaches = (expected: object) => expect.poll(() => status()[0], PATIENT).toMatchObject(expected);
  return { ...server, stores: server.backend.stores, status, reaches };
}

describe('a server that follows', () => {
  it('catches up, then passes new and back-dated events of the named publisher to its subscribers', async () => {
    const source = await testServer();
    const [first, backDated, strangers] = [
      published('a'),
      published('b', { created_at: 1 }),
      published('c', { author: bob }),
    ];
    await stock(source.backend.stores, [first]);
    const mirror = await follower(source.httpUrl, { from: [alice.pubkey] });
    await mirror.reaches({
      source: source.relayUrl,
      state: 'live',
      copied: 2,
      lagSeconds: 0,
      missingModules: 0,
      gaps: 0,
    });

    const client = await mirror.connect();
    await client.subscribe('live', { limit: 0 });
    await stock(source.backend.stores, [strangers, backDated]);
    expect(await client.nextEvent('live')).toEqual(backDated.event);
    const list = serverList(alice, [source.httpUrl]);
    await store(source.backend.stores, [list]);
    await mirror.reaches({ copied: 5 });
    expect(await heldIds(mirror.stores)).toEqual(sortedIds([first.event, backDated.event, list]));
    expect((await fetch(`${mirror.httpUrl}/${backDated.digest}`)).status).toBe(200);
  });

  it('lags while cut off, then catches up on what it missed, of any date', async () => {
    const source = await mockRelay({ hints: true });
    const mirror = await follower(source.url);
    await mirror.reaches({ state: 'live' });
    source.intercept = (_frame, _reply, socket) => socket.terminate() ?? true;
    for (const socket of source.sockets.clients) socket.terminate();
    await mirror.reaches({ state: 'retrying', error: expect.any(String) });
    expect(mirror.status()[0]?.lagSeconds).toBeGreaterThan(0);

    const missed = published('a', { created_at: 1 });
    source.events.push(missed.event);
    source.blobs.set(missed.digest, missed.bytes);
    source.intercept = undefined;
    await mirror.reaches({ state: 'live', copied: 2, lagSeconds: 0, error: undefined });
  });

  it('finds what a source stored without sending it, and counts what it refuses', async () => {
    const source = await mockRelay({ hints: true });
    const mirror = await follower(source.url, {}, { compareMs: 100 });
    await mirror.reaches({ state: 'live' });
    const { event } = published('a');
    source.events.push(event, { ...published('b').event, sig: event.sig });
    await mirror.reaches({ copied: 1, gaps: 1, missingModules: 1 });
  });

  it('loses nothing when more arrives during a comparison than it will queue', async () => {
    const [early, late] = [published('a').event, published('b').event];
    const ballast = { ...serverList(bob, []), content: 'x'.repeat(1024 * 1024) };
    const source = await mockRelay({ events: [early], hints: true });
    let live = '';
    source.intercept = ([verb, id, filter], reply) => {
      if (verb === 'REQ' && filter.limit === 0) live = id;
      if (verb !== 'REQ' || !filter.authors || source.events.includes(late)) return;
      source.events.push(late);
      for (const event of [late, ...Array(18).fill(ballast)]) reply('EVENT', live, event);
    };
    const mirror = await follower(source.url);
    await expect.poll(() => heldIds(mirror.stores), PATIENT).toEqual(sortedIds([early, late]));
  });

  it('tries a missing module until it appears', async () => {
    const late = published('a');
    const source = await mockRelay({ events: [late.event], hints: true });
    const mirror = await follower(source.url);
    await expect.poll(() => source.requests.length, PATIENT).toBeGreaterThan(2);
    await mirror.reaches({ missingModules: 1 });
    source.blobs.set(late.digest, late.bytes);
    await mirror.reaches({ missingModules: 0, copied: 2 });
  });

  it('is not held up by a silent server, in copying or in stopping', async () => {
    const [source, silent] = [await testServer(), await silentServer()];
    await store(source.backend.stores, [published('a', { urls: [silent.url] }).event]);
    const mirror = await follower(source.relayUrl);
    await expect.poll(() => silent.requests.length, PATIENT).toBe(1);
    await stock(source.backend.stores, [published('b')]);
    await mirror.reaches({ copied: 3, missingModules: 1 });
    await mirror.close();
    expect(silent.requests).toHaveLength(1);
  });

  it('archives a game as it is played, under a Rule System that is published meanwhile', async () => {
    const source = await testServer();
    const mirror = await follower(source.relayUrl, { sessions: true, from: [alice.pubkey] });
    await mirror.reaches({ state: 'live' });
    const rules = published('a');
    await stock(source.backend.stores, [rules]);
    await store(source.backend.stores, signedGame({ timingRelay: source.relayUrl }).events);
    const game = signedGame({ rules: rules.event.id, timingRelay: source.relayUrl });
    for (const event of game.events) {
      await store(source.backend.stores, [event]);
      await expect.poll(() => mirror.stores.log.has(event.id), PATIENT).toBe(true);
    }
    expect(await heldIds(mirror.stores)).toEqual(sortedIds([rules.event, ...game.events]));
  });

  it('leaves out a banned key and a withheld module', async () => {
    const source = await testServer();
    const mirror = await follower(source.relayUrl);
    const [banned, withheld, welcome] = [published('a', { author: bob }), published('b'), published('c')];
    const change = { admin: alice.pubkey, method: 'test', reason: '' };
    await mirror.backend.moderation.lists.apply({ ...change, addTo: 'banned-key', value: bob.pubkey }, 0);
    await mirror.backend.moderation.lists.apply({ ...change, addTo: 'blob', value: withheld.digest }, 0);
    await mirror.reaches({ state: 'live' });
    await stock(source.backend.stores, [banned, withheld, welcome]);
    await mirror.reaches({ copied: 2, missingModules: 0 });
    expect(await heldIds(mirror.stores)).toEqual([welcome.event.id]);
  });

  it('grants no uploads', async () => {
    const mirror = await follower((await testServer()).relayUrl);
    expect((await upload(mirror.httpUrl, 'bytes')).status).toBe(403);
  });

  it('does not start on flags that do not fit', async () => {
    const mirror = [(await deadServer()).url];
    const refusalOf = async (...flags: string[]) =>
      (await rulekeep(['serve', '--data', scratchDirectory(), ...flags])).stderr;
    expect(await refusalOf('--mirror', ...mirror)).toContain('--mirror needs --from KEY');
    expect(await refusalOf('--from', 'any')).toContain('give a source');
  });
});

describe('a fork', () => {
  it('holds the rules and the games of its source when it starts', async () => {
    const source = await testServer();
    const rules = published('a');
    const game = signedGame({ rules: rules.event.id, timingRelay: source.relayUrl });
    await stock(source.backend.stores, [rules]);
    await store(source.backend.stores, game.events);
    const reports: MirrorReport[] = [];
    const extension = forkExtension({ sources: [source.relayUrl], selection: { sessions: true } }, (report) =>
      reports.push(report),
    );
    const fork = await testServer({ extensions: [extension] });
    expect(await heldIds(fork.backend.stores)).toEqual(sortedIds([rules.event, ...game.events]));
    expect(reports).toMatchObject([{ counts: { modules: { copied: 1 } }, gaps: [] }]);
  });

  it('does not start without its source', async () => {
    const extension = forkExtension({ sources: [(await deadServer()).url], selection: {} }, () => {});
    await expect(testServer({ extensions: [extension] })).rejects.toThrow('cannot mirror ws://127.0.0.1');
  });
});
