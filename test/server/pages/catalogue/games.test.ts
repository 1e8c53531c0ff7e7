import { npubEncode } from 'nostr-tools/nip19';
import { describe, expect, it, vi } from 'vitest';
import { DamagedEvent } from '../../../../relay/store/damaged-event.js';
import { MAX_EXAMINED_EVENTS } from '../../../../server/pages/reading.js';
import { shortKey } from '../../../../server/pages/wording.js';
import { newestFirst } from '../../../../shared/nostr/event.js';
import { draftPly } from '../../../../shared/session/drafts.js';
import { account, ruleSystem, ruleSystemTags, sha256, sign } from '../../../support/events.js';
import {
  addTags,
  PLAYERS,
  pairedGame,
  replaceTags,
  signedGame,
  variations,
  verdictOf,
} from '../../../support/game.js';
import { idsOf } from '../../../support/socket.js';
import { catalogueServer, junk, listedIds, nextPath, PUBLISHER, textOf } from '../support.js';

const OTHER = account('other');
const rulesOf = (game: string, content = '') =>
  ruleSystem(PUBLISHER, { content, tags: ruleSystemTags(sha256(game), game) });
const rules = rulesOf('tictactoe', 'Three in a row');
const gameAt = (start: number, more = {}) => signedGame({ start, bits: 0, ...more });
const profile = (who: typeof OTHER, name: string, created_at = 1) =>
  sign(who, { kind: 0, created_at, content: JSON.stringify({ name }) });
const rowsIn = (body: string) =>
  [...body.matchAll(/<tr><td>(.*?)<\/tr>/gs)].map(([, row]) => row.split('<td>').map(textOf));
const claimsIn = (body: string) => rowsIn(body).map((cells) => cells[3]);

