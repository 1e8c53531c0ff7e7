import { beforeAll, describe, expect, it } from 'vitest';
import { readExampleModule } from '../../../client/rules/example-game.js';
import { openHost } from '../../../client/rules/run/host.js';
import { revisionOf } from '../../../publisher/inspect/against.js';
import { faultOfForm } from '../../../publisher/inspect/engines.js';
import { Findings } from '../../../publisher/inspect/findings.js';
import { playGame, type TrialGame } from '../../../publisher/inspect/games.js';
import { inspect } from '../../../publisher/inspect/inspect.js';
import type { Report } from '../../../publisher/inspect/report.js';
import { changesBetween } from '../../../publisher/inspect/revision.js';
import { checkSession, recordOf, timeAfter } from '../../../publisher/inspect/sessions.js';
import {
  ABI_ADDRESS,
  description,
  foreignModule,
  importingModule,
  kernelModule,
  loopingModule,
  readSankiModule,
} from '../../support/modules.js';
import { type Fault, faultyGame } from './faulty-game.js';

const doubtsOf = ({ checks }: Report) =>
  checks
    .filter(({ outcome }) => outcome !== 'passed')
    .map(({ name, outcome, detail }) => `${name} ${outcome}: ${detail}`);
const checkOf = ({ checks }: Report, wanted: string) => checks.find(({ name }) => name === wanted);

beforeAll(() => void faultyGame(), 300_000);

describe('a sound module', () => {
  it('passes every check, with the same report for the same seed', async () => {
    const module = await readExampleModule();
    const report = await inspect(module);
    expect(report).toMatchObject({ status: 'passed', games: 2, description: { game: 'tictactoe' } });
    expect(report.checks.map(({ name }) => name).join(' ')).toBe(
      'profile describe moves status sessions clocks verdicts form repeat engines',
    );
    expect(await inspect(module)).toEqual(report);
  });

  it.skipIf(!process.env.SANKI_WASM)(
    'passes in a game of Sanki whose players go round in circles',
    async () => {
      const host = await openHost(readSankiModule());
      const findings = new Findings();
      const position = (await host.describe()).positions['chess/chess'] as string;
      const game = await playGame(host, findings, {
        pairing: 'chess/chess',
        position,
        number: 2,
        seed: '1',
        maxPlies: 80,
      });
      await checkSession(host, findings, game, 300);
      const { end } = await host.naturalState({ ...recordOf(game), cutoff: timeAfter(80) });
      await host.close();
      expect(findings.list().map(({ outcome }) => outcome)).toEqual(Array(5).fill('passed'));
      expect(end).toMatchObject({ terminal: { verdict: { status: 'repetition' } } });
    },
  );

  it('needs only the members of describe that clients rely on', async () => {
    const host = await openHost(
      kernelModule({ response: description({ kernel: undefined, parameters: 7, variants: undefined }) }),
    );
    expect(await host.describe()).toMatchObject({ game: 'tiny', kernel: '', parameters: {}, variants: {} });
    await host.close();
  });
});

