import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { readExampleModule } from '../../../client/rules/example-game.js';
import { inspect } from '../../../publisher/inspect/inspect.js';
import { readVectorFiles } from '../../../publisher/inspect/vector-files.js';
import { scratchDirectory } from '../../support/scratch.js';

function folderWith(files: Record<string, string | Uint8Array | object>) {
  const folder = scratchDirectory();
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || content instanceof Uint8Array;
    writeFileSync(join(folder, name), isRaw ? content : JSON.stringify(content));
  }
  return folder;
}

const exchangesIn = async (content: string | Uint8Array | object) =>
  (await readVectorFiles([folderWith({ 'a.json': content })]))[0]?.vectors.flatMap(
    ({ exchanges }) => exchanges,
  );

const classify = { op: 'classify', position: '.../.../...' };
const ongoing = { request: classify, response: { status: 'ongoing' } };

describe('vectors', () => {
  it('are run, and each that fails is named', async () => {
    const taken = { op: 'apply', position: '.../.x./...', move: 'b2' };
    const pairs = [
      ongoing,
      { request: JSON.stringify(classify), response: '{"status":"ongoing"}' },
      { request: taken, response: { error: { code: 'illegal' } } },
      { id: 'other bytes', request: classify, response: '{"status": "ongoing"}' },
      { id: 'other code', request: taken, response: { error: { code: 'malformed' } } },
      { request: classify, response: {} },
    ];
    const tick = {
      timeControl: [[60, 2, null]],
      clock: { remaining: 60, period: 0, pliesInPeriod: 0 },
      elapsed: 7,
    };
    const continued = (remaining: number) => ({
      kind: 'continued',
      clock: { remaining, period: 0, pliesInPeriod: 1 },
    });
    const clock = {
      category: 'clock',
      vectors: [
        { ...tick, expected: continued(55) },
        { id: 'slow', ...tick, expected: continued(53) },
      ],
    };
    const idle = {
      position: '.../.../...',
      t0: 10,
      cutoff: 20,
      plies: [],
      expectedChain: [],
      expectedTermination: null,
      invoker: 'first',
    };
    const verdict = (status: string) => ({ status, result: { first: 0, second: 100 } });
    const scenarios = [
      { ...idle, expectedVerdict: verdict('resignation') },
      { ...idle, id: 'verdict', expectedVerdict: verdict('timeout') },
      { ...idle, id: 'chain', expectedChain: ['m1'], expectedVerdict: verdict('resignation') },
    ];
    const folder = folderWith({
      'a.json': pairs,
      'b.json': clock,
      'c.json': { category: 'scenario', vectors: scenarios },
      'README.md': 'notes',
    });
    const report = await inspect(await readExampleModule(), { vectors: await readVectorFiles([folder]) });
    expect(
      report.vectors.map(({ name, passed, failures }) => [name, passed, failures.map(({ id }) => id)]),
    ).toEqual([
      ['a.json', 3, ['other bytes', 'other code', 'vector 6']],
      ['b.json', 1, ['slow']],
      ['c.json', 1, ['verdict', 'chain']],
    ]);
    expect(report.vectors[1]?.failures[0]?.detail).toBe('clock.remaining: expected 53, got 55');
    expect(report.checks).toContainEqual({
      name: 'vectors',
      outcome: 'failed',
      detail: '6 of 11 vectors failed',
    });
  });

  it("of Sashité's other categories become the requests of its operations", async () => {
    const move = { position: 'p', move: ['a1', 'a2', null] };
    expect(
      await exchangesIn({
        category: 'legality',
        vectors: [
          { ...move, legal: true, result: 'q', status: 'ongoing' },
          { ...move, legal: false },
        ],
      }),
    ).toMatchObject([
      { request: { op: 'apply', move: '["a1","a2",null]' }, expected: { position: 'q', status: 'ongoing' } },
      { request: { op: 'classify', position: 'q' } },
      { expected: { error: { code: 'illegal' } } },
    ]);
    const sequence = {
      t0: 1,
      timings: [4],
      expected: { first: [3], second: [], anchor: 4, onMove: 'second' },
    };
    expect(
      await exchangesIn({
        category: 'time',
        vectors: [{ anchor: 1, timing: 3, expectedElapsed: 2 }],
        sequences: [sequence],
      }),
    ).toMatchObject([
      { request: { op: 'elapsed', anchor: 1, timing: 3 }, expected: { elapsed: 2 } },
      { request: { op: 'charges', start: 1, timings: [4] }, expected: { on_move: 'second' } },
    ]);
    const choice = {
      boundary: 0,
      cap: 2,
      candidates: [{ id: 'a', createdAt: 5, legal: true }],
      expected: { result: 'applied', selected: 'a' },
    };
    expect(await exchangesIn({ category: 'selection', vectors: [choice] })).toMatchObject([
      {
        request: { op: 'select', candidates: [{ id: 'a', created_at: 5, legal: true }] },
        expected: choice.expected,
      },
    ]);
  });

  const [line, spread] = [JSON.stringify(ongoing), JSON.stringify(ongoing, null, 2)];
  it.each([
    ['JSON lines', `${line}\r\n\r\n${line}`],
    ['values in a row', `${spread}\n${spread}\n`],
    ['UTF-16', Buffer.from(`\ufeff[${line},${line}]`, 'utf16le')],
    ['a member "vectors"', { vectors: [ongoing, ongoing] }],
  ])('are read from %s', async (_, content) => {
    expect(await exchangesIn(content)).toEqual(
      Array(2).fill({ request: classify, expected: ongoing.response }),
    );
  });

  it.each([
    ['', 'it holds no vectors'],
    [`${line}\n{"request":`, 'line 2'],
    [[ongoing, { request: classify }], 'vector 2: response is missing'],
    [[{ request: 5, response: {} }], 'request: it must be an object'],
    [{ category: 'cadence', vectors: [{}] }, 'the category "cadence" is none of'],
    [{ category: 'clock', vectors: [{ id: 'c' }] }, 'c: timeControl is missing'],
    [`${'['.repeat(5000)}${']'.repeat(5000)}`, 'nested over 64 levels'],
    [`[${'{},'.repeat(1_000_000)}`, 'vector 1: request is missing'],
    [`{"vectors":[${'0,'.repeat(4_000_000)}`, 'line 1: it holds over 4,000,000 names and values'],
    [Buffer.from(line, 'utf16le'), 'is not text in UTF-8'],
  ])('are refused with the cause (%#)', async (content, message) => {
    await expect(exchangesIn(content)).rejects.toMatchObject({
      kind: 'usage',
      message: expect.stringContaining(message),
    });
  });
});
