import { verifyEvent } from 'nostr-tools/pure';
import { describe, expect, it, vi } from 'vitest';
import { heldIds } from '../../mirror/support.js';
import { account, mine, sign } from '../../support/events.js';
import { addTags, GAME_START, PLAYERS, replaceTags } from '../../support/game.js';
import { testClock } from '../../support/server.js';
import { ask, expectToCover, gameAt, play, RECEIPT, RELAY, selfOf, tagOf, timer } from './support.js';

const game = gameAt(GAME_START);
const covered = game.events.slice(1);
const end = GAME_START + game.plies.length + 1;
const plyAt = (createdAt: number, move = 'x') => game.ply({ seat: 'first', step: 9, move, createdAt });
const SEALED = {
  ok: false,
  message: expect.stringMatching(/^invalid: created_at is in the past: a receipt/),
};

async function played(events = game.events, options = {}) {
  const time = testClock(GAME_START);
  const server = await timer({ clock: time.clock, ...options });
  await play(server.peer, time, events);
  return { ...server, time };
}

describe('a timing relay', () => {
  it('signs a concluded game unasked, once the window on its conclusion has closed', async () => {
    const { peer, time, ...server } = await played();
    await peer.subscribe('live', { kinds: [RECEIPT] });
    time.seconds = end + 3;
    const receipt = await peer.nextEvent('live');
    expect(verifyEvent({ ...receipt })).toBe(true);
    expect(receipt).toMatchObject({ pubkey: await selfOf(server), created_at: end });
    expect(['e', 'timing_relay', 'role', 'until'].map((name) => tagOf(receipt, name))).toEqual([
      game.session.id,
      RELAY,
      'timer',
      `${end}`,
    ]);
    expectToCover(receipt, covered);
    expect(await (await fetch(`${server.httpUrl}/games/${game.session.id}/events.jsonl`)).text()).toContain(
      receipt.id,
    );
  });

  it('signs after a restart what it had no time for', async () => {
    const { time, data, close } = await played();
    await close();
    time.seconds += 3600;
    const { peer } = await timer({ clock: time.clock, data });
    await vi.waitFor(async () => expect(await peer.count({ kinds: [RECEIPT] })).toBe(1), { timeout: 20_000 });
  });

  it('signs a game under way on request, never up to a second that is still open, and takes later moves', async () => {
    const { peer, time } = await played(game.events.slice(0, 2));
    expect(await ask(peer, game)).toEqual([]);
    await play(peer, time, game.plies.slice(0, 4));
    const [receipt] = await ask(peer, game);
    expectToCover(receipt, covered.slice(0, 2));
    expect(await peer.publish(plyAt(time.seconds - 1))).toMatchObject({ ok: true });
    await play(peer, time, game.events.slice(6));
  });

  it("covers the players' malformed events and earlier rivals, and nobody else's", async () => {
    const rival = sign(PLAYERS.second, { ...game.session, content: 'another position' });
    const malformed = game.ply(
      { seat: 'second', step: 1, move: '', createdAt: GAME_START },
      replaceTags('step'),
    );
    const twoGames = addTags(['e', 'f'.repeat(64), '', 'game_session']);
    const others = [
      sign(PLAYERS.first, game.session),
      sign(PLAYERS.second, replaceTags('timing_relay', ['timing_relay', 'wss://other'])(game.session)),
      game.ply({ seat: 'first', step: 1, move: 'x', createdAt: GAME_START }, twoGames),
      sign(account(), malformed),
      sign(PLAYERS.second, { ...game.session, created_at: GAME_START + 1 }),
    ];
    const { peer, time } = await played([
      ...game.events.slice(0, 2),
      rival,
      malformed,
      ...others,
      ...game.events.slice(2),
    ]);
    time.seconds += 3;
    expectToCover((await ask(peer, game))[0], [...covered, rival, malformed]);
  });

  it('keeps its seal across a restart, a wider window and a clock that was turned back', async () => {
    const { peer, time, data, close } = await played();
    time.seconds += 3;
    const receipts = await ask(peer, game);
    await close();
    time.seconds = GAME_START;
    const again = await timer({
      clock: time.clock,
      data,
      acceptClock: true,
      limits: { maxFutureSeconds: 60 },
    });
    const rival = sign(PLAYERS.second, { ...game.session, content: 'backdated' });
    for (const event of [plyAt(GAME_START), plyAt(end), rival])
      expect(await again.peer.publish(event)).toEqual(SEALED);
    await again.peer.publishAll([...game.events, plyAt(end + 1), ...gameAt(GAME_START + 1).events]);
    expect((await ask(again.peer, game)).map(({ id }) => id)).toEqual(receipts.map(({ id }) => id));
  });

  it('seals no future when its clock jumps ahead, and signs nothing while it has gone back', async () => {
    const { peer, time, backend } = await played(game.events.slice(0, 3));
    time.seconds += 86_400;
    expect(tagOf((await ask(peer, game))[0], 'until')).toBe(`${GAME_START + 1}`);
    time.seconds = GAME_START + 2;
    await backend.relay.attendance.acceptClock();
    await play(peer, time, game.plies.slice(1));
    time.seconds += 600;
    backend.relay.time.now();
    time.seconds -= 300;
    expect(await ask(peer, game)).toHaveLength(1);
  });

  it('lets a move that came in time through before it seals', async () => {
    const { peer, time, backend, connect } = await played(game.events.slice(0, 3));
    const { log } = backend.stores;
    let release = () => {};
    const has = log.has.bind(log);
    const held = vi.spyOn(log, 'has').mockImplementationOnce(async (id) => {
      await new Promise<void>((resolve) => (release = resolve));
      return has(id);
    });
    const slow = plyAt(time.seconds);
    const answer = peer.publish(slow);
    await vi.waitFor(() => expect(held).toHaveBeenCalled(), 20_000);
    time.seconds += 3;
    const asking = ask(await connect(), game);
    setTimeout(() => release(), 200);
    expect(await answer).toMatchObject({ ok: true });
    expectToCover((await asking)[0], [...covered.slice(0, 2), slow]);
  });

  it('signs nothing for a game that names another relay, or has no founding', async () => {
    const elsewhere = gameAt(GAME_START, { timingRelay: 'wss://other.example' });
    const { peer, time } = await played([game.session, ...elsewhere.events]);
    time.seconds += 3;
    expect([await ask(peer, elsewhere), await ask(peer, game)]).toEqual([[], []]);
  });

  it('signs nothing while an event of the game is withheld', async () => {
    const { peer, time, backend } = await played(game.events.slice(0, -1));
    const change = { method: 'banevent', admin: account().pubkey, value: game.plies[2].id, reason: '' };
    await backend.moderation.lists.apply({ ...change, addTo: 'event' }, 0);
    time.seconds += 3;
    await expect(ask(peer, game)).rejects.toThrow(/^restricted: /);
    await backend.relay.receipts.ask([game.session.id], '', () => true);
    expect(await heldIds(backend.stores, { kinds: [7425] })).toEqual([]);
    await backend.moderation.lists.apply({ ...change, removeFrom: ['event'] }, 1);
    expect(await ask(peer, game)).toHaveLength(1);
  });
});

