import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { EXAMPLE_VERDICT, readExampleModule } from '../../../client/rules/example-game.js';
import { type Host, openHost } from '../../../client/rules/run/host.js';
import type { Conclusion, Ply } from '../../../shared/module/abi.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { Earliest, oldestFirst } from '../../../shared/session/earliest.js';
import { gatherSession } from '../../../shared/session/events.js';
import { Referee } from '../../../shared/session/referee.js';
import { replaySession } from '../../../shared/session/replay.js';
import { firstTrueConclusion } from '../../../shared/session/screening.js';
import { MAX_LISTED_DROPPED } from '../../../shared/session/sifter.js';
import { sourceOver, sourceOverList } from '../../../shared/session/source.js';
import { sha256 } from '../../support/events.js';
import {
  GAME_START,
  type GameOptions,
  PLAYERS,
  signedGame,
  variations,
  verdictOf,
} from '../../support/game.js';
import { readSankiModule } from '../../support/modules.js';

let host: Host;
beforeAll(async () => {
  host = await openHost(await readExampleModule());
});
afterAll(() => host.close());

const gather = (game: ReturnType<typeof signedGame>, more: NostrEvent[] = []) =>
  gatherSession(game.session.id, sourceOver([...game.events, ...more]), () => true);

/** Well-formed plies of the loser, each of over a kilobyte. */
const longPlies = (session: string, count: number, created_at: number, step = 3): Ply[] => {
  const ply = {
    signer: PLAYERS.second.pubkey,
    session,
    step,
    draw: false,
    content: '😀'.repeat(256),
    created_at,
  };
  return Array.from({ length: count }, (_, index) => ({ ...ply, id: sha256(`${index}`) }));
};

describe('a flooded game', () => {
  const game = signedGame({ bits: 0 });

  it('keeps its verdict under 26,000 later plies, and the module sees none of them', async () => {
    const events = await gather(game, [game.conclude('second', verdictOf('line', 0), GAME_START + 99)]);
    for (const ply of longPlies(game.session.id, 26_000, GAME_START + 50)) events.plies.add(ply, ply.step);
    const sizes: number[] = [];
    const check: Host['check'] = (request) => {
      sizes.push(request.plies.length);
      return host.check(request);
    };
    const replay = await replaySession({ ...host, check }, events, GAME_START);
    expect(replay).toMatchObject({
      verdict: EXAMPLE_VERDICT,
      conclusions: [{ agrees: true }, { agrees: false }],
    });
    expect([replay.unplayed.length, sizes]).toEqual([26_000, [5, 5]]);
  });

  it.each([
    ['has its verdict if they came after its last move', 6, true],
    ['gets no verdict if they came before', 4, false],
  ])('with more plies before its conclusion than a module takes, %s', async (_, second, hasVerdict) => {
    const events = await gather(game);
    for (const ply of longPlies(game.session.id, 26_000, GAME_START + second))
      events.plies.add(ply, ply.step);
    const replay = replaySession(host, events, GAME_START);
    if (hasVerdict)
      expect(await replay).toMatchObject({ conclusions: [{ canonical: true }], verdict: EXAMPLE_VERDICT });
    else
      await expect(replay).rejects.toMatchObject({
        kind: 'unavailable',
        message: expect.stringContaining('more than a module'),
      });
  });

  it('leaves a later conclusion unchecked where later plies keep the module from answering', async () => {
    const resigned = signedGame({ bits: 0, moves: ['b2'], verdict: verdictOf('resignation', 100) });
    const events = await gather(resigned, [
      resigned.conclude('second', verdictOf('line', 0), GAME_START + 99),
    ]);
    events.plies = Object.assign(events.plies, { horizon: () => GAME_START + 50 });
    expect(await replaySession(host, events, GAME_START)).toMatchObject({
      conclusions: [{ canonical: true }],
      unlisted: { conclusions: 1 },
    });
  });

  it('finds the true conclusion behind 5,000 false ones with few questions', async () => {
    const waiting = signedGame({ bits: 0, moves: ['b2'], verdict: null, timeControl: [[4000, null, null]] });
    // The clock of the second player runs out after 4,001 s.
    const claim = waiting.conclude('first', verdictOf('timeout', 100), GAME_START);
    const events = await gather(
      waiting,
      variations(claim, 5000, (index) => ({ created_at: GAME_START + index })),
    );
    let questions = 0;
    const verdictAt: Host['verdictAt'] = (request) => {
      questions++;
      return host.verdictAt(request);
    };
    const { verdict, conclusions, unlisted } = await replaySession(
      { ...host, verdictAt },
      events,
      GAME_START,
    );
    expect([verdict, unlisted?.conclusions]).toEqual([verdictOf('timeout', 100), 4899]);
    expect(conclusions.at(-1)).toMatchObject({ canonical: true, at: GAME_START + 4002 });
    expect(questions).toBeLessThan(40);
  });

  it('lists a bounded number of dropped events, counts the rest, and keeps no decoy session', async () => {
    const [ply] = game.plies as [NostrEvent];
    const flood = [
      ...variations(ply, 600, () => ({ content: '' })),
      ...variations(game.ply({ seat: 'second', step: 999, move: 'a1', createdAt: GAME_START }), 600),
      ...variations(game.session, 600, (index) => ({
        content: `decoy ${index}`,
        created_at: GAME_START - 1,
      })),
    ];
    const events = await gather(game, flood);
    const { verdict, dropped, unlisted } = await replaySession(host, events, GAME_START);
    expect([verdict, dropped.length, unlisted?.dropped]).toEqual([EXAMPLE_VERDICT, MAX_LISTED_DROPPED, 200]);
    expect(events.rivals.count()).toBe(0);
  });

  it('is read again from a list that is too long to keep, unless that is a pipe', async () => {
    async function* read() {
      yield* game.events.toReversed();
    }
    const { plies } = await gatherSession(
      game.session.id,
      await sourceOverList(game.session.id, read, true, 1000),
    );
    expect(plies.count()).toBe(5);
    await expect(sourceOverList(game.session.id, read, false, 1000)).rejects.toThrow('save it to a file');
  });
});

