import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { mirrorExitCode } from '../../../mirror/report-text.js';
import { chainThrough } from '../../../mirror/second-hand/origin.js';
import { readOrigin } from '../../../mirror/store/store.js';
import { mirrorExtension } from '../../../server/mirror.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { bundleOf, exampleModule, exampleRules } from '../../server/pages/bundle/support.js';
import { rulekeep } from '../../support/command.js';
import { account, sha256, sign } from '../../support/events.js';
import { damagedCopies, PLAYERS, signedGame } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import {
  heldIds,
  NONE,
  PATIENT,
  published,
  receiptOf,
  sortedIds,
  stock,
  store,
  testMirror,
} from '../support.js';

const START = 1_700_000_000;
const [timer, other] = [account('timer'), account('another key')];
const rules = published('a');
const game = signedGame({ rules: rules.event.id, start: START });
const receipt = receiptOf(game, timer);
const early = game.events.slice(0, 4);
const backdated = game.ply({ seat: 'second', step: 1, move: 'c3', createdAt: START + 1 });
const GAME_EVENTS = { kinds: [3420, 3422, 3423, 3425, 7425] };
const selection = { sessions: true, witnesses: [timer.pubkey] };

async function archive(held: NostrEvent[] = [], quota?: number) {
  const { run, stores } = await testMirror({ role: 'archive' }, quota);
  await store(stores, held);
  const copy = async (events: NostrEvent[]) => {
    const source = await mockRelay({ hints: true, events: [rules.event, ...events] });
    source.blobs.set(rules.digest, rules.bytes);
    const report = await run([source.url], { selection });
    return {
      ...report,
      code: mirrorExitCode(report, false),
      held: await heldIds(stores, GAME_EVENTS),
      url: source.url,
    };
  };
  return { copy, stores };
}

describe('a second-hand copy', () => {
  it('takes what the named key vouches for, and later the rest of the game', async () => {
    const { copy, stores } = await archive();
    const first = receiptOf(game, timer, early);
    const part = await copy([...game.events, first]);
    expect([part.code, part.held]).toEqual([1, sortedIds([...early, first])]);
    expect(part.gaps[0]?.reason).toContain('without its conclusion');

    const junk = game.ply({ seat: 'second', step: 3, move: 'c1', createdAt: START + 9 });
    const [alsoTrue, untrue, farAhead] = [
      receiptOf(game, other),
      receiptOf(game, account('liar'), early, START + 6),
      receiptOf(game, account('seer'), game.events, START + 8),
    ];
    const offered = [...game.events, junk, first, receipt, alsoTrue, untrue, farAhead];
    const rest = await copy(offered);
    expect([rest.code, rest.held]).toEqual([0, sortedIds([...game.events, first, receipt, alsoTrue])]);
    expect(await readOrigin(stores.log, game.session.id)).toEqual(['wss://relay.example', '...', part.url]);
    expect(await copy(offered)).toMatchObject({ code: 0, counts: { sessionEvents: { ...NONE, held: 8 } } });
  });

  it('takes nothing of a game that is changed in any way, or that only another key vouches for', async () => {
    const { copy } = await archive();
    const winning = game.events[6] as NostrEvent;
    for (const events of [
      game.events,
      [...game.events, receiptOf(game, other)],
      [...game.events, { ...receipt, sig: winning.sig }],
      [...game.events.toSpliced(6, 1), receipt],
      [...game.events, backdated, receipt],
      [...game.events, receipt, receiptOf(game, timer, [...early, backdated])],
      ...damagedCopies(winning).map(([, damaged]) => [...game.events.with(6, damaged), receipt]),
    ]) {
      expect(await copy(events)).toMatchObject({ code: 1, held: [] });
    }
  });

  it('takes no part of a game that does not fit', async () => {
    const { copy } = await archive([], 6000);
    expect(await copy([...game.events, receipt])).toMatchObject({ code: 1, held: [] });
  });

  it('never changes the past of a held game, whatever the named key signs', async () => {
    const { copy } = await archive(game.events);
    const forged = [...game.events, backdated];
    const rival = sign(PLAYERS.second, { ...game.session, created_at: START - 1 });
    const rivalGame = { ...game, session: rival, events: [game.challenge, rival] };
    for (const events of [
      [...forged, receiptOf(game, timer, forged)],
      [...game.events, receiptOf(game, timer, game.events.toSpliced(6, 1))],
      [...rivalGame.events, receiptOf(rivalGame, timer)],
    ]) {
      expect(await copy(events)).toMatchObject({ code: 1, held: sortedIds(game.events) });
    }
  });

  it("is not kept out by a loser's later session of the same founding, from another relay", async () => {
    const tags = game.session.tags.map((tag) =>
      tag[0] === 'timing_relay' ? [tag[0], 'wss://other.example'] : tag,
    );
    const decoy = sign(PLAYERS.second, { ...game.session, tags, created_at: START + 100 });
    const move = sign(PLAYERS.second, { kind: 3423, tags: [['e', decoy.id, '', 'game_session']] });
    const { copy } = await archive([decoy, move]);
    const offered = [...game.events, receipt];
    expect(await copy(offered)).toMatchObject({ code: 0, held: sortedIds([decoy, move, ...offered]) });
  });

  it('is followed by serve --mirror, which takes a game once its receipt has come', async () => {
    const source = await testServer({ role: 'archive' });
    await stock(source.backend.stores, [rules]);
    const { extension, status } = mirrorExtension({ sources: [source.relayUrl], selection });
    const server = await testServer({ role: 'archive', extensions: [extension] });
    await vi.waitFor(() => expect(status()[0]?.state).toBe('live'), PATIENT);
    await store(source.backend.stores, game.events);
    await store(source.backend.stores, [receipt]);
    const held = () => heldIds(server.backend.stores, GAME_EVENTS);
    await vi.waitFor(async () => expect(await held()).toEqual(sortedIds([...game.events, receipt])), PATIENT);
  });

  it('keeps a chain of origin short, and takes no text from a source on trust', () => {
    const long = Array.from({ length: 40 }, (_, index) => `wss://${index}`);
    expect(chainThrough('wss://t', long, 'wss://s')).toEqual([
      'wss://t',
      '...',
      ...long.slice(-13),
      'wss://s',
    ]);
    expect(chainThrough('wss://t', ['wss://t', 'a b\u001b'], 'wss://s')).toEqual([
      'wss://t',
      '...',
      'wss://s',
    ]);
  });
});

