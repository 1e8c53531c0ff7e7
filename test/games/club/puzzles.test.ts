import { describe, expect, it, onTestFinished } from 'vitest';
import type { RelayConnection } from '../../../client/network/connection/connection.js';
import { readExampleModule } from '../../../client/rules/example-game.js';
import { openHost } from '../../../client/rules/run/host.js';
import { PuzzleValidator } from '../../../games/club/puzzles.js';
import { judgePuzzle, MAX_PUZZLE_BYTES, MAX_PUZZLE_DEPTH } from '../../../games/club/puzzles-walk.js';
import { type Certificate, draftComposition } from '../../../shared/club/composition.js';
import { ModuleError, NoAnswer } from '../../../shared/module/errors.js';
import type { Host } from '../../../shared/module/host.js';
import { tagValue } from '../../../shared/nostr/event.js';
import { clientOn, newSigner } from '../../client/game/support.js';
import { gameServer } from '../../server/pages/game/support.js';
import { account, mine, sha256 } from '../../support/events.js';
import { kernelModule, loopingModule, readSankiModule, trappingModule } from '../../support/modules.js';

async function judgeWith(bytes: Uint8Array, game: string) {
  const host = await openHost(bytes);
  onTestFinished(() => host.close());
  const judge = (position: unknown, certificate: unknown, moves = 1, objective: 'mate' | 'draw' = 'mate') =>
    judgePuzzle(host, game, {
      game,
      rules: '',
      objective,
      moves,
      content: JSON.stringify({ position, certificate }),
    });
  return { host, judge };
}

/** x threatens two lines with a1, and o can block only one. */
const FORK = {
  position: 'xo./.x./..o',
  certificate: [
    'a1',
    [
      ['c3', ['a2', []]],
      ['a2', ['c3', []]],
      ['c2', ['a2', []]],
      ['b1', ['a2', []]],
    ],
  ] as Certificate,
  objective: 'mate',
  moves: 2,
} as const;

describe('a certificate', () => {
  it('gets each status under the example game', async () => {
    const { host, judge } = await judgeWith(await readExampleModule(), 'tictactoe');
    const { position, certificate } = FORK;
    const [move, defences] = certificate;
    const nested = (depth: number): unknown => ['a1', depth === 1 ? [] : [['b1', nested(depth - 1)]]];
    const cases: [string, Parameters<typeof judge>][] = [
      ['valid', [position, certificate, 2]],
      ['valid', ['xox/xoo/ox.', ['c1', []], 1, 'draw']],
      ['objective_mismatch', ['xox/xoo/ox.', ['c1', []]]],
      ['objective_mismatch', [position, certificate, 2, 'draw']],
      ['depth_mismatch', [position, certificate, 3]],
      ['defense_missing', [position, [move, defences.slice(1)], 2]],
      ['defense_missing', [position, [move, []]]],
      ['illegal_move', [position, ['b2', []]]],
      ['illegal_move', [position, [move, [...defences, ['b2', ['a2', []]]]], 2]],
      ['illegal_move', ['xx./oo./...', ['c3', [['c2', ['a1', []]]]], 2]],
      ['illegal_position', ['xxx/xxx/xxx', certificate]],
      ['illegal_position', ['xxx/oo./...', certificate]],
      ['illegal_position', ['\ud800', certificate]],
      ['unreadable_certificate', [position, [move, [...defences, defences[0]]], 2]],
      ['unreadable_certificate', [position, [[['a1']], []]]],
      ['unreadable_certificate', [position, null]],
      ['unreadable_certificate', [7, certificate]],
      ['unsupported', [position, nested(MAX_PUZZLE_DEPTH + 1)]],
      ['unsupported', [position, ['a'.repeat(MAX_PUZZLE_BYTES), []]]],
      // The module says who has won only of a game that the first player begins.
      ['unsupported', ['xx./oo./x..', ['c2', []]]],
    ];
    for (const [status, given] of cases)
      expect([await judge(...given), JSON.stringify(given).slice(0, 200)]).toContain(status);
    const content = JSON.stringify({ position, certificate });
    expect(await judgePuzzle(host, 'tictactoe', { ...FORK, game: 'sanki', content, rules: '' })).toBe(
      'unsupported',
    );
  });

  it.each([
    [trappingModule(), NoAnswer],
    [kernelModule({ response: { error: { code: 'unsupported_op', message: '' } } }), ModuleError],
  ])('is not judged by a module that fails', async (bytes, error) => {
    const { judge } = await judgeWith(bytes, 'tiny');
    await expect(judge(FORK.position, FORK.certificate)).rejects.toThrow(error);
  });
});

/** A forced mate in at most so many moves, by trying all. `key` is the first move, if it is known. */
async function solve(
  host: Host,
  position: string,
  depth: number,
  key?: string,
): Promise<Certificate | undefined> {
  for (const move of key ? [key] : (await host.legalMoves({ position })).moves) {
    const after = await host.apply({ position, move });
    if (after.status === 'checkmate') return [JSON.parse(move), []];
    if (depth === 1 || after.status !== 'ongoing') continue;
    const { moves } = await host.legalMoves({ position: after.position });
    const lines: [string[], Certificate][] = [];
    for (const defence of moves) {
      const next = await host.apply({ position: after.position, move: defence });
      const rest = next.status === 'ongoing' && (await solve(host, next.position, depth - 1));
      if (!rest) break;
      lines.push([JSON.parse(defence), rest]);
    }
    if (lines.length === moves.length) return [JSON.parse(move), lines];
  }
}