describe('a module that is wrong', () => {
  it.each<[Fault, RegExp]>([
    ['listsTakenSquare', /^moves failed: legal_moves lists "..", but for apply .* illegal/],
    ['hidesLegalMove', /^moves failed: apply takes "..", which legal_moves does not list/],
    ['listsNoMove', /^moves failed: the game is ongoing, but legal_moves lists no move/],
    ['unsortedMoves', /^moves failed: .* out of order/],
    ['classifyNeverEnds', /^status failed: classify says ongoing, but apply said (line|fullboard)/],
    ['sessionStopsShort', /^sessions failed: as the length of its chain, natural_state gives 3/],
    ['sessionNeverEnds', /^sessions failed: natural_state goes on, but apply said/],
    ['sessionIgnoresCutoff', /^sessions failed: as the length of its chain/],
    ['needsPliesInOrder', /^sessions failed: with the plies in another order/],
    ['lowMaxStep', /^sessions failed: the game goes on after step 2/],
    ['sessionForgetsClock', /^clocks failed: natural_state gives .* but clock leads to/],
    ['neverFlags', /^clocks failed: clock does not flag/],
    ['verdictIgnoresEnd', /^verdicts failed: verdict_at gives .*resignation/],
    ['checkTakesAnything', /^verdicts failed: check gives {"conforming"/],
    ['selectsLatest', /^verdicts failed: select_conclusion gives/],
    ['trapsInCheck', /^verdicts failed: .* trapped/],
    ['unsortedKeys', /^form failed: a response has the key "clock" out of order/],
    ['remembers', /^repeat failed: .*"candidate_cap":1.* and later .*"candidate_cap":2/],
  ])('fails one check alone: %s', async (fault, finding) => {
    const report = await inspect(faultyGame(fault));
    expect(doubtsOf(report)).toEqual([expect.stringMatching(finding)]);
    expect(report.status).toBe('failed');
  });

  it.each([
    [{ max_step: '5' }, 'max_step cannot be "5"'],
    [{ game: 'Tiny' }, 'game is "Tiny"'],
    [{ positions: {} }, 'positions is empty'],
    [{ positions: { plain: 'start' } }, 'positions has the key "plain"'],
  ])('has its member of describe named: %j', async (members, detail) => {
    const report = await inspect(kernelModule({ response: description(members) }));
    expect(checkOf(report, 'describe')).toMatchObject({
      outcome: 'failed',
      detail: expect.stringContaining(detail),
    });
  });

  it('fails outside the profile, but not for its time or another ABI', async () => {
    expect(doubtsOf(await inspect(importingModule()))).toEqual([
      expect.stringMatching(/^profile failed: .*imports env.now/),
    ]);
    expect((await inspect(loopingModule(), { timeoutMs: 300 })).status).toBe('unknown');
    expect((await inspect(foreignModule())).status).toBe('unknown');
    const deep = `{"a":${'['.repeat(50_000)}${']'.repeat(50_000)},${JSON.stringify(description()).slice(1)}`;
    expect(checkOf(await inspect(kernelModule({ response: Buffer.from(deep) })), 'describe')?.outcome).toBe(
      'unknown',
    );
  });

  it.each([
    ['{"a":1,"b":{"a":[{"z":"\\" :"},{"a":1}]},"c":2}', undefined],
    ['{"10":1,"9":2}', undefined],
    ['{"a": 1}', 'has white space'],
    ['{"b":{"a":1},"b":2}', 'has the key "b" out of order'],
    ['{"a"', 'is not JSON'],
  ])('is told by the text of a response: %s', (text, fault) => expect(faultOfForm(text)).toBe(fault));
});

describe('the second engine', () => {
  const enginesOf = async (parts: object) => checkOf(await inspect(kernelModule(parts)), 'engines');

  it('finds an answer that rests on the bits of a NaN', async () => {
    const bits = '(i32.reinterpret_f32 (f32.reinterpret_i32 (i32.load (i32.const 8))))';
    const fields = '(data (i32.const 8) "\\01\\00\\a0\\7f")';
    const callBody = `(i32.store8 (i32.const 1036) (i32.add (i32.const 65) (i32.and (i32.shr_u ${bits} (i32.const 22)) (i32.const 1)))) i32.const 1024`;
    expect(await enginesOf({ fields, callBody })).toMatchObject({
      outcome: 'failed',
      detail: expect.stringMatching(/V8 gives {"abi":"A.* polywasm {"abi":"B/),
    });
  });

  it('computes rightly with a value that lies below a bulk instruction', async () => {
    const zeros = '(i32.const 0) (i32.const 0) (i32.const 0)';
    const bulk = ['memory.fill', 'memory.copy', 'memory.init $bytes', 'table.copy', 'table.init $items'];
    const abiBody = `(i32.const ${ABI_ADDRESS}) ${bulk.map((name) => `(${name} ${zeros})`).join(' ')}`;
    const fields = '(table 1 funcref) (data $bytes "a") (elem $items func)';
    expect(await enginesOf({ fields, abiBody })).toMatchObject({ outcome: 'passed' });
  });

  it('does not blame a module that it cannot run', async () => {
    // It cannot read an instruction's number in a longer form than need be, which is valid.
    const fill = Buffer.from([0x41, 0, 0xfc, 0x0b, 0, 0x01]);
    const module = Buffer.from(
      kernelModule({
        abiBody: `(memory.fill (i32.const 0) (i32.const 0) (i32.const 0)) nop i32.const ${ABI_ADDRESS}`,
      }),
    );
    module.set([0x41, 0, 0xfc, 0x8b, 0, 0], module.indexOf(fill));
    const report = await inspect(module);
    expect(checkOf(report, 'engines')).toMatchObject({
      outcome: 'unknown',
      detail: expect.stringContaining('no fault of the module'),
    });
    expect(checkOf(report, 'describe')?.outcome).toBe('passed');
  });
});

describe('a revision', () => {
  async function against(fault?: Fault) {
    const games: TrialGame[] = [];
    const report = await inspect(faultyGame(fault), { games: 8, onGame: (game) => games.push(game) });
    expect(doubtsOf(report)).toEqual([]);
    return revisionOf({ bytes: await readExampleModule() }, faultyGame(fault), games, {});
  }

  it('that changes only the bytes shows no difference', async () => {
    expect(await against()).toMatchObject({ changes: [], games: 8, disagreeing: 0 });
  });

  it('shows a game that ends under only one of the two', async () => {
    const { shortest } = await against('noDiagonals');
    expect(shortest).toMatchObject({ op: 'apply', changes: [{ path: 'status', old: 'line' }] });
    const lastMover = shortest?.moves.toReversed().filter((_, index) => index % 2 === 0);
    expect(lastMover?.sort().join('')).toMatch(/a1.*b2.*c3|a3.*b2.*c1/);
  });

  it('shows another verdict on a game that a player ends', async () => {
    const { shortest } = await against('resignationIsDraw');
    expect(shortest?.changes).toContainEqual({ path: 'verdict.result.first', old: 0, new: 50 });
  });

  it('says which module could not be asked', async () => {
    const { unknown } = await revisionOf({ bytes: importingModule() }, kernelModule(), [], {});
    expect(unknown).toContain('this is the old module');
  });

  it('names the members that differ', () => {
    expect(changesBetween({ a: { b: 3, c: [1] }, d: 1 }, { a: { b: 2, c: [1] }, constructor: 1 })).toEqual([
      { path: 'a.b', old: 3, new: 2 },
      { path: 'constructor', new: 1 },
      { path: 'd', old: 1 },
    ]);
  });
});