describe('a list of games', () => {
  it('holds all games or those of one Rule System, and no session that is not a game', async () => {
    const server = await catalogueServer();
    const [go, note] = [rulesOf('go'), sign(OTHER)];
    const games = [gameAt(50, { rules: rules.id }), gameAt(4)];
    const stamped = (draft) =>
      addTags(['p', OTHER.pubkey, '', 'timestamper'])(replaceTags('timing_relay')(draft));
    const noGames = [
      gameAt(6, { rules: go.id }),
      gameAt(7, { rules: note.id }),
      gameAt(8, { editChallenge: stamped, editSession: stamped }),
    ];
    const unfounded = gameAt(9, { rules: rules.id }).session;
    const malformed = sign(OTHER, { kind: 3422, created_at: 2 ** 48 - 1 });
    await server.keep([
      rules,
      go,
      note,
      ...[...games, ...noGames].flatMap(({ events }) => events),
      unfounded,
      malformed,
    ]);
    expect(listedIds((await server.get('/games')).body, 'games')).toEqual([
      games[0].session.id,
      games[1].session.id,
    ]);
    const narrowed = await server.get(`/games?rules=${rules.id}`);
    expect(listedIds(narrowed.body, 'games')).toEqual([games[0].session.id]);
    expect(narrowed.text).toContain('Played under Three in a row');
    expect((await server.get(`/games?rules=${go.id}`)).text).toContain('No games under these rules');
    expect((await server.get(`/games/${noGames[2].session.id}`)).text).toContain('timed by a timestamper');
    expect(await server.get(`/games/${malformed.id}`)).toMatchObject({
      status: 422,
      text: expect.stringContaining('does not conform'),
    });
  });

  it('holds only the earliest of like sessions, and shows no claim where only a module can tell which counts', async () => {
    const server = await catalogueServer();
    const first = gameAt(10, { verdict: null });
    const later = (seconds: number, more = {}) =>
      gameAt(10, { editSession: (draft) => ({ ...draft, created_at: 10 + seconds }), ...more });
    const [again, otherwise] = [later(1), later(2, { position: 'another' })];
    const sameSecond = [first.session, ...variations(first.session, 30)].sort(newestFirst);
    const list = async () => {
      const { body } = await server.get('/games');
      return [listedIds(body, 'games'), claimsIn(body)];
    };
    await server.keep([first, again, otherwise].flatMap(({ events }) => events));
    expect(await list()).toEqual([idsOf([otherwise.session, first.session]), ['See the game', 'No claim']]);
    await server.keep(sameSecond);
    expect((await list())[0]).toEqual(idsOf([otherwise.session, sameSecond[0]]));
  });

  it('holds no pairing under a player who has signed nothing for it', async () => {
    const server = await catalogueServer();
    const { session, events } = pairedGame();
    const listed = async () =>
      listedIds((await server.get(`/games?player=${PLAYERS.second.pubkey}`)).body, 'games');
    await server.keep([...events.filter(({ pubkey }) => pubkey !== PLAYERS.second.pubkey), session]);
    expect(await listed()).toEqual([]);
    await server.keep([
      sign(PLAYERS.second, draftPly(session, { seat: 'second', step: 1, move: 'a1', createdAt: 31 })),
    ]);
    expect(await listed()).toEqual([session.id]);
  });

  it('says who claims what, and names no winner where claims differ, whoever claimed first', async () => {
    const server = await catalogueServer();
    const [won, lie, draw] = [verdictOf('line', 100), verdictOf('timeout', 0), verdictOf('agreement', 50)];
    const cases = [
      ['No claim', []],
      ['First player claims a win with a line', [['first', won]]],
      ['Second player claims a win for the first player with a line', [['second', won]]],
      [
        'Second player claims a win on time',
        [
          ['second', lie],
          ['second', lie],
        ],
      ],
      [
        'Both claim a win for the first player with a line',
        [
          ['first', won],
          ['second', won],
        ],
      ],
      [
        'Both claim a draw by agreement',
        [
          ['first', draw],
          ['second', draw],
        ],
      ],
      [
        'Claims differ',
        [
          ['second', lie],
          ['first', won],
        ],
      ],
      [
        'Claims differ',
        [
          ['first', won],
          ['second', lie],
        ],
      ],
      ['See the game', [['first', won], ...Array(10).fill(['second', lie])]],
    ];
    for (const [index, [, claims]] of cases.entries()) {
      const game = gameAt(100 - index, { verdict: null });
      await server.keep([
        ...game.events,
        ...claims.map(([seat, claim], at) => game.conclude(seat, claim, 200 + at)),
      ]);
    }
    expect(claimsIn((await server.get('/games')).body)).toEqual(cases.map(([words]) => words));
  });

  it('never passes for empty or whole, whichever event is withheld', async () => {
    const server = await catalogueServer();
    const { events, session } = gameAt(10, { rules: rules.id });
    await server.keep([rules, ...events]);
    for (const { id, kind } of [rules, ...events]) {
      await server.withhold('event', id);
      for (const path of ['/games', `/games?rules=${rules.id}`, `/players/${session.pubkey}`]) {
        const { body, text } = await server.get(path);
        const isHidden = id !== rules.id;
        expect([claimsIn(body), text.match(/operator withholds|No games/g)], `${kind} ${path}`).toEqual(
          isHidden ? [[], ['operator withholds']] : [['Withheld'], null],
        );
      }
      await server.release('event', id);
    }
  });

  it('says that a game may be missing when its founding is damaged', async () => {
    const server = await catalogueServer();
    const { events, challenge } = gameAt(10);
    await server.keep(events);
    const { log } = server.backend.stores;
    const scan = log.scan.bind(log);
    vi.spyOn(log, 'scan').mockImplementation((filter, ...rest) => {
      if (filter.ids?.has(challenge.id)) throw new DamagedEvent(1);
      return scan(filter, ...rest);
    });
    expect((await server.get('/games')).text.match(/may be missing|No games/g)).toEqual(['may be missing']);
  });
});

