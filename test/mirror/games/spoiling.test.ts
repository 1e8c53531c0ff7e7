import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { replay } from '../../../games/replay/replay.js';
import { mirrorExitCode, reportText } from '../../../mirror/report-text.js';
import { mirrorExtension } from '../../../server/mirror.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { mine, sha256, sign } from '../../support/events.js';
import { addTags, damagedCopies, PLAYERS, signedGame } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { testServer } from '../../support/server.js';
import { bob, heldIds, PATIENT, published, sortedIds, stock, store, testMirror } from '../support.js';

const rules = published('a');
const selection = { sessions: true };
const WITHOUT_RECEIPTS = { kinds: [3417, 3420, 3422, 3423, 3425] };

async function sourceOfTwoGames() {
  const source = await mockRelay({ hints: true });
  const gameAt = (start: number) => signedGame({ rules: rules.event.id, timingRelay: source.url, start });
  const [game, other] = [gameAt(100), gameAt(200)];
  source.events.push(rules.event, ...game.events, ...other.events);
  source.blobs.set(rules.digest, rules.bytes);
  source.intercept = ([type, id], reply) => type === 'NEG-OPEN' && reply('NEG-ERR', id, 'blocked: no');
  const replacing = (victim: NostrEvent, ...copies: NostrEvent[]) => {
    source.serve = (event) => (event === victim ? copies : [event]);
  };
  return { source, game, other, winning: game.plies[4] as NostrEvent, replacing };
}

describe("a stranger's events", () => {
  it('are listed apart, and are no gap, on every run', async () => {
    const server = await testServer();
    const { stores } = server.backend;
    const timingRelay = server.relayUrl;
    const game = signedGame({ rules: rules.event.id, timingRelay });
    const ply = game.plies[0] as NostrEvent;
    const strays = [
      sign(bob, { kind: 3422 }),
      signedGame({ timingRelay: 'wss://elsewhere.example' }).session,
      signedGame({ timingRelay, rules: sha256('no such rules') }).session,
      signedGame({ timingRelay, bits: 0, start: 5 }).challenge,
      sign(bob, { ...ply, content: 'no work' }),
      mine(bob, { ...ply, content: 'x'.repeat(20_000) }, 0),
    ];
    await stock(stores, [rules]);
    await store(stores, [...game.events, ...strays]);
    const { run, stores: archive } = await testMirror({ role: 'archive' });
    for (const _ of [1, 2]) {
      const report = await run([timingRelay], { selection });
      expect([report.gaps, mirrorExitCode(report, false)]).toEqual([[], 0]);
      expect(sortedIds(report.strays?.listed ?? [])).toEqual(sortedIds(strays));
      expect(reportText(report, selection)).toMatch(/no gap:\n {2}\w{64}: .*The copy is whole\.$/s);
    }
    expect(await heldIds(archive)).toEqual(expect.arrayContaining(sortedIds(game.events)));
  });

  it('do not excuse a real founding that the archive cannot take', async () => {
    const source = await mockRelay({ hints: true });
    const game = signedGame({ rules: rules.event.id, timingRelay: source.url, bits: 0 });
    source.events.push(rules.event, ...game.events);
    const { run, stores } = await testMirror({ role: 'archive' });
    const { gaps } = await run([source.url], { selection });
    expect(gaps).toContainEqual(expect.objectContaining({ id: game.challenge.id, state: 'refused' }));
    expect(await stores.log.has(game.session.id)).toBe(false);
  });
});

it("copies a loser's well-formed moves that only a laxer relay takes", async () => {
  const { source, game, other } = await sourceOfTwoGames();
  const { kind, tags, content, created_at } = game.plies[1] as NostrEvent;
  const move = { kind, content, created_at, tags: tags.filter(([name]) => name !== 'nonce') };
  const lax = [mine(PLAYERS.second, move, 0), mine(PLAYERS.second, addTags(['t', 'x'.repeat(20_000)])(move))];
  source.events.push(...lax);
  const { run, stores } = await testMirror({ role: 'archive' });
  expect(mirrorExitCode(await run([source.url], { selection }), false)).toBe(0);
  expect(await heldIds(stores, WITHOUT_RECEIPTS)).toEqual(
    sortedIds([rules.event, ...game.events, ...other.events, ...lax]),
  );
});

