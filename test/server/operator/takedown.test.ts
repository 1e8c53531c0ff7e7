import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npubEncode } from 'nostr-tools/nip19';
import { describe, expect, it } from 'vitest';
import { reportText } from '../../../mirror/report-text.js';
import { callMethod } from '../../../server/operator/management-methods.js';
import { openingMessage } from '../../../shared/negentropy/negentropy.js';
import { withheldGameIn } from '../../../shared/session/withheld.js';
import { heldIds, PATIENT, setOf, sortedIds, store, testMirror } from '../../mirror/support.js';
import { ask, gameAt, play, timer } from '../../relay/receipts/support.js';
import { manage } from '../../released/signed-requests.js';
import { rulekeep } from '../../support/command.js';
import { account, sha256, sign } from '../../support/events.js';
import { GAME_START, PLAYERS, pairedGame, verdictOf } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';
import { exampleGame, exampleModule, exampleRules, receiptFor, TIMER } from '../pages/bundle/support.js';

const admin = account('admin');
const GAME_KINDS = [3418, 3419, 3420, 3422, 3423, 3425, 7425];

/** Two games of the same two players. */
async function relayWithGames(options = {}) {
  const { clock } = testClock(GAME_START + 2000);
  const server = await testServer({ admins: [admin.pubkey], serverKey: TIMER.secretKey, clock, ...options });
  const { stores } = server.backend;
  const [gone, kept] = [0, 20].map((delay) => {
    const terms = { timingRelay: server.relayUrl, timingKey: TIMER.pubkey, bits: 10 };
    const game = exampleGame({ ...terms, start: GAME_START + delay });
    return { ...game, events: [...game.events, receiptFor(game)] };
  });
  await stores.blobs.put(exampleModule);
  await store(stores, [exampleRules, ...gone.events, ...kept.events]);
  const call = (method: string, ...params: unknown[]) =>
    callMethod(server.backend, { admin: admin.pubkey, method, params, nowMs: clock() });
  const peer = await server.connect();
  const served = async () => sortedIds(await peer.query({ kinds: GAME_KINDS }));
  return { ...server, stores, gone, kept, call, peer, served };
}

