import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { EXAMPLE_MOVES, EXAMPLE_VERDICT, readExampleModule } from '../../../client/rules/example-game.js';
import { type Host, NoAnswer, openHost } from '../../../client/rules/run/host.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { gatherSession } from '../../../shared/session/events.js';
import { MAX_CHECKED_CONCLUSIONS, replaySession } from '../../../shared/session/replay.js';
import { sourceOver } from '../../../shared/session/source.js';
import { sha256, sign } from '../../support/events.js';
import { addTags, GAME_START, type GameOptions, PLAYERS, signedGame, verdictOf } from '../../support/game.js';
import { readSankiModule } from '../../support/modules.js';

let host: Host;
beforeAll(async () => {
  host = await openHost(await readExampleModule());
});
afterAll(() => host.close());

const gameOf = (options: GameOptions = {}) => signedGame({ bits: 0, ...options });
const unfinished = (options: GameOptions = {}) => gameOf({ moves: ['b2', 'a1'], verdict: null, ...options });

async function replayOf(
  game: ReturnType<typeof gameOf>,
  more: NostrEvent[] = [],
  on = host,
  now = GAME_START,
) {
  return replaySession(on, await gatherSession(game.session.id, sourceOver([...more, ...game.events])), now);
}

describe('replaying a session', () => {
  it('confirms a finished game', async () => {
    const game = gameOf();
    const replay = await replayOf(game);
    expect(replay).toMatchObject({
      verdict: EXAMPLE_VERDICT,
      decided: { at: GAME_START + 5, by: 'move' },
      dropped: [],
      notes: [],
    });
    expect(replay.moves.map(({ move }) => move)).toEqual(EXAMPLE_MOVES);
    expect(replay.moves[3]).toMatchObject({
      id: game.plies[3]?.id,
      seat: 'second',
      step: 2,
      at: GAME_START + 4,
    });
    expect(replay.conclusions).toMatchObject([{ seat: 'second', agrees: true, canonical: true }]);
  });

  it('disputes a false conclusion, and still gives the true verdict', async () => {
    const replay = await replayOf(gameOf({ verdict: verdictOf('line', 0) }));
    expect(replay).toMatchObject({ verdict: EXAMPLE_VERDICT });
    expect(replay.conclusions).toMatchObject([
      { agrees: false, canonical: false, expected: EXAMPLE_VERDICT },
    ]);
  });

  it('takes the earliest true conclusion as canonical, and ends the moves there', async () => {
    const game = gameOf();
    const replay = await replayOf(game, [
      game.conclude('second', verdictOf('timeout', 0), GAME_START + 1),
      game.conclude('first', verdictOf('resignation', 0), GAME_START + 2),
      game.conclude('first', verdictOf('resignation', 0), GAME_START - 1),
    ]);
    expect(replay).toMatchObject({ verdict: verdictOf('resignation', 0) });
    expect(replay.conclusions).toMatchObject([
      { agrees: false, noVerdict: 'before_start' },
      { agrees: false },
      { agrees: true, canonical: true },
      { agrees: true, canonical: false },
    ]);
    expect([replay.moves.length, replay.unplayed.length]).toEqual([2, 3]);
  });

  it('gives the verdict of a finished game that nobody concluded', async () => {
    const replay = await replayOf(gameOf({ verdict: null }));
    expect(replay).toMatchObject({ conclusions: [], verdict: EXAMPLE_VERDICT });
  });

  it('says where a game under way stands, and how it could be concluded', async () => {
    const game = unfinished();
    const offer = game.ply({ seat: 'first', step: 2, move: 'c3', draw: true, createdAt: GAME_START + 9 });
    const replay = await replayOf(game, [offer]);
    expect(replay).toMatchObject({ conclusions: [], verdict: null });
    expect(replay.ongoing).toMatchObject({
      position: '..x/.x./o..',
      clocks: { first: { remaining: 298 }, second: { remaining: 302 } },
      ifConcludedBy: { first: verdictOf('resignation', 0), second: verdictOf('agreement', 50) },
    });
    const later = await replayOf(game, [], host, GAME_START + 1000);
    expect(later.ongoing?.ifConcludedBy.first).toEqual(verdictOf('timeout', 0));
  });

  it('leaves illegal plies to the module, and drops those past the last step', async () => {
    const game = gameOf();
    const illegal = game.ply({ seat: 'second', step: 1, move: 'b2', createdAt: GAME_START + 1 });
    const far = game.ply({ seat: 'second', step: 6, move: 'c1', createdAt: GAME_START + 1 });
    const replay = await replayOf(game, [illegal, far]);
    expect(replay).toMatchObject({ conclusions: [{ canonical: true }], unplayed: [{ id: illegal.id }] });
    expect(replay.dropped).toEqual([
      { id: far.id, kind: 3423, reason: "its step is above the game's last, 5" },
    ]);
  });

  it('starts the clock at start_at where that is later', async () => {
    const replay = await replayOf(unfinished({ editSession: addTags(['start_at', `${GAME_START + 60}`]) }));
    expect(replay).toMatchObject({ moves: [], ongoing: { anchor: GAME_START + 60 } });
  });

  it('finds the canonical conclusion behind a flood of false ones', async () => {
    const game = gameOf();
    const flood = Array.from({ length: MAX_CHECKED_CONCLUSIONS + 2 }, (_, index) =>
      game.conclude('second', verdictOf('lie', 0), GAME_START, addTags(['t', `${index}`])),
    );
    const replay = await replayOf(game, flood);
    expect(replay).toMatchObject({
      verdict: EXAMPLE_VERDICT,
      notes: ['2 later conclusions were not checked'],
    });
    expect(replay.conclusions.at(-1)).toMatchObject({ canonical: true });
  });

  it.each([
    [{ game: 'sanki' }, 'its game, sanki, is not that of its Rule System'],
    [{ variant: 'chess' }, 'its Rule System has no pairing chess/chess'],
    [{ position: 'xx./oo./...' }, 'its content is not the initial position of classic/classic'],
  ])('refuses a session with %j', async (options, reason) => {
    await expect(replayOf(gameOf(options))).rejects.toMatchObject({
      kind: 'failed',
      message: expect.stringContaining(reason),
    });
  });

  it('counts only the earliest conforming session of a founding', async () => {
    const game = gameOf();
    const earlier = (content: string) =>
      sign(PLAYERS.second, { ...game.session, content, created_at: GAME_START - 1 });
    const later = sign(PLAYERS.second, { ...game.session, created_at: GAME_START + 1 });
    expect((await replayOf(game, [earlier('xx./oo./...'), later])).conclusions).toMatchObject([
      { canonical: true },
    ]);
    const rival = earlier(game.session.content);
    await expect(replayOf(game, [rival])).rejects.toThrow(`its founding first led to ${rival.id}`);
  });

  it('gives a tie between two sessions to the lower id', async () => {
    const twins = [gameOf(), gameOf({ editSession: addTags(['client', 'other']) })];
    const [low, high] = twins.toSorted((a, b) => a.session.id.localeCompare(b.session.id));
    expect((await replayOf(low as never, high?.events)).conclusions).toMatchObject([{ canonical: true }]);
    await expect(replayOf(high as never, low?.events)).rejects.toThrow('does not count');
  });

  const unknown = sha256('no such event');
  it.each<[string, Partial<Host>]>([
    ['selects no conclusion, yet finds one true', { selectConclusion: async () => ({ canonical: null }) }],
    [
      'selects a conclusion that it was not given',
      { selectConclusion: async () => ({ canonical: { cutoff: 1, id: unknown, verdict: EXAMPLE_VERDICT } }) },
    ],
    ['gives two verdicts', { verdictAt: async () => ({ verdict: verdictOf('line', 0) }) }],
    [
      'finds a claim true, and selects it with another verdict',
      {
        verdictAt: async () => ({ verdict: verdictOf('line', 0) }),
        selectConclusion: async ({ conclusions: [{ id, created_at }] }) => ({
          canonical: { cutoff: created_at, id, verdict: verdictOf('line', 0) },
        }),
      },
    ],
    ['calls another claim conforming', { check: async () => ({ conforming: verdictOf('line', 0) }) }],
    [
      'plays a ply that it was not given',
      {
        naturalState: async (request) => ({
          ...(await host.naturalState(request)),
          chain: [{ at: 1, id: unknown }],
        }),
      },
    ],
  ])('takes no verdict from a module that %s', async (_, lies) => {
    await expect(replayOf(gameOf(), [], { ...host, ...lies })).rejects.toThrow(NoAnswer);
  });
});

describe.skipIf(!process.env.SANKI_WASM)('replaying with the real Sanki module', () => {
  it('finds the shortest checkmate', async () => {
    const sanki = await openHost(readSankiModule());
    const game = gameOf({
      game: 'sanki',
      variant: 'chess',
      position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
      moves: ['["f2","f3",null]', '["e7","e5",null]', '["g2","g4",null]', '["d8","h4",null]'],
      verdict: verdictOf('checkmate', 0),
    });
    const replay = await replayOf(game, [], sanki).finally(() => sanki.close());
    expect(replay).toMatchObject({
      conclusions: [{ canonical: true }],
      verdict: verdictOf('checkmate', 0),
      unplayed: [],
    });
  });
});
