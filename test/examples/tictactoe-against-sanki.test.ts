import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { readExampleModule } from '../../client/rules/example-game.js';
import { instantiateKernel, type KernelInstance } from '../../shared/module/instance.js';
import { readSankiModule } from '../support/modules.js';

// For each of the first four moves, two that are legal whatever came before, in either game.
const GAMES = {
  example: { position: '.../.../...', moves: ['a1', 'a2', 'a3', 'b1', 'b2', 'b3', 'c1', 'c2'] },
  sanki: {
    position: '-rnbqk^bn-r/+p+p+p+p+p+p+p+p/8/8/8/8/+P+P+P+P+P+P+P+P/-RNBQK^BN-R / W/w',
    moves: ['a2a3', 'b2b3', 'a7a6', 'b7b6', 'g2g3', 'h2h3', 'g7g6', 'h7h6'].map((move) =>
      JSON.stringify([move.slice(0, 2), move.slice(2), null]),
    ),
  },
};
type Game = keyof typeof GAMES;

const hex = (number: number) => number.toString(16).padStart(64, '0');
const [SESSION, FIRST, SECOND, STAMPER, STRANGER] = [901, 902, 903, 904, 905].map(hex);
const mostly = <T>(usual: T, rare: T) => fc.nat(9).map((roll) => (roll === 0 ? rare : usual));
const time = fc.integer({ min: 98, max: 125 });

const period = fc.oneof(
  fc.tuple(fc.integer({ min: 1, max: 25 }), fc.option(fc.nat(4)), fc.constant(null)),
  fc.tuple(fc.nat(12), fc.nat(8), fc.integer({ min: 1, max: 2 })),
);
const timeControl = fc.array(period, { minLength: 1, maxLength: 3 });
const conclusion = fc.record({
  id: fc.integer({ min: 500, max: 505 }).map(hex),
  signer: fc.constantFrom(FIRST, SECOND, FIRST, SECOND, STRANGER),
  session: mostly(SESSION, STRANGER),
  status: fc.constantFrom('resignation', 'timeout', 'agreement'),
  result: fc.constantFrom(0, 50, 100).map((first) => ({ first, second: 100 - first })),
  created_at: time,
});
const attempt = fc.record({
  slot: fc.nat(3),
  choice: fc.oneof(fc.nat(1), fc.integer({ min: 2, max: 12 })),
  draw: fc.boolean(),
  session: mostly(SESSION, STRANGER),
  created_at: time,
});
const flood = fc
  .tuple(fc.nat(3), fc.array(attempt, { minLength: 10, maxLength: 20 }))
  .map(([slot, attempts]) => attempts.map((one, index) => ({ ...one, slot, choice: 2 + (index % 9) })));
const scenario = fc.record({
  time_control: timeControl,
  timestamper: fc.constantFrom(null, null, STAMPER),
  attempts: fc.array(attempt, { maxLength: 30, size: 'max' }),
  flood: fc.oneof(fc.constant([]), flood),
  attestations: fc.array(
    fc.record({
      id: fc.nat(99).map(hex),
      signer: mostly(STAMPER, STRANGER),
      attests: fc.oneof(fc.nat(30), fc.integer({ min: 500, max: 505 })).map(hex),
      created_at: time,
    }),
    { maxLength: 80, size: 'max' },
  ),
  question: fc.oneof(
    fc.record({ op: fc.constant('natural_state'), cutoff: fc.integer({ min: 98, max: 150 }) }),
    fc.record({ op: fc.constant('verdict_at'), cutoff: time, invoker: fc.constantFrom('first', 'second') }),
    fc.record({ op: fc.constant('check'), conclusion }),
    fc.record({
      op: fc.constant('select_conclusion'),
      conclusions: fc.array(conclusion, { size: 'max', maxLength: 12 }),
    }),
  ),
});

describe.skipIf(!process.env.SANKI_WASM)('the example game beside the real Sanki module', () => {
  const kernels = {} as Record<Game, KernelInstance>;
  beforeAll(async () => {
    kernels.example = await instantiateKernel(await readExampleModule());
    kernels.sanki = await instantiateKernel(readSankiModule());
  });
  const ask = (game: Game, request: object) =>
    kernels[game]
      .call(Buffer.from(JSON.stringify(request)))
      .replace(/"(position|message)":"(\\.|[^"])*"/, '');
  const settings = { seed: 3417, numRuns: 1500 };

  it('selects, times and concludes a session in the same way, byte for byte', () => {
    const answers: string[] = [];
    fc.assert(
      fc.property(scenario, ({ time_control, timestamper, attempts, flood, attestations, question }) => {
        const [example, sanki] = (['example', 'sanki'] as const).map((game) => {
          const { position, moves } = GAMES[game];
          const plies = [...attempts, ...flood].map(({ slot, choice, ...rest }, index) => ({
            id: hex(index),
            signer: slot % 2 === 0 ? FIRST : SECOND,
            step: 1 + (slot >> 1),
            content: choice < 2 ? moves[2 * slot + choice] : `junk ${choice}`,
            ...rest,
          }));
          const seats = { first: FIRST, second: SECOND };
          const session = { id: SESSION, ...seats, timestamper, position, start: 100, time_control };
          return ask(game, { session, plies, attestations, ...question });
        });
        answers.push(example as string);
        expect(example).toBe(sanki);
      }),
      settings,
    );
    const reached = [
      '"half_move":5',
      'terminal',
      'conforming',
      'wrong',
      'pending',
      'before_start',
      '"cutoff"',
    ];
    for (const outcome of [...reached, '"verdict":{"result":{"first":50']) {
      expect(answers.join()).toContain(outcome);
    }
  });

  it('runs the same clock, and refuses the same time controls', () => {
    const anyPeriod = fc.tuple(fc.nat(3), fc.option(fc.nat(3)), fc.option(fc.nat(2)));
    const request = fc.record({
      op: fc.constant('clock'),
      time_control: fc.oneof(timeControl, fc.array(anyPeriod, { maxLength: 2 })),
      clock: fc.record({ period: fc.nat(3), plies_in_period: fc.nat(3), remaining: fc.nat(20) }),
      elapsed: fc.nat(50),
    });
    fc.assert(
      fc.property(request, (question) => void expect(ask('example', question)).toBe(ask('sanki', question))),
      settings,
    );
  });
});