describe('a withheld game', () => {
  it('is in no list and refused by name, whichever of its events is withheld, until that is undone', async () => {
    const { gone, kept, call, peer, served } = await relayWithGames();
    const { id } = gone.session;
    const opening = Buffer.from(openingMessage(await setOf([]))).toString('hex');
    const naming = [
      { kinds: [3423, 3425], '#e': [id] },
      { '#e': [kept.session.id, id], limit: 0 },
      { kinds: [3425], '#e': [id], since: GAME_START + 5000 },
      { kinds: [7425], '#e': [id] },
      { kinds: [3422], '#e': [gone.challenge.id] },
      ...gone.events.map((event) => ({ ids: [event.id] })),
    ];
    const ways = [gone.challenge, gone.plies[1], ...gone.conclusions].map((one) => [
      'banevent',
      one.id,
      'unbanevent',
    ]);
    for (const [method, subject, undo] of [['withholdgame', id, 'releasegame'], ...ways]) {
      await call(method, subject);
      expect(await served()).toEqual(sortedIds(kept.events));
      expect(await peer.count({ kinds: [3423], authors: [PLAYERS.first.pubkey] })).toBe(3);
      expect(await peer.query({ kinds: [3422], '#e': [exampleRules.id] })).toEqual([kept.session]);
      for (const filter of naming) {
        for (const [verb, ...rest] of [['REQ'], ['COUNT'], ['NEG-OPEN', opening]]) {
          const [, , reason] = await peer.ask(verb, 'named', filter, ...rest);
          expect([reason.split(':')[0], withheldGameIn(reason)]).toEqual(['restricted', id]);
        }
      }
      await call(undo, subject);
      expect(await served()).toEqual(sortedIds([...gone.events, ...kept.events]));
    }
  });

  it('ends the subscriptions that name it and no others, and takes no more moves', async () => {
    const { gone, kept, call, peer } = await relayWithGames();
    await peer.subscribe('gone', { kinds: [3423, 3425], '#e': [gone.session.id] });
    await peer.subscribe('all', { kinds: [3423], '#p': [PLAYERS.first.pubkey], limit: 0 });
    await call('withholdgame', gone.session.id);
    expect(await peer.take(([verb]) => verb === 'CLOSED')).toEqual([
      'CLOSED',
      'gone',
      expect.stringMatching(/^restricted: /),
    ]);
    const move = { seat: 'second', step: 3, move: 'c1', createdAt: GAME_START + 2001 } as const;
    expect((await peer.publish(gone.ply(move))).message).toMatch(/^blocked: /);
    const taken = kept.ply(move);
    await peer.publishAll([taken]);
    expect(await peer.nextEvent('all')).toEqual(taken);
  });

  it('has that time as a pause in its receipts, so that no loss on time in it is confirmed', async () => {
    const time = testClock(GAME_START);
    const { peer, backend } = await timer({ clock: time.clock });
    const game = gameAt(GAME_START);
    await play(peer, time, game.events.slice(0, 4));
    for (const [method, seconds] of [
      ['withholdgame', 10],
      ['withholdgame', 20],
      ['releasegame', 900],
    ] as const) {
      time.seconds = GAME_START + seconds;
      await callMethod(backend, {
        admin: admin.pubkey,
        method,
        params: [game.session.id],
        nowMs: time.clock(),
      });
    }
    await play(peer, time, [game.conclude('second', verdictOf('timeout', 0), GAME_START + 902)]);
    time.seconds += 3;
    const [receipt] = await ask(peer, game);
    expect(receipt.tags).toContainEqual(['pause', `${GAME_START + 10}`, `${GAME_START + 901}`]);
  });

  it('also loses what a copy brings later, on every server of the store', async () => {
    const { gone, kept, call, stores, data, served } = await relayWithGames();
    await call('withholdgame', gone.session.id);
    await store(stores, [gone.ply({ seat: 'second', step: 3, move: 'c1', createdAt: GAME_START + 9 })]);
    await expect.poll(served, PATIENT).toEqual(sortedIds(kept.events));
    const other = await (await testServer({ data, clock: testClock(GAME_START + 2000).clock })).connect();
    expect(sortedIds(await other.query({ kinds: GAME_KINDS }))).toEqual(sortedIds(kept.events));
  });

  it('ends its subscriptions when a copy brings an event of it that was withheld before it came', async () => {
    const { gone, call, stores, peer } = await relayWithGames();
    const late = gone.ply({ seat: 'second', step: 3, move: 'c1', createdAt: GAME_START + 9 });
    await call('banevent', late.id);
    await peer.subscribe('gone', { kinds: [3423, 3425], '#e': [gone.session.id] });
    await store(stores, [late]);
    expect(withheldGameIn((await peer.take(([verb]) => verb === 'CLOSED'))[2])).toBe(gone.session.id);
  });

  it("goes with an open challenge, but not with a stranger's move or a later session", async () => {
    const { gone, kept, call, stores, served, peer } = await relayWithGames();
    const paired = pairedGame();
    const junk = [
      sign(account('stranger'), { kind: 3423, tags: [['e', gone.session.id, '', 'game_session']] }),
      sign(account('stranger'), { ...gone.session, created_at: GAME_START - 1 }),
      sign(PLAYERS.second, { ...gone.session, created_at: GAME_START + 1, content: 'abuse' }),
    ];
    await store(stores, [...junk, ...paired.events, paired.session]);
    for (const { id } of [...junk, paired.events[0]]) await call('banevent', id);
    expect(await served()).toEqual(sortedIds([...gone.events, ...kept.events, paired.events[1]]));
    expect(await peer.query({ kinds: [3423, 3425], '#e': [gone.session.id] })).toHaveLength(6);
  });

  it('is named by replay and a mirror, which go on with the others', async () => {
    const { gone, kept, call, relayUrl } = await relayWithGames();
    await call('withholdgame', gone.session.id);
    const all = await rulekeep(['replay', '--all', '--relay', relayUrl]);
    expect(all.stdout).toMatch(new RegExp(`^withheld +${gone.session.id}.*Confirmed +1 .*Withheld +1 `, 's'));
    const one = await rulekeep(['replay', gone.session.id, '--relay', relayUrl]);
    expect([all.code, one.code, withheldGameIn(one.stderr)]).toEqual([0, 3, gone.session.id]);

    const { run, stores } = await testMirror({ role: 'archive' });
    const report = await run([relayUrl], { selection: { sessions: true } });
    expect([report.gaps, report.unproven]).toEqual([[], []]);
    expect(report.withheld).toEqual([gone.session.id]);
    expect(reportText(report, {})).toMatch(/all but the games that are withheld\.$/);
    expect(await heldIds(stores, { kinds: [3422] })).toEqual([kept.session.id]);
  });

  it('is listed with its cause, and a call that would change nothing is refused', async () => {
    const { gone, kept, call } = await relayWithGames();
    await expect(call('withholdgame', sha256('typo'))).rejects.toThrow(/holds no event/);
    await expect(call('withholdgame', gone.plies[0].id)).rejects.toThrow(/no game session/);
    await expect(call('releasegame', gone.session.id)).rejects.toThrow(/not withheld/);
    await call('withholdgame', gone.session.id, 'an order');
    await call('banevent', kept.plies[0].id);
    await expect(call('releasegame', kept.session.id)).rejects.toThrow(kept.plies[0].id);
    expect(await call('listwithheldgames')).toEqual(
      expect.arrayContaining([
        { id: gone.session.id, reason: 'an order' },
        { id: kept.session.id, reason: `with the event ${kept.plies[0].id}` },
      ]),
    );
  });
});

it('lists as npubs all the keys that may write, those of the settings too', async () => {
  const [writer, friend] = [account('writer').pubkey, account('friend').pubkey];
  const { httpUrl } = await testServer({ admins: [admin.pubkey], writers: [writer] });
  await manage(httpUrl, admin, 'allowpubkey', friend, 'a friend');
  const key = join(scratchDirectory(), 'admin.key');
  writeFileSync(key, Buffer.from(admin.secretKey).toString('hex'), { mode: 0o600 });
  const { stdout } = await rulekeep(['admin', 'listallowedpubkeys', '--relay', httpUrl, '--key', key]);
  expect(stdout).toContain(`${npubEncode(writer)}  named in the settings\n`);
  expect(stdout).toContain(`${npubEncode(friend)}  a friend\n`);
});
