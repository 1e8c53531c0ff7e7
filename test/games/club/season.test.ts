import { expect, it } from 'vitest';
import { EXAMPLE_MOVES, EXAMPLE_POSITION, EXAMPLE_VERDICT } from '../../../client/rules/example-game.js';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftOpenChallenge,
  draftPly,
  turnAfter,
} from '../../../shared/session/drafts.js';
import { readPlayers } from '../../../shared/session/tags.js';
import { exampleModule, rulesFor } from '../../server/pages/bundle/support.js';
import { type Account, account, mine, sign } from '../../support/events.js';
import { verdictOf } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';
import { putBlob, uploadToken } from '../../support/tokens.js';
import { CLUB, checkClub, testClub } from './support.js';

const ROUNDS = 20;
const bots = Array.from({ length: 20 }, (_, index) => account(`bot ${index}`));
const botOf = (key: string) => bots.find(({ pubkey }) => pubkey === key) as Account;
const ENDINGS = [
  { moves: EXAMPLE_MOVES, verdict: EXAMPLE_VERDICT },
  { moves: ['a1', 'b1', 'a2', 'b2', 'c3', 'b3'], verdict: verdictOf('line', 0) },
  { moves: ['b2'], verdict: verdictOf('agreement', 50), draw: true },
  { moves: ['b2', 'a1'], verdict: verdictOf('resignation', 100) },
];

/** The same game under another name of the same length. */
const renamedModule = ['latin1' as const, 'utf16le' as const].reduce((bytes, encoding) => {
  const [from, to] = ['tictactoe', 'threerows'].map((name) => Buffer.from(name, encoding).toString('latin1'));
  return Buffer.from(bytes.toString('latin1').replaceAll(from, to), 'latin1');
}, Buffer.from(exampleModule));
const [main, second] = [rulesFor(exampleModule, 'tictactoe'), rulesFor(renamedModule, 'threerows')];
const unserved = mine(account('another publisher'), { ...main, tags: main.tags.slice(0, -1) });

type Standings = Record<string, { elo: number; scores: number[] }>;

function tally(standings: Standings, keys: string[], firstScore: number) {
  const rows = keys.map((key) => (standings[key] ??= { elo: 1500, scores: [] }));
  const strengths = rows.map(({ elo }) => 10 ** (elo / 400));
  for (const [index, row] of rows.entries()) {
    const score = index === 0 ? firstScore : 1 - firstScore;
    row.elo = Number((row.elo + 32 * (score - strengths[index] / (strengths[0] + strengths[1]))).toFixed(2));
    row.scores.push(score);
  }
}