describe('a player', () => {
  const alice = PLAYERS.first;
  const keysIn = (body: string) => listedIds(body, 'players');

  it('has a page with their name, key and games, by hex or npub, to which their name leads', async () => {
    const server = await catalogueServer();
    const game = gameAt(20, { rules: rules.id });
    const naming = gameAt(5, { editSession: addTags(['p', OTHER.pubkey]) });
    await server.keep([rules, ...game.events, ...naming.events, profile(alice, 'Alice')]);
    const npub = npubEncode(alice.pubkey);
    for (const path of [`/players/${alice.pubkey}`, `/players/${npub}`, `/games?player=${npub}`]) {
      const { body, text } = await server.get(path);
      expect(text, path).toContain(`Alice ${npub}`);
      expect(listedIds(body, 'games'), path).toEqual(idsOf([game.session, naming.session]));
    }
    const narrowed = await server.get(`/players/${npub}?rules=${rules.id}`);
    expect(listedIds(narrowed.body, 'games')).toEqual([game.session.id]);
    expect((await server.get(`/players/${OTHER.pubkey}`)).text).toContain('No games of this player');

    for (const path of ['/games', `/games/${game.session.id}`])
      expect(keysIn((await server.get(path)).body), path).toContain(alice.pubkey);
    for (const path of ['/', `/rules/${rules.id}`])
      expect(keysIn((await server.get(path)).body), path).toEqual([PUBLISHER.pubkey]);
    expect((await server.get(`/players/${PUBLISHER.pubkey}`)).body).toContain(
      `/?publisher=${PUBLISHER.pubkey}`,
    );
  });

  it('can be challenged only where the server has a page to play on', async () => {
    for (const options of [{}, { play: false }, { role: 'archive' }] as const) {
      const { body } = await (await catalogueServer(options)).get(`/players/${npubEncode(alice.pubkey)}`);
      const offered = /href="([^"]+)">Challenge</.exec(body)?.[1];
      expect(offered).toBe(Object.keys(options).length === 0 ? `/play#challenge/${alice.pubkey}` : undefined);
    }
  });

  it('has older games on further pages', async () => {
    const server = await catalogueServer();
    const games = Array.from({ length: 31 }, (_, index) => gameAt(100 - index, { moves: [], verdict: null }));
    await server.keep(games.flatMap(({ events }) => events));
    const first = (await server.get(`/players/${alice.pubkey}`)).body;
    const second = (await server.get(nextPath(first))).body;
    expect(listedIds(first + second, 'games')).toEqual(games.map(({ session }) => session.id));
  });

  it('is found by name or short key, beside each namesake', async () => {
    const server = await catalogueServer();
    await server.keep([...gameAt(86_400).events, profile(alice, 'Alice O’Hara'), profile(OTHER, 'Alicé', 2)]);
    const find = async (player: string) =>
      (await server.get(`/games?${new URLSearchParams({ player })}`)).body;
    expect(rowsIn(await find('alice'))).toEqual([
      [`Alice O’Hara ${shortKey(alice.pubkey)}`, '1970-01-02'],
      [`Alicé ${shortKey(OTHER.pubkey)}`, 'None here'],
    ]);
    const expected = {
      "o'hara": [alice],
      [`Alice ${shortKey(OTHER.pubkey)}`]: [OTHER],
      [shortKey(alice.pubkey)]: [alice],
      [shortKey(PLAYERS.second.pubkey)]: [PLAYERS.second],
      [PLAYERS.second.pubkey.slice(0, 8)]: [PLAYERS.second],
      Bob: [],
    };
    for (const [sought, players] of Object.entries(expected))
      expect(keysIn(await find(sought)), sought).toEqual(players.map(({ pubkey }) => pubkey));
    expect(await find('Bob')).toContain('No player found');
    expect((await server.get('/?q=alice')).body).toContain('href="/games?player=alice"');
  });

  it('is found behind a flood of profiles, a bounded part at a time', async () => {
    const server = await catalogueServer();
    const flood = junk(MAX_EXAMINED_EVENTS + 10, () => ({
      kind: 0,
      tags: [],
      content: '{"name":"Mallory"}',
    }));
    await server.keep([profile(alice, 'Alice'), ...flood]);
    let page = await server.get('/games?player=alice');
    expect(page.text).toContain('No match so far');
    while (nextPath(page.body)) page = await server.get(nextPath(page.body));
    expect(keysIn(page.body)).toEqual([alice.pubkey]);
    expect(keysIn((await server.get('/games?player=mallory')).body)).toHaveLength(30);
  });
});