describe('a false copy', () => {
  it('of a move keeps its game and conclusion out, and no other game, until the true one comes', async () => {
    const { source, game, other, winning, replacing } = await sourceOfTwoGames();
    const { run, stores } = await testMirror({ role: 'archive' });
    for (const [place, copy] of damagedCopies(winning)) {
      replacing(winning, copy);
      expect(mirrorExitCode(await run([source.url], { selection }), true), place).toBe(1);
      expect(await heldIds(stores, { kinds: [3422, 3425] }), place).toEqual(
        sortedIds([other.session, ...other.conclusions]),
      );
    }
    replacing(winning, winning);
    expect(mirrorExitCode(await run([source.url], { selection }), false)).toBe(0);
    expect(await heldIds(stores, WITHOUT_RECEIPTS)).toEqual(
      sortedIds([rules.event, ...game.events, ...other.events]),
    );
  });

  it.each(['conclusion', 'session'])('of a %s is a gap', async (what) => {
    const { source, game, replacing } = await sourceOfTwoGames();
    const victim = what === 'session' ? game.session : (game.conclusions[0] as NostrEvent);
    const { run, stores } = await testMirror({ role: 'archive' });
    for (const [place, copy] of damagedCopies(victim)) {
      replacing(victim, copy);
      expect(mirrorExitCode(await run([source.url], { selection }), true), place).toBe(1);
      expect(await stores.log.has(game.session.id), place).toBe(false);
    }
  });

  it.each(['before', 'after'])('%s each true event is no gap', async (order) => {
    const { source, game, other } = await sourceOfTwoGames();
    source.serve = (event) => {
      const copies = damagedCopies(event).flatMap(([place, copy]) =>
        place === 'id, to no hex' ? [] : [copy],
      );
      if (event === rules.event) return [event];
      return order === 'before' ? [...copies, event] : [event, ...copies];
    };
    const { run, stores } = await testMirror({ role: 'archive' });
    expect((await run([source.url], { selection })).gaps).toEqual([]);
    expect(await heldIds(stores, WITHOUT_RECEIPTS)).toEqual(
      sortedIds([rules.event, ...game.events, ...other.events]),
    );
  });

  it('that a follower hears keeps the conclusion of a game under way out', async () => {
    const { source, game, winning, replacing } = await sourceOfTwoGames();
    const ending = [winning, ...game.conclusions];
    source.events = source.events.filter((event) => !ending.includes(event));
    const listeners: ((event: NostrEvent) => void)[] = [];
    const { intercept } = source;
    source.intercept = (frame, reply, socket) => {
      if (frame[2]?.limit === 0) listeners.push((event) => reply('EVENT', frame[1], event));
      return intercept?.(frame, reply, socket);
    };
    const { extension, status } = mirrorExtension({ sources: [source.url], selection });
    const archive = await testServer({ extensions: [extension], role: 'archive' });
    await expect.poll(() => status()[0], PATIENT).toMatchObject({ state: 'live', gaps: 0 });

    const damaged = { ...winning, kind: 3431 };
    replacing(winning, damaged);
    source.events.push(...ending);
    for (const event of [damaged, ...game.conclusions]) listeners[0]?.(event);
    await expect.poll(() => status()[0], PATIENT).toMatchObject({ gaps: 2, lagSeconds: 0 });
    expect(await heldIds(archive.backend.stores, { ...WITHOUT_RECEIPTS, '#e': [game.session.id] })).toEqual(
      sortedIds(game.plies.slice(0, 4)),
    );
  });
});

it('ends in "damaged" everywhere when a bit flips in a stored winning move', async () => {
  const server = await testServer();
  const gameAt = (start: number) =>
    signedGame({ rules: rules.event.id, timingRelay: server.relayUrl, start });
  const [game, other] = [gameAt(100), gameAt(200)];
  await stock(server.backend.stores, [rules]);
  await store(server.backend.stores, [...game.events, ...other.events]);
  const file = await open(join(server.data, 'events/data.mdb'), 'r+');
  const bytes = await file.readFile();
  const sig = game.plies[4]?.sig ?? '';
  for (let at = bytes.indexOf(sig); at >= 0; at = bytes.indexOf(sig, at + 1)) {
    await file.write(Buffer.of((bytes[at] as number) ^ 1), 0, 1, at);
  }
  await file.close();

  await expect(replay({ session: game.session.id, relays: [server.relayUrl] })).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining('the record is damaged'),
  });
  for (const path of ['', '/events.jsonl']) {
    const response = await fetch(`${server.httpUrl}/games/${game.session.id}${path}`);
    expect([response.status, await response.text()]).toEqual([
      500,
      expect.stringContaining('record is damaged'),
    ]);
  }
  const { run, stores } = await testMirror({ role: 'archive' });
  expect((await run([server.relayUrl], { selection })).gaps).toMatchObject([{ id: game.session.id }]);
  expect(await heldIds(stores, { kinds: [3422, 3425] })).toEqual(
    sortedIds([other.session, ...other.conclusions]),
  );
});