it('rates a season of 200 games through restarts, an outage and false claims', {
  timeout: 600_000,
}, async () => {
  const time = testClock();
  const settings = { data: scratchDirectory(), clock: time.clock, limits: { minPow: 0, rateLimit: 0 } };
  let server = await testServer(settings);
  const { port, relayUrl } = server;
  let peer = await server.connect();
  for (const module of [exampleModule, renamedModule]) {
    const authorization = uploadToken(CLUB, module, time.seconds);
    expect((await putBlob(server.httpUrl, CLUB, module, { authorization })).ok).toBe(true);
  }
  await peer.publishAll([main, second, unserved]);
  const clubSettings = { rules: [main, second], directory: scratchDirectory(), clock: time.clock };
  let club: Awaited<ReturnType<typeof testClub>> | undefined = await testClub(relayUrl, clubSettings);

  const offer = (rules: NostrEvent, seconds: number) => ({
    game: tagValue(rules, 'game') as string,
    rules: rules.id,
    timingRelay: relayUrl,
    timeControl: [[seconds, null, null]] as [number, null, null][],
    createdAt: time.seconds,
  });
  const challenge = (rules: NostrEvent, [one, other]: Account[], seconds = 60, changes = {}) =>
    mine(one, draftDirectChallenge({ ...offer(rules, seconds), opponent: other.pubkey, ...changes }), 0);
  const start = async (
    founding: NostrEvent,
    founder: Account,
    { moves, draw }: { moves: readonly string[]; draw?: boolean },
  ) => {
    const createdAt = time.seconds;
    const session = sign(
      founder,
      draftGameSession(founding, { position: EXAMPLE_POSITION, variant: 'classic', createdAt }),
    );
    const players = readPlayers(session);
    const plies = moves.map((move, index) =>
      mine(
        botOf(players[turnAfter(index).seat]),
        draftPly(session, { ...turnAfter(index), move, draw, createdAt }),
        0,
      ),
    );
    await peer.publishAll([founding, session, ...plies]);
    const claim = (verdict, seat: 'first' | 'second' = 'second') =>
      peer.publishAll([
        mine(botOf(players[seat]), draftConclusion(session, { verdict, createdAt: time.seconds }), 0),
      ]);
    return { players, claim };
  };
  const direct = (rules: NostrEvent, pair: Account[], ending, seconds = 60, changes = {}) =>
    start(challenge(rules, pair, seconds, changes), pair[1], ending);
  /** Each pair asks for a time control of its own. */
  const throughPool = async (rules: NostrEvent, pairs: Account[][]) => {
    const entries = pairs.map((pair, index) =>
      pair.map((bot) =>
        mine(bot, draftOpenChallenge({ ...offer(rules, 60 + index), matchmaker: CLUB.pubkey }), 0),
      ),
    );
    await peer.publishAll(entries.flat());
    const ask = () => peer.query({ kinds: [3419], '#e': entries.flat().map(({ id }) => id) });
    await expect.poll(ask, { interval: 100 }).toHaveLength(pairs.length);
    const pairings = await ask();
    time.seconds = Math.max(time.seconds, ...pairings.map(({ created_at }) => created_at));
    return pairings;
  };

  const expected: Standings = {};
  let games = 0;
  const count = (rules: NostrEvent, { players }, { result }) => {
    tally(expected, [`${rules.id} ${players.first}`, `${rules.id} ${players.second}`], result.first / 100);
    games++;
  };
  const settle = async () => {
    time.seconds += 10;
    if (club) await expect.poll(() => peer.count({ kinds: [3426] }), { interval: 100 }).toBe(2 * games);
  };

  await direct(main, bots.slice(0, 2), { moves: ['b2'] });
  await (await direct(unserved, bots.slice(0, 2), ENDINGS[0])).claim(EXAMPLE_VERDICT);
  const elsewhere = { timingRelay: 'wss://elsewhere.example' };
  await (await direct(main, bots.slice(2, 4), ENDINGS[0], 60, elsewhere)).claim(EXAMPLE_VERDICT);
  const late = await direct(main, bots.slice(4, 6), ENDINGS[0]);
  await late.claim(verdictOf('line', 0));

  for (let round = 0; round < ROUNDS; round++) {
    if (round === 4 || round === 14) club = void (await club?.close());
    if (round === 7 || round === 15) club = await testClub(relayUrl, clubSettings);
    if (round === 7 || round === 15) await settle();
    if (round === 10) {
      const cutOff = await direct(main, bots.slice(6, 8), { moves: ['b2', 'a1'] });
      await server.close();
      time.seconds += 120;
      server = await testServer({ ...settings, port });
      peer = await server.connect();
      await cutOff.claim(verdictOf('timeout', 0));
    }
    if (round === 12) {
      await late.claim(EXAMPLE_VERDICT, 'first');
      count(main, late, EXAMPLE_VERDICT);
      await settle();
    }
    const rules = round % 4 === 1 ? second : main;
    const ring = [bots[19], ...bots.slice(round % 19, 19), ...bots.slice(0, round % 19)];
    const pairs = ring.slice(0, 10).map((bot, index) => [bot, ring[19 - index]]);
    const foundings =
      club && round % 2 === 0 ? await throughPool(rules, pairs) : pairs.map((pair) => challenge(rules, pair));
    for (const [index, founding] of foundings.entries()) {
      const ending = ENDINGS[(round * round + index * (round + 1)) % ENDINGS.length];
      const game = await start(founding, botOf(tagValue(founding, 'p') as string), ending);
      if (index === 3) await game.claim(verdictOf('resignation', 0));
      await game.claim(ending.verdict);
      count(rules, game, ending.verdict);
    }
    await settle();
  }

  const found: Standings = {};
  for (const rating of (await peer.query({ kinds: [3426], limit: 1000 })).reverse()) {
    const key = `${tagValue(rating, 'rules')} ${tagValue(rating, 'p')}`;
    const scores = [...(found[key]?.scores ?? []), Number(tagValue(rating, 'score'))];
    found[key] = { elo: Number(tagValue(rating, 'elo_post')), scores };
  }
  expect(games).toBe(201);
  expect(found).toEqual(expected);
  expect(await checkClub(relayUrl)).toMatchObject({ code: 0, verified: 201, unconfirmed: 3 });
});
