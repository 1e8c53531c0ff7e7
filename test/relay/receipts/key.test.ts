// The key that signs receipts.

import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decode, nsecEncode } from 'nostr-tools/nip19';
import { encrypt } from 'nostr-tools/nip49';
import { describe, expect, it } from 'vitest';
import { keepEvents, openMirrorStore } from '../../../mirror/store/store.js';
import { Witness } from '../../../mirror/store/witness.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { hasValidSignature } from '../../../shared/nostr/signature.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import { testDev } from '../../dev/support.js';
import { eventsIn, newPath, quiet, store, testStores } from '../../storage/support.js';
import { rulekeep, serveCommand } from '../../support/command.js';
import { account, now, sign } from '../../support/events.js';
import { testClock } from '../../support/server.js';
import { describeWithServices, newDatabase } from '../../support/services.js';
import { connect } from '../../support/socket.js';
import { ask, expectToCover, gameAt, gapsIn, play, RECEIPT, selfOf, tagOf, timer } from './support.js';

const START = now() + 1000;
const old = gameAt(START, { verdict: null });

async function storeWithGame(events = old.events) {
  const time = testClock(START);
  const server = await timer({ clock: time.clock });
  await play(server.peer, time, events);
  const key = await selfOf(server);
  await server.close();
  return { data: server.data, key };
}

const filesIn = (directory: string) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join();

describe("the server's key", () => {
  it('lasts, is private, and is in a backup only on request; receipts and seals always are', async () => {
    const { data, key } = await storeWithGame();
    const time = testClock(START + 50);
    const server = await timer({ clock: time.clock, data });
    expect(await selfOf(server)).toBe(key);
    const [receipt] = await ask(server.peer, old);
    const nsec = readFileSync(join(data, 'server.key'), 'utf8').trim();
    expect(statSync(join(data, 'server.key')).mode & 0o077).toBe(0);

    const backup = newPath();
    const restoredKey = async () => {
      const restored = newPath();
      await restoreBackup(backup, { data: restored }, quiet);
      const again = await timer({ clock: testClock(START).clock, data: restored });
      expect(await again.peer.count({ ids: [receipt.id] })).toBe(1);
      const backdated = old.ply({ seat: 'first', step: 1, move: 'x', createdAt: START });
      expect((await again.peer.publish(backdated)).message).toContain('a receipt has made this game final');
      return selfOf(again);
    };
    expect((await rulekeep(['backup', backup, '--data', data, '--with-key'])).code).toBe(0);
    expect(await restoredKey()).toBe(key);
    await makeBackup(server.backend.stores, backup, quiet);
    expect(filesIn(backup)).not.toContain(nsec);
    expect(await restoredKey()).not.toBe(key);
  });

  it('can be supplied, and is not shown', async () => {
    const [key, file] = [account(), newPath('my.key')];
    writeFileSync(file, nsecEncode(key.secretKey));
    const server = await serveCommand(['--data', newPath()], { env: { RULEKEEP_SERVER_KEY: file } });
    expect(await selfOf(server)).toBe(key.pubkey);
    const { stdout, stderr } = await server.stop();
    expect(decode(/signed by (npub\w+)/.exec(stdout)?.[1] as string).data).toBe(key.pubkey);
    expect(stdout + stderr).not.toContain('nsec1');
    const remote = await rulekeep(['serve', '--server-key', `bunker://${key.pubkey}?relay=ws://127.0.0.1:1`]);
    expect([remote.code, remote.stderr]).toEqual([2, expect.stringContaining('not a remote signer')]);
  });

  it('can be supplied encrypted, and bytes that are no key do not replace it', async () => {
    const [key, data] = [account(), newPath()];
    const server = await serveCommand(['--data', data, '--server-key', encrypt(key.secretKey, 'word', 4)], {
      env: { RULEKEEP_KEY_PASSWORD: 'word' },
    });
    await server.stop();
    await expect(timer({ data, serverKey: new Uint8Array(32) })).rejects.toMatchObject({ kind: 'usage' });
    expect(await selfOf(await timer({ data }))).toBe(key.pubkey);
  });

  it('is made anew when it is lost, and a damaged one stops only the receipts', async () => {
    const { data, key } = await storeWithGame();
    writeFileSync(join(data, 'server.key'), 'nsec1damaged');
    const logged: unknown[] = [];
    const damaged = await timer({
      data,
      clock: testClock(START + 50).clock,
      logger: (...entry) => logged.push(entry),
    });
    expect([await selfOf(damaged), await ask(damaged.peer, old)]).toEqual([undefined, []]);
    expect(JSON.stringify(logged)).toMatch(/server.key is damaged/);
    await damaged.close();
    rmSync(join(data, 'server.key'));
    const again = await timer({ data, clock: testClock(START + 50).clock });
    const [receipt] = await ask(again.peer, old);
    expect([receipt.pubkey, tagOf(receipt, 'role')]).toEqual([await selfOf(again), 'timer']);
    expect(receipt.pubkey).not.toBe(key);
  });

  it('stays in dev, where time that goes back takes its receipts and seals with it', async () => {
    const dev = await testDev({ limits: { minPow: 0 } });
    dev.clock.freeze();
    const [start, key] = [dev.clock.now(), await selfOf(dev)];
    const game = gameAt(start, { timingRelay: dev.relayUrl, instant: true, verdict: null });
    const plyAt = (createdAt: number, move: string) => game.ply({ seat: 'first', step: 9, move, createdAt });
    let peer = await connect(dev.relayUrl);
    await peer.publishAll(game.events);
    const snapshot = await dev.snapshot();
    const goOnWith = async (...plies: NostrEvent[]) => {
      dev.clock.advance(3600);
      const [receipt, ...others] = await ask(peer, game);
      expect([receipt.pubkey, gapsIn(receipt), others]).toEqual([key, [], []]);
      expectToCover(receipt, [...game.events.slice(1), ...plies]);
    };
    await goOnWith();
    dev.clock.set(start);
    const [sameSecond, later] = [plyAt(start, 'x'), plyAt(start + 4000, 'y')];
    await peer.publishAll([sameSecond]);
    await goOnWith(sameSecond);
    await dev.revert(snapshot);
    peer = await connect(dev.relayUrl);
    dev.clock.set(later.created_at);
    await peer.publishAll([later]);
    await goOnWith(later);
    await dev.reset();
    expect(await selfOf(dev)).toBe(key);
  });
});

