import { describe, expect, it } from 'vitest';
import { Note } from '../../../relay/store/notes.js';
import { collect } from '../../blossom/support.js';
import { sign } from '../../support/events.js';
import { addTags, GAME_START, signedGame } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { testServer } from '../../support/server.js';
import { alice, bob, heldIds, NONE, published, sortedIds, stock, store, testMirror } from '../support.js';

const rules = published('a');
const selection = { sessions: true };
const SESSION_EVENTS = { kinds: [3418, 3419, 3420, 3422, 3423, 3425] };

async function timingRelay() {
  const server = await testServer();
  const { stores } = server.backend;
  const game = signedGame({ rules: rules.event.id, timingRelay: `${server.relayUrl}/` });
  await stock(stores, [rules]);
  await store(stores, game.events);
  return { url: server.relayUrl, stores, game };
}

describe('an archive', () => {
  it('takes games only when asked, records their origin, and later adds the moves made since', async () => {
    const { url, stores: source, game } = await timingRelay();
    const { run, stores } = await testMirror({ role: 'archive' });
    await run([url]);
    expect(await heldIds(stores, SESSION_EVENTS)).toEqual([]);
    expect((await run([url], { selection })).counts.sessionEvents).toEqual({ ...NONE, copied: 8 });
    expect(await collect(stores.log.notes(Note.origin))).toEqual([[Note.origin + game.session.id, url]]);

    const late = game.ply({ seat: 'second', step: 3, move: 'c1', createdAt: GAME_START + 9 });
    await store(source, [late, sign(bob, { kind: 3423, tags: [['e', game.session.id]] })]);
    const report = await run([url], { selection });
    expect([report.counts.sessionEvents, report.gaps]).toEqual([{ ...NONE, copied: 1, held: 8 }, []]);
    expect(await heldIds(stores, SESSION_EVENTS)).toEqual(sortedIds([...game.events, late]));
  });

  it('refuses a game that another relay timed', async () => {
    const { url, game } = await timingRelay();
    const other = await mockRelay({ events: [rules.event, ...game.events], hints: true });
    const { run, stores } = await testMirror({ role: 'archive' });
    const { gaps } = await run([other.url], { selection });
    const reason = `blocked: it is timed by ${url}/, not by ${other.url}`;
    expect(gaps).toContainEqual({ item: 'sessionEvents', state: 'refused', id: game.session.id, reason });
    expect(await heldIds(stores, SESSION_EVENTS)).toEqual([]);
  });

  it('lets no other relay slip a move into a game, by any disguise', async () => {
    const { url, game } = await timingRelay();
    const other = await mockRelay({ hints: true });
    const own = signedGame({ rules: rules.event.id, timingRelay: other.url, moves: [], verdict: null });
    const draft = { seat: 'second', step: 2, move: 'c3', createdAt: GAME_START + 3 } as const;
    const slipped = [game.ply(draft), game.ply(draft, addTags(['e', own.session.id, '', 'game_session']))];
    const disguised = { ...own.session, id: game.session.id };
    other.events.push(rules.event, ...own.events, disguised, ...slipped);
    for (const sources of [
      [other.url, url],
      [url, other.url],
    ]) {
      const { run, stores } = await testMirror({ role: 'archive' });
      await run(sources, { selection });
      await run(sources, { selection });
      expect(await heldIds(stores, SESSION_EVENTS)).toEqual(sortedIds([...game.events, ...own.events]));
    }
  });

  it('takes only the games of the selected Rule Systems', async () => {
    const { url, stores: source, game } = await timingRelay();
    const bobs = published('b', { author: bob });
    await stock(source, [bobs]);
    await store(source, signedGame({ rules: bobs.event.id, timingRelay: url }).events);
    const { run, stores } = await testMirror({ role: 'archive' });
    expect((await run([url], { selection: { ...selection, publishers: [alice.pubkey] } })).gaps).toEqual([]);
    expect(await heldIds(stores, SESSION_EVENTS)).toEqual(sortedIds(game.events));
  });

  it('reports a game whose Rule System no source has, on every run', async () => {
    const { url, stores: source } = await timingRelay();
    const { id } = published('b').event;
    await store(source, signedGame({ rules: id, timingRelay: url }).events);
    const { run } = await testMirror({ role: 'archive' });
    for (const _ of [1, 2]) {
      expect((await run([url], { selection })).gaps).toMatchObject([
        { item: 'ruleSystems', state: 'absent', id },
      ]);
    }
  });

  it('holds no session whose moves were cut short', async () => {
    const source = await mockRelay({ hints: true });
    const game = signedGame({ rules: rules.event.id, timingRelay: source.url });
    source.events.push(rules.event, ...game.events);
    source.intercept = (frame, reply) =>
      frame[0] === 'REQ' && frame[2]['#e'] && reply('CLOSED', frame[1], 'error: no');
    const { run, stores } = await testMirror({ role: 'archive' });
    expect((await run([source.url], { selection })).unproven).toHaveLength(1);
    expect(await stores.log.has(game.session.id)).toBe(false);
  });

  it('leaves out a game whose moves the source withholds, and copies the others', async () => {
    const source = await mockRelay({ hints: true });
    const games = [1, 2, 3].map((start) =>
      signedGame({ rules: rules.event.id, timingRelay: source.url, start }),
    );
    const withheld = games[1]?.session.id;
    source.events.push(rules.event, ...games.flatMap(({ events }) => events));
    source.intercept = (frame, reply) =>
      frame[0] === 'REQ' &&
      frame[2]['#e']?.includes(withheld) &&
      reply('CLOSED', frame[1], 'blocked: withheld');
    const { run, stores } = await testMirror({ role: 'archive' });
    const { gaps, counts } = await run([source.url], { selection });
    expect(gaps).toContainEqual(expect.objectContaining({ state: 'missing', id: withheld }));
    expect(counts.sessionEvents).toEqual({ ...NONE, copied: 17, missing: 1 });
    expect(await heldIds(stores, { kinds: [3422] })).toEqual(
      sortedIds(games.toSpliced(1, 1).map(({ session }) => session)),
    );
  });

  it('records no origin for a session that it refuses', async () => {
    const source = await mockRelay({ hints: true });
    const { session, challenge } = signedGame({ rules: rules.event.id, timingRelay: source.url });
    source.events.push(rules.event, { ...session, sig: challenge.sig });
    const { run, stores } = await testMirror({ role: 'archive' });
    expect((await run([source.url], { selection })).counts.sessionEvents).toEqual({ ...NONE, refused: 1 });
    expect(await collect(stores.log.notes(Note.origin))).toEqual([]);
  });
});