describe('receipts cannot fill the store', () => {
  it('keeps three for a game, however often they are asked for', async () => {
    const { peer, time, backend } = await played(game.events.slice(0, 2));
    const flood = Array.from({ length: 8 }, (_, index) => plyAt(end + 1 + index));
    for (const event of [...game.events.slice(2), ...flood]) {
      await play(peer, time, [event]);
      await ask(peer, game);
    }
    time.seconds += 3;
    expect((await ask(peer, game)).map(({ created_at }) => created_at - end)).toEqual([8, 5, 0]);
    const head = await backend.stores.log.head();
    time.seconds += 60;
    await ask(peer, game);
    expect(await backend.stores.log.head()).toBe(head);
  });

  it('signs only concluded games in a full store, and none once the reserve is gone', async () => {
    const other = gameAt(GAME_START, { moves: [], verdict: null, timeControl: [[9, null, null]] });
    const first = await played([...other.events, ...game.events]);
    await first.close();
    first.time.seconds += 3;
    const reopen = (eventReserveBytes: number) =>
      timer({
        clock: first.time.clock,
        data: first.data,
        limits: { eventQuotaBytes: 4096, eventReserveBytes },
      });
    const full = await reopen(4096);
    expect(await ask(full.peer, game)).toEqual([]);
    await full.close();
    const { peer } = await reopen(20_000);
    expect([(await ask(peer, game)).length, (await ask(peer, other)).length]).toEqual([1, 0]);
  });

  it('takes none from a client, and lets no request remove one', async () => {
    const key = account();
    const { peer, time } = await played(game.events, { serverKey: key.secretKey });
    time.seconds += 3;
    const [receipt] = await ask(peer, game);
    expect(receipt.pubkey).toBe(key.pubkey);
    expect(await peer.publish(mine(account(), receipt, 0))).toMatchObject({
      ok: false,
      message: expect.stringMatching(/^blocked: /),
    });
    await peer.publishAll([
      sign(key, { kind: 5, tags: [['e', receipt.id]], created_at: time.seconds }),
      sign(key, { kind: 62, tags: [['relay', 'ALL_RELAYS']], created_at: time.seconds }),
    ]);
    expect(await peer.count({ ids: [receipt.id] })).toBe(1);
  });
});