describeWithServices("a cluster's key", () => {
  it('is in no export, and in a backup only on request', async () => {
    const [database, key, backup] = [await newDatabase(), account(), newPath()];
    const { backend, data, peer } = await timer({ database, serverKey: key.secretKey });
    await peer.publishAll([sign(account())]);
    await makeBackup(backend.stores, backup, quiet);
    const exported = await rulekeep(['export', '--data', data, '--database', database]);
    expect(exported.code).toBe(0);
    expect(filesIn(backup) + exported.stdout + exported.stderr).not.toContain('nsec1');
    expect(existsSync(join(data, 'server.key'))).toBe(false);
    await makeBackup(backend.stores, backup, quiet, { withKey: true });
    const restored = { data: newPath(), database: await newDatabase() };
    await restoreBackup(backup, restored, quiet);
    expect(await selfOf(await timer(restored))).toBe(key.pubkey);
  });
});

describe('an archive', () => {
  it('witnesses only up to the given time, and then takes nothing earlier', async () => {
    const stores = await testStores({ role: 'archive' });
    await store(stores.log, ...old.events);
    const options = { checkSignature: hasValidSignature, eventQuotaBytes: 1e9 };
    const witness = await Witness.open(stores, options);
    const timerKey = account().pubkey;
    const signAt = (seconds: number) => witness.sign(old.session.id, seconds, { timerKey, gaps: [] });
    expect([await signAt(START + 2), await signAt(START + 60)]).toEqual(['partial', 'current']);
    const [early, late] = (await eventsIn(stores.log)).filter(({ kind }) => kind === RECEIPT);
    expectToCover(early, old.events.slice(1, 4));
    expectToCover(late, old.events.slice(1));
    expect([late.pubkey, tagOf(late, 'role'), tagOf(late, 'timer_key')]).toEqual([
      witness.key.pubkey,
      'witness',
      timerKey,
    ]);

    const target = await openMirrorStore(stores, { ...options, takesSessionEvents: true, minPow: 0 });
    expect(
      await keepEvents(target, [old.ply({ seat: 'first', step: 1, move: 'x', createdAt: START })]),
    ).toMatchObject([{ code: 'sealed' }]);
    const other = account();
    const untrue = { ...late, tags: late.tags.map((tag) => (tag[0] === 'count' ? ['count', '2'] : tag)) };
    const offered = [sign(other, untrue), { ...sign(other, late), sig: late.sig }, sign(other, late)];
    for (const event of offered) expect(await witness.keep(event)).toBe(event === offered[2]);
  });
});