it('keeps all that lies before the horizon of each group, within its bound', () => {
  const items = fc.array(fc.tuple(fc.nat(2), fc.nat(30)), { maxLength: 120, size: 'max' });
  fc.assert(
    fc.property(items, (pairs) => {
      const all = pairs.map(([group, created_at], index) => ({ id: `${index}`, group, created_at }));
      const earliest = new Earliest<(typeof all)[number]>(20);
      for (const item of all) earliest.add(item, item.group);
      const kept = earliest.sorted();
      expect(kept.length).toBeLessThanOrEqual(20);
      expect(kept.length + earliest.givenUp).toBe(all.length);
      for (const item of all)
        if (item.created_at < earliest.horizon(item.group)) expect(kept).toContain(item);
    }),
    { seed: 3423, numRuns: 100 },
  );
});

const CHESS = {
  game: 'sanki',
  variant: 'chess',
  position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
  moves: ['["f2","f3",null]', '["e7","e5",null]', '["g2","g4",null]', '["d8","h4",null]', '["a2","a3",null]'],
};

describe('leaving plies out', () => {
  async function changesNoAnswer(
    module: Uint8Array,
    options: GameOptions & { moves: string[] },
    ending: string,
  ) {
    const judge = await openHost(module);
    onTestFinished(() => judge.close());
    const { session } = await gather(signedGame({ ...options, bits: 0, timeControl: [[6, null, null]] }));
    const { id, players, position, start, timeControl } = session;
    const terms = { id, ...players, timestamper: null, position, start, time_control: timeControl };
    const signers = [players.first, players.second];
    const some = <T>(one: fc.Arbitrary<T>, maxLength: number) => fc.array(one, { maxLength, size: 'max' });
    const slip = fc.oneof({ weight: 3, arbitrary: fc.constant(0) }, fc.nat(4));
    const attempts = some(fc.tuple(fc.nat(4), slip, fc.integer({ min: -3, max: 4 }), fc.boolean()), 40);
    const claim = fc.constantFrom(
      ...[ending, 'timeout', 'resignation'].flatMap((status) => [
        verdictOf(status, 0),
        verdictOf(status, 100),
      ]),
      verdictOf('agreement', 50),
    );
    const claims = some(fc.tuple(fc.nat(1), fc.integer({ min: -1, max: 25 }), claim), 12);
    const outcomes = new Set<string | undefined>();
    const property = fc.asyncProperty(attempts, claims, async (tried, claimed) => {
      const plies = tried.map(([turn, wrong, delay, draw], index): Ply => {
        const content = options.moves[(turn + wrong) % 5] as string;
        const ply = { signer: signers[turn % 2] as string, step: 1 + (turn >> 1), draw, content };
        return { ...ply, id: sha256(`${index}`), session: id, created_at: start + 2 * turn + delay };
      });
      const conclusions = claimed.map(([seat, second, verdict], index): Conclusion => {
        const signer = signers[seat] as string;
        return { ...verdict, id: sha256(`c${index}`), signer, session: id, created_at: start + second };
      });
      const record = { session: terms, plies: plies.sort(oldestFirst), attestations: [] };
      const { canonical } = await judge.selectConclusion({ ...record, conclusions });
      outcomes.add(canonical?.verdict.status);
      const referee = new Referee(judge, session, plies);
      expect((await firstTrueConclusion(referee, conclusions.sort(oldestFirst)))?.id).toBe(canonical?.id);
      for (const conclusion of conclusions.slice(-3)) {
        expect(await referee.check(conclusion)).toEqual(await judge.check({ ...record, conclusion }));
      }
    });
    await fc.assert(property, { seed: 3425, numRuns: 150 });
    expect(outcomes).toEqual(new Set([ending, 'timeout', 'resignation', 'agreement', undefined]));
  }

  it('changes no answer of the example module', async () => {
    await changesNoAnswer(await readExampleModule(), { moves: ['b2', 'b1', 'a1', 'a2', 'c3'] }, 'line');
  });

  it.skipIf(!process.env.SANKI_WASM)('changes no answer of the real Sanki module', async () => {
    await changesNoAnswer(readSankiModule(), CHESS, 'checkmate');
  });
});
