import { writeFileSync } from 'node:fs';
import { npubEncode } from 'nostr-tools/nip19';
import { expect, it } from 'vitest';
import { EXAMPLE_GAME, readExampleModule } from '../../../client/rules/example-game.js';
import { recordGame } from '../../../games/replay/record.js';
import { replay } from '../../../games/replay/replay.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { ask, gameAt, play, RECEIPT, selfOf, timer } from '../../relay/receipts/support.js';
import { jsonLines, newPath } from '../../storage/support.js';
import { rulekeep } from '../../support/command.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { GAME_START, PLAYERS, signedGame } from '../../support/game.js';
import { testClock } from '../../support/server.js';

it("checks a game against its relay's receipt, and again once that relay is gone", async () => {
  const [module, time, cache] = [await readExampleModule(), testClock(GAME_START), newPath()];
  const server = await timer({ clock: time.clock, publicUrl: undefined });
  const rules = ruleSystem(account(), { tags: ruleSystemTags(sha256(module), EXAMPLE_GAME), created_at: 1 });
  await server.backend.stores.blobs.put(module);
  const game = gameAt(GAME_START, { rules: rules.id, timingRelay: server.relayUrl });
  const session = game.session.id;
  await play(server.peer, time, [rules, ...game.events]);
  const [key, relays] = [await selfOf(server), [server.relayUrl]];
  const tooEarly = replay({ session, relays, witnesses: [key] });
  await expect(tooEarly).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining('not for its conclusion'),
  });

  time.seconds += 3;
  const online = await rulekeep(['replay', session, '--relay', server.relayUrl, '--cache', cache]);
  expect(online.stdout).toContain(`Outcome     Confirmed: ${npubEncode(key)} vouches as timer`);
  const all = await rulekeep([
    'replay',
    '--all',
    '--relay',
    server.relayUrl,
    '--json',
    '--witness',
    account().pubkey,
  ]);
  expect([all.code, JSON.parse(all.stdout).status]).toEqual([3, 'unverified']);
  const download = await (await fetch(`${server.httpUrl}/games/${session}/events.jsonl`)).text();
  const events: NostrEvent[] = download
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  await server.close();

  const fileOf = (list: NostrEvent[]) => {
    const file = newPath();
    writeFileSync(file, jsonLines(list));
    return file;
  };
  const command = (list: NostrEvent[], ...keys: string[]) =>
    rulekeep([
      'replay',
      '--file',
      fileOf(list),
      '--cache',
      cache,
      ...keys.flatMap((one) => ['--witness', one]),
    ]);
  const whole = await command(events, account().pubkey, npubEncode(key));
  expect([
    whole.code,
    whole.stdout.includes('with its conclusion'),
    whole.stdout.includes('taken on trust'),
  ]).toEqual([0, true, false]);
  const dropped = await command(
    events.filter(({ id }) => id !== game.plies.at(-1)?.id),
    key,
  );
  expect([dropped.code, dropped.stdout, dropped.stderr]).toEqual([
    3,
    '',
    expect.stringContaining('do not match the receipt'),
  ]);

  const offline = (list: NostrEvent[], witnesses?: string[]) =>
    replay({ file: fileOf(list), cacheDirectory: cache, witnesses });
  expect(await offline(events)).toMatchObject({
    outcome: 'unverified',
    vouching: { status: 'unknown-key' },
  });
  const bare = events.filter(({ kind }) => kind !== RECEIPT);
  await expect(offline(bare, [key])).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining('no receipt'),
  });
  // On trust, this rival would make the session count for nothing.
  const rival = sign(PLAYERS.second, { ...game.session, created_at: GAME_START - 1 });
  await expect(offline([...events, rival])).rejects.toMatchObject({ kind: 'unavailable' });
  await expect(offline([...events, rival], [key])).rejects.toMatchObject({ kind: 'unavailable' });
});

it('records a game up to its receipt, however much the loser sends afterwards', async () => {
  const [module, time, cacheDirectory] = [await readExampleModule(), testClock(GAME_START), newPath()];
  const server = await timer({ clock: time.clock, publicUrl: undefined });
  const rules = ruleSystem(account(), { tags: ruleSystemTags(sha256(module), EXAMPLE_GAME), created_at: 1 });
  await server.backend.stores.blobs.put(module);
  const timingKey = await selfOf(server);
  const game = gameAt(GAME_START, { rules: rules.id, timingRelay: server.relayUrl, timingKey });
  await play(server.peer, time, [rules, ...game.events]);
  time.seconds += 3;
  await ask(server.peer, game);
  const tags = [['e', game.session.id, '', 'game_session'], ...Array(2500).fill(['a'])];
  const junk = Array.from({ length: 40 }, (_, later) =>
    sign(PLAYERS.second, { kind: 3423, tags, created_at: time.seconds + later }),
  );
  await play(server.peer, time, junk);
  time.seconds += 3;

  const options = { session: game.session.id, relays: [server.relayUrl], cacheDirectory };
  const file = newPath();
  writeFileSync(file, jsonLines((await recordGame(options, 1_000_000)).events));
  expect((await replay({ file, cacheDirectory })).outcome).toBe('confirmed');
  await expect(recordGame(options, 8000)).rejects.toThrow('of memory');
});

it('waits for a receipt that is due, alone and among all games', async () => {
  const module = await readExampleModule();
  const server = await timer({ publicUrl: undefined, limits: { maxPastSeconds: 3 } });
  const rules = ruleSystem(account(), { tags: ruleSystemTags(sha256(module), EXAMPLE_GAME), created_at: 1 });
  await server.backend.stores.blobs.put(module);
  const start = Math.floor(Date.now() / 1000) + 2;
  const game = signedGame({ rules: rules.id, timingRelay: server.relayUrl, start, instant: true });
  for (const event of [rules, ...game.events])
    expect(await server.peer.publish(event)).toMatchObject({ ok: true });
  const [one, all] = await Promise.all([
    replay({ session: game.session.id, relays: [server.relayUrl] }),
    rulekeep(['replay', '--all', '--relay', server.relayUrl, '--json']),
  ]);
  expect([one.outcome, JSON.parse(all.stdout).status]).toEqual(['confirmed', 'confirmed']);
});
