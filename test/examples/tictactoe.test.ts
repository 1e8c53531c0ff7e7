import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  EXAMPLE_GAME,
  EXAMPLE_POSITION,
  EXAMPLE_VARIANT,
  readExampleModule,
} from '../../client/rules/example-game.js';
import { KERNEL_ABI, MAX_REQUEST_BYTES, type Period, type Ply } from '../../shared/module/abi.js';
import { hostOver } from '../../shared/module/host.js';
import { instantiateKernel } from '../../shared/module/instance.js';
import { turnAfter } from '../../shared/session/drafts.js';
import { sha256 } from '../support/events.js';
import { verdictOf } from '../support/game.js';

const bytes = await readExampleModule();
const kernel = await instantiateKernel(bytes);
const call = (request: string) => kernel.call(Buffer.from(request));
const host = hostOver({
  abi: async () => kernel.abi(),
  call: async (request) => kernel.call(request),
  close: async () => {},
});

const hex = (number: number) => number.toString(16).padStart(64, '0');
const SEATS = { first: sha256('x'), second: sha256('o') };
const SESSION = {
  id: sha256('session'),
  ...SEATS,
  timestamper: null,
  position: EXAMPLE_POSITION,
  start: 100,
};

type Attempt = [turn: number, content: string, at: number, draw?: boolean];

function record(attempts: Attempt[], time_control: Period[] = [[60, null, null]]) {
  const plies = attempts.map(([turn, content, created_at, draw = false], index): Ply => {
    const { seat, step } = turnAfter(turn);
    return { id: hex(index), signer: SEATS[seat], session: SESSION.id, step, draw, content, created_at };
  });
  return { session: { ...SESSION, time_control }, plies, attestations: [] };
}

/** The indexes of the attempts that count. */
async function chainOf(attempts: Attempt[]) {
  const { chain } = await host.naturalState({ ...record(attempts), cutoff: 150 });
  return chain.map(({ id }) => Number.parseInt(id, 16));
}

describe('the rules of the example game', () => {
  it('describes itself', async () => {
    expect(await host.abi()).toBe(KERNEL_ABI);
    expect(await host.describe()).toMatchObject({
      abi: KERNEL_ABI,
      game: EXAMPLE_GAME,
      positions: { [`${EXAMPLE_VARIANT}/${EXAMPLE_VARIANT}`]: EXAMPLE_POSITION },
    });
  });

  it('reaches the 5,478 positions of tic-tac-toe, and accepts no other', async () => {
    const reached = new Map([[EXAMPLE_POSITION, 'ongoing']]);
    for (const [position, status] of reached) {
      const { moves } = await host.legalMoves({ position });
      expect([moves.length === 0, moves]).toEqual([status !== 'ongoing', moves.toSorted()]);
      for (const move of moves) {
        const applied = await host.apply({ position, move });
        reached.set(applied.position, applied.status);
      }
    }
    const count = (status: string) => [...reached.values()].filter((one) => one === status).length;
    expect([reached.size, count('line'), count('fullboard')]).toEqual([5478, 942, 16]);
    for (let number = 0; number < 3 ** 9; number++) {
      const marks = number
        .toString(3)
        .padStart(9, '0')
        .replace(/./g, (digit) => '.xo'.charAt(Number(digit)));
      const position = marks.replace(/(...)(...)/, '$1/$2/');
      const { status, error } = JSON.parse(call(JSON.stringify({ op: 'classify', position })));
      if ((status ?? error.code) !== (reached.get(position) ?? 'invalid_position')) expect.fail(position);
    }
  });

  it.each(['b2', 'd4', 'A1', ''])('calls the move "%s" illegal', async (move) => {
    await expect(host.apply({ position: '.../.x./...', move })).rejects.toMatchObject({ code: 'illegal' });
  });
});