describe('import', () => {
  const played = signedGame({ rules: exampleRules.id, start: START });
  const vouched = [exampleRules, receiptOf(played, timer), ...played.events];
  const importing = (file: string, data: string, ...flags: string[]) =>
    rulekeep(['import', file, '--data', data, ...flags]);

  it('takes a bundle into an archive, with its module, and its origin survives backup and restore', async () => {
    const [data, backup, restored] = [scratchDirectory(), scratchDirectory(), scratchDirectory()];
    const file = await bundleOf(played, vouched);
    expect(await importing(file, data, '--witness', timer.pubkey)).toMatchObject({
      code: 0,
      stdout: 'imported 10 events\n',
    });
    expect((await rulekeep(['backup', backup, '--data', data])).code).toBe(0);
    expect((await rulekeep(['restore', backup, '--data', restored])).code).toBe(0);
    const { httpUrl, backend } = await testServer({ data: restored });
    expect(await heldIds(backend.stores)).toEqual(sortedIds(vouched));
    expect((await fetch(`${httpUrl}/${sha256(exampleModule)}`)).status).toBe(200);
    const page = await (await fetch(`${httpUrl}/games/${played.session.id}`)).text();
    expect(page).toContain(
      '<code>wss://relay.example</code> → <code>...</code> → <code>file:game.html</code>',
    );
    expect((await fetch(`${httpUrl}/origins?sessions=x`)).status).toBe(400);
  });

  it('takes no game with a move missing, none without a key, and none into a timing store', async () => {
    const file = join(scratchDirectory(), 'game.jsonl');
    const write = (events: NostrEvent[]) =>
      writeFileSync(file, events.map((event) => JSON.stringify(event)).join('\n'));
    const [archived, timing] = [await testServer({ role: 'archive' }), await testServer()];
    write(vouched.toSpliced(5, 1));
    expect(await importing(file, archived.data, '--witness', timer.pubkey)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('and here there are 6'),
    });
    write(vouched);
    expect(await importing(file, archived.data)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--witness'),
    });
    expect((await importing(file, timing.data, '--witness', timer.pubkey)).code).toBe(2);
    for (const { backend } of [archived, timing])
      expect(await heldIds(backend.stores, GAME_EVENTS)).toEqual([]);
  });
});
