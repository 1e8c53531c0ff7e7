// A server's key is changed, or retired.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bytesToHex } from '@noble/hashes/utils.js';
import { expect, it } from 'vitest';
import { replay } from '../../../games/replay/replay.js';
import { mirrorExitCode } from '../../../mirror/report-text.js';
import { keepRetirements } from '../../../mirror/store/retirements.js';
import { retirementFilter, retirementTemplate } from '../../../shared/receipt/retirement.js';
import { makeBackup } from '../../../storage/backup/backup.js';
import { restoreBackup } from '../../../storage/backup/restore.js';
import { heldIds, sortedIds, testMirror } from '../../mirror/support.js';
import { jsonLines, listIn, newPath, quiet } from '../../storage/support.js';
import { rulekeep } from '../../support/command.js';
import { account, sign } from '../../support/events.js';
import { GAME_START } from '../../support/game.js';
import { testClock } from '../../support/server.js';
import { house, rules } from '../timer/house.js';
import { ask, gameAt, play, RECEIPT, RELAY, selfOf } from './support.js';

const [OLD, NEW] = [account('old key'), account('new key')];
const PATIENT = { timeout: 30_000 };
const SLOW = { timeout: 90_000 };
const game = gameAt(GAME_START, { rules: rules.id, timingKey: OLD.pubkey, bits: 10 });
const session = game.session.id;
const selection = { sessions: true };

async function timed(events = game.events) {
  const time = testClock(GAME_START);
  const settings = { clock: time.clock, publicUrl: RELAY };
  const server = await house({ ...settings, serverKey: OLD.secretKey });
  await play(server.peer, time, events);
  return { server, time, settings: { ...settings, data: server.data } };
}

async function saved({ httpUrl }: { httpUrl: string }) {
  const file = newPath();
  writeFileSync(file, await (await fetch(`${httpUrl}/games/${session}/events.jsonl`)).text());
  return file;
}

it('goes on signing a game that named the key from before a change', SLOW, async () => {
  const { server, time, settings } = await timed(game.events.slice(0, 4));
  await server.close();
  await (await house({ ...settings, serverKey: account().secretKey })).close();
  const changed = await house({ ...settings, serverKey: NEW.secretKey });
  await play(changed.peer, time, game.events.slice(4));
  time.seconds += 5;
  const { outcome, vouching } = await replay({ session, relays: [changed.relayUrl] });
  expect([outcome, vouching.by?.key, await selfOf(changed)]).toEqual(['confirmed', OLD.pubkey, NEW.pubkey]);

  const backup = newPath();
  await makeBackup(changed.backend.stores, backup, quiet);
  expect(readFileSync(listIn(backup, 'notes'), 'utf8')).not.toContain(bytesToHex(OLD.secretKey));
  await changed.close();
  // The game names a former address and the old key, so the archive needs that key's word.
  const moved = await house({ ...settings, publicUrl: undefined });
  const archive = await testMirror({ role: 'archive' });
  await archive.run([moved.relayUrl], { selection });
  expect(await heldIds(archive.stores, { kinds: [3420, 3422, 3423, 3425] })).toEqual(sortedIds(game.events));
});

it('stops counting a retired key wherever that is seen, and trusts no successor', SLOW, async () => {
  const { server, time, settings } = await timed();
  time.seconds += 5;
  const [early, cacheDirectory] = [await saved(server), newPath()];
  const archive = await testMirror({ role: 'archive' });
  await archive.run([server.relayUrl], { selection });
  await server.close();

  const retiring = { ...settings, retireKeys: [OLD.pubkey] };
  await (await house(retiring)).close();
  await expect(house({ ...settings, serverKey: OLD.secretKey })).rejects.toThrow('is a retired key');
  await expect(house({ ...settings, retireKeys: [NEW.pubkey] })).rejects.toThrow('has no secret for');
  const after = await house(retiring);
  const key = await selfOf(after);
  await expect.poll(() => after.peer.count({ kinds: [RECEIPT], authors: [key] }), PATIENT).toBe(1);
  expect(await after.peer.count(retirementFilter())).toBe(1);
  const naming = gameAt(time.seconds, { timingKey: OLD.pubkey }).challenge;
  expect((await after.peer.publish(naming)).message).toContain('retired');

  const relays = [after.relayUrl];
  const doubted = { outcome: 'unverified', reason: expect.stringContaining('has been retired') };
  expect((await replay({ file: early, relays })).outcome).toBe('confirmed');
  expect(await replay({ file: await saved(after), relays })).toMatchObject(doubted);
  expect(await replay({ session, relays, cacheDirectory })).toMatchObject(doubted);
  expect(await replay({ file: early, cacheDirectory })).toMatchObject(doubted);
  await expect(replay({ file: early, cacheDirectory, witnesses: [OLD.pubkey] })).rejects.toThrow('retired');
  expect((await replay({ session, cacheDirectory, relays, witnesses: [key] })).outcome).toBe('confirmed');
  expect(readdirSync(join(cacheDirectory, 'retired'))).toEqual([`${OLD.pubkey}.json`]);

  await archive.run(relays, { selection });
  expect(await heldIds(archive.stores, retirementFilter())).toHaveLength(1);
});