describe('a session of the example game', () => {
  it('takes the earliest legal live move, and the lower id on a tie', async () => {
    expect(
      await chainOf([
        [0, 'a1', 103],
        [0, 'z9', 101],
        [0, 'b2', 102],
        [0, 'c3', 102],
        [0, 'a2', 99],
      ]),
    ).toEqual([2]);
  });

  it('takes the latest legal premove before any live move', async () => {
    expect(
      await chainOf([
        [0, 'b2', 110],
        [1, 'a1', 101],
        [1, 'a2', 102],
        [1, 'b2', 103],
        [1, 'a3', 110],
      ]),
    ).toEqual([0, 2]);
  });

  it('tries eight different attempts, however often each is resent', async () => {
    const junk = (kinds: number) =>
      Array.from({ length: 20 }, (_, index): Attempt => [0, `z${index % kinds}`, 101]);
    expect(await chainOf([[0, 'b2', 102], ...junk(7)])).toEqual([0]);
    expect(await chainOf([[0, 'b2', 102], ...junk(8)])).toEqual([]);
  });

  it('charges nothing for a premove, and nobody for the time before it', async () => {
    const { end } = await host.naturalState({
      ...record([
        [0, 'b2', 120],
        [1, 'a1', 101],
        [2, 'a2', 125],
      ]),
      cutoff: 150,
    });
    expect(end).toMatchObject({
      ongoing: { half_move: 4, clocks: { first: { remaining: 35 }, second: { remaining: 60 } } },
    });
  });

  it.each<[string, Attempt[], 'first' | 'second', number, string, number]>([
    ['an accepted offer', [[0, 'b2', 101, true]], 'second', 999, 'agreement', 50],
    ["one's own offer", [[0, 'b2', 101, true]], 'first', 102, 'resignation', 0],
    [
      'a declined offer',
      [
        [0, 'b2', 101, true],
        [1, 'a1', 102],
      ],
      'second',
      103,
      'resignation',
      100,
    ],
    ['the last second', [], 'second', 160, 'resignation', 100],
    ['a fallen flag', [], 'second', 161, 'timeout', 0],
    ['a late move', [[0, 'b2', 161]], 'second', 162, 'timeout', 0],
  ])('judges %s', async (_, attempts, invoker, cutoff, status, first) => {
    expect(await host.verdictAt({ ...record(attempts), invoker, cutoff })).toEqual({
      verdict: verdictOf(status, first),
    });
  });

  it("goes by the timestamper's earliest attestation", async () => {
    const { session, plies } = record([
      [0, 'b2', 0],
      [1, 'a1', 110],
    ]);
    const attest = (signer: string, created_at: number) => ({
      id: hex(created_at),
      signer,
      attests: hex(0),
      created_at,
    });
    const attestations = [attest(hex(7), 108), attest(hex(7), 105), attest(hex(8), 101)];
    const attested = { session: { ...session, timestamper: hex(7) }, plies, attestations };
    expect((await host.naturalState({ ...attested, cutoff: 150 })).chain).toEqual([{ at: 105, id: hex(0) }]);
    const conclusion = {
      id: hex(9),
      signer: SEATS.first,
      session: session.id,
      created_at: 120,
      ...verdictOf('x', 0),
    };
    expect(await host.check({ ...attested, conclusion })).toEqual({ no_verdict: 'pending' });
  });

  it.each<[string, Period[], number, number[] | undefined]>([
    ['adds the increment after the move', [[10, 3, null]], 10, [0, 1, 3]],
    ['lends no increment beforehand', [[10, 3, null]], 11, undefined],
    [
      'runs over into the next periods',
      [
        [10, null, null],
        [5, null, null],
        [20, 2, null],
      ],
      18,
      [2, 1, 19],
    ],
    ['lends the increment under a quota', [[10, 3, 2]], 13, [0, 1, 0]],
    [
      'does not run over under a quota',
      [
        [10, 3, 2],
        [99, null, null],
      ],
      14,
      undefined,
    ],
    [
      'enters the next period on the quota',
      [
        [10, 0, 1],
        [7, null, null],
      ],
      1,
      [1, 0, 7],
    ],
    ['repeats the last period', [[10, 0, 1]], 9, [0, 0, 10]],
  ])('has a clock that %s', async (_, time_control, elapsed, after) => {
    const answer = await host.clock({
      time_control,
      clock: { period: 0, plies_in_period: 0, remaining: 10 },
      elapsed,
    });
    expect('clock' in answer ? Object.values(answer.clock) : undefined).toEqual(after);
  });

  it('answers a request near the limit of 32 MiB', async () => {
    const flood = record(
      Array.from({ length: 119_000 }, (_, index): Attempt => [0, 'b2', 101 + (index % 50)]),
    );
    const request = JSON.stringify({ op: 'natural_state', ...flood, cutoff: 150 });
    expect(request.length / MAX_REQUEST_BYTES).toBeGreaterThan(0.95);
    expect(JSON.parse(call(request)).chain).toEqual([{ at: 101, id: hex(0) }]);
  });
});