describe.skipIf(!process.env.SANKI_WASM)('a puzzle of Sanki', () => {
  it('is valid at depths 1 to 3, and fails in each way', async () => {
    const { host, judge } = await judgeWith(readSankiModule(), 'sanki');
    const one = 'k^7/8/1K^6/8/8/8/8/7R / W/w';
    const two = 'k^7/8/2K^5/8/8/8/8/7R / W/w';
    const three = '2k^5/8/8/3K^4/8/8/8/R7 / W/w';
    const queen = 'k^7/8/1K^6/8/8/8/8/2Q5 / W/w';
    const inOne = await solve(host, one, 1);
    const inTwo = (await solve(host, two, 2, '["c6","b6",null]')) as Certificate;
    const inThree = await solve(host, three, 3, '["d5","c6",null]');
    const stalemate = [['c1', 'c7', null], []];
    expect([
      await judge(one, inOne, 1),
      await judge(two, inTwo, 2),
      await judge(three, inThree, 3),
      await judge(queen, stalemate, 1, 'draw'),
    ]).toEqual(Array(4).fill('valid'));
    expect([
      await judge('8/8/8 / W/w', inOne),
      await judge(one, [['h1', 'g2', null], []]),
      await judge(one, [['h1', 'h7', null], []]),
      await judge(one, [['h1', 'h8', null]]),
      await judge(queen, stalemate),
      await judge(two, inTwo, 3),
      await judge(one, [['h'.repeat(MAX_PUZZLE_BYTES), 'h8', null], []]),
    ]).toEqual([
      'illegal_position',
      'illegal_move',
      'defense_missing',
      'unreadable_certificate',
      'objective_mismatch',
      'depth_mismatch',
      'unsupported',
    ]);
  });
});

describe('the validator', () => {
  async function desk(options = {}) {
    const server = await gameServer({ limits: { rateLimit: 0 }, ...options });
    const signer = newSigner();
    const pubkey = await signer.getPublicKey();
    const slow = sha256('rules whose module never answers');
    const modules = new Map([
      [server.rules.id, { game: 'tictactoe', bytes: await readExampleModule() }],
      [slow, { game: 'tictactoe', bytes: loopingModule() }],
    ]);
    const warnings: unknown[] = [];
    const start = async (timeoutMs?: number) => {
      const connection = (await clientOn(server, { signer })).connection as RelayConnection;
      const logger = (level: string, _: string, fields: unknown) => level === 'warn' && warnings.push(fields);
      const validator = new PuzzleValidator({ connection, signer, pubkey, modules, logger, timeoutMs });
      onTestFinished(() => validator.stop());
      return { validator, connection };
    };
    const socket = await server.connect();
    const answers = async () =>
      (await socket.query({ kinds: [3441] })).map((one) => `${tagValue(one, 'e')} ${one.content}`).sort();
    const puzzle = { ...FORK, rules: server.rules.id, validator: pubkey };
    const stored = async (changes = {}, created_at = 1000) => {
      const draft = draftComposition('tictactoe', { ...puzzle, ...changes });
      const event = mine(account(), { ...draft, created_at }, 0);
      await socket.publish(event);
      return event.id;
    };
    return { server, signer, start, answers, puzzle, stored, slow, warnings };
  }
  const soon = <T>(read: () => T | Promise<T>) => expect.poll(read, { timeout: 60_000 });

  it('answers each of its puzzles once, whether it was running or not', async () => {
    const { server, start, answers, puzzle, stored } = await desk();
    const expected = [`${await stored({ moves: 3 })} depth_mismatch`];
    await stored({ rules: sha256('other rules') });
    await stored({ validator: account().pubkey });
    const { validator } = await start();
    const composer = await clientOn(server);
    expected.push(`${(await composer.compose(puzzle)).id} valid`);
    await soon(answers).toEqual(expected.sort());
    await expect(composer.compose({ ...puzzle, moves: 0 })).rejects.toThrow('whole number');

    await validator.stop();
    // The oldest is looked at last, so by its answer any second one would be there.
    expected.push(`${await stored({ objective: 'draw' }, 1)} objective_mismatch`);
    await start();
    await soon(answers).toEqual(expected.sort());
  });

  it('gives no verdict when time runs out', async () => {
    const { start, answers, stored, slow, warnings } = await desk();
    const composition = await stored({ rules: slow });
    const { validator } = await start(500);
    await soon(() => warnings).toEqual([{ composition, cause: expect.stringContaining('over 500 ms') }]);
    await validator.stop();
    expect(await answers()).toEqual([]);
  });

  it('leaves the key’s rate to other events', async () => {
    const { start, answers, stored, signer, server } = await desk({ limits: { rateLimit: 120 } });
    const { connection } = await start();
    const others = Array.from({ length: 20 }, (_, at) =>
      connection.publish({ kind: 1, content: `${at}` }, signer),
    );
    await stored();
    await Promise.all(others);
    await soon(answers).toHaveLength(1);
    const { log } = server.backend.stores;
    const [last] = await log.since((await log.head()) - 1, 1);
    expect(JSON.parse(last.json).kind).toBe(3441);
  });
});