it("takes no retirement from a client, a forger or a stranger's key", SLOW, async () => {
  const { server, time } = await timed();
  time.seconds += 5;
  const template = retirementTemplate(time.seconds);
  const [genuine, strangers] = [sign(OLD, template), sign(account(), template)];
  const forged = { ...genuine, sig: strangers.sig };
  expect((await server.peer.publish(strangers)).message).toMatch(/^blocked:/);

  const file = await saved(server);
  writeFileSync(file, jsonLines([forged, strangers]), { flag: 'a' });
  expect((await replay({ file, relays: [server.relayUrl] })).outcome).toBe('confirmed');
  const archive = await testMirror({ role: 'archive' });
  await archive.run([server.relayUrl], { selection });
  expect(await keepRetirements(archive.target, [forged, strangers])).toEqual([]);
  const twice = [genuine, sign(OLD, retirementTemplate(1))];
  expect(await keepRetirements(archive.target, twice)).toEqual([genuine]);
});

it('takes no game back on a retired key', SLOW, async () => {
  const { server, time } = await timed();
  time.seconds += 5;
  const lines = jsonLines([...game.events, ...(await ask(server.peer, game))]);
  const takenBack = async (input: string) => {
    const emptied = await house({ serverKey: OLD.secretKey });
    await rulekeep(['import', '--data', emptied.data], { input });
    return emptied.peer.count({ ids: [session] });
  };
  expect(await takenBack(lines)).toBe(1);
  expect(await takenBack(lines + jsonLines([sign(OLD, retirementTemplate(1))]))).toBe(0);
});

it.each([
  ['named it', OLD.pubkey],
  ['named none', undefined],
])('has a mirror ask who succeeds a retired key, for a held game that %s', SLOW, async (_, timingKey) => {
  const time = testClock(GAME_START);
  const old = await house({ clock: time.clock, serverKey: OLD.secretKey });
  const { events } = gameAt(GAME_START, { rules: rules.id, timingRelay: old.relayUrl, timingKey, bits: 10 });
  await play(old.peer, time, events.slice(0, 4));
  const archive = await testMirror({ role: 'archive' });
  await archive.run([old.relayUrl], { selection });
  await old.close();

  const after = await house({ clock: time.clock, data: old.data, retireKeys: [OLD.pubkey] });
  await play(after.peer, time, events.slice(4));
  time.seconds += 5;
  const { gaps } = await archive.run([after.relayUrl], { selection });
  expect(gaps).toMatchObject([{ reason: expect.stringContaining('--witness npub1') }]);
  const told = { ...selection, witnesses: [await selfOf(after)] };
  expect(mirrorExitCode(await archive.run([after.relayUrl], { selection: told }), false)).toBe(0);
  expect(await heldIds(archive.stores, { kinds: [3420, 3422, 3423, 3425] })).toEqual(sortedIds(events));
});

it('starts with --retire-key on a backup that holds no key', SLOW, async () => {
  const { server, settings } = await timed([]);
  await server.close();
  const restored = async (options: object) => {
    const [backup, data] = [newPath(), newPath()];
    const running = await house({ ...settings, ...options });
    await makeBackup(running.backend.stores, backup, quiet);
    await running.close();
    await restoreBackup(backup, { data }, quiet);
    return data;
  };
  const retireKeys = [OLD.pubkey];
  const changed = { data: await restored({ serverKey: NEW.secretKey }), serverKey: NEW.secretKey };
  for (const options of [changed, { data: await restored({ retireKeys }) }])
    expect(await (await house({ ...options, retireKeys })).peer.count(retirementFilter())).toBe(1);
});

it('takes a game back on the key from before a change', SLOW, async () => {
  const { server, time } = await timed();
  time.seconds += 5;
  const input = jsonLines([...game.events, ...(await ask(server.peer, game))]);
  const emptied = await house({ serverKey: OLD.secretKey });
  await emptied.close();
  const changed = await house({ data: emptied.data, serverKey: NEW.secretKey });
  await rulekeep(['import', '--data', changed.data], { input });
  expect(await changed.peer.count({ ids: [session] })).toBe(1);
});