describe('requests to the example game', () => {
  const codeFor = (request: string) => JSON.parse(call(request)).error?.code;
  const clock = (elapsed: string, control = '[[1,null,null]]') =>
    `{"op":"clock","time_control":${control},"clock":{"period":0,"plies_in_period":0,"remaining":1},"elapsed":${elapsed}}`;

  it('may have white space, escapes and members in any order', () => {
    const request = ' {\t"move" : "\\u0062\\u0032",\r\n"position":"...\\/.../...", "\\u006fp":"apply" } ';
    expect(call(request)).toBe('{"irreversible":true,"position":".../.x./...","status":"ongoing"}');
    expect(codeFor(clock(`${2 ** 40 - 1}`))).toBeUndefined();
  });

  it.each([
    ...['', '[]', '{}', '{"op":1}', '{"op":"describe",}', '{"op":"describe"}x', '\ufeff{"op":"describe"}'],
    ...['{"op":"describe","op":"describe"}', '{"op":"describe","x":1}', '{"op":"classify"}'],
    '{"op":"classify","position":"","position":""}',
    `{"op":"x","deep":${'['.repeat(20)}${']'.repeat(20)}}`,
    ...['\\ud800', '\\udc00\\udc00', '\\x', '\\u12g4', '\n'].map((text) => `{"op":"${text}"}`),
    ...['1.0', '1e1', '01', '-0', '-1', '"1"', 'null', `${2 ** 40}`, '9'.repeat(40)].map((text) =>
      clock(text),
    ),
    ...['[]', '[[0,1,null]]', '[[1,null,1]]', '[[1,1,0]]', '[[1,1]]'].map((control) => clock('0', control)),
  ])('are malformed: %j', (request) => {
    expect(codeFor(request)).toBe('malformed');
  });

  it('may name an unknown operation, whatever its members', () => {
    expect(codeFor('{"variant":["é😀\\ud83d\\ude00",{"a":null}],"op":"ggn"}')).toBe('unsupported_op');
  });

  it('never trap, and are malformed unless they are UTF-8 and JSON', async () => {
    const exports = (await WebAssembly.instantiate(bytes.slice())).instance.exports as never as {
      memory: WebAssembly.Memory;
      alloc(length: number): number;
      call(address: number, length: number): number;
    };
    const memory = Buffer.from(exports.memory.buffer);
    const intact = Buffer.from(
      JSON.stringify({ op: 'natural_state', ...record([[0, 'é€😀'.repeat(9), 101]]), cutoff: 150 }),
    );
    const property = fc.property(
      fc.noBias(fc.nat(intact.length - 1)),
      fc.noBias(fc.nat(255)),
      (offset, byte) => {
        const request = Buffer.from(intact).fill(byte, offset, offset + 1);
        const address = exports.alloc(request.length);
        memory.set(request, address);
        const at = exports.call(address, request.length) + 4;
        const response = JSON.parse(memory.toString('utf8', at, at + memory.readUInt32LE(at - 4)));
        try {
          JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(request));
          return true;
        } catch {
          return response.error?.code === 'malformed';
        }
      },
    );
    fc.assert(property, { seed: 9, numRuns: 10_000 });
    expect(exports.alloc(MAX_REQUEST_BYTES + 1)).toBe(0);
  });
});
