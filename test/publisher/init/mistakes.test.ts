// An author's mistakes. Each costs a compilation, so ALL_MISTAKES=1 is needed for more than one of each sort.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PROJECT_ROOT, startCommand } from '../../support/command.js';
import { scratchDirectory } from '../../support/scratch.js';
import { faultyGame } from '../inspect/faulty-game.js';

const RULES = readFileSync(join(PROJECT_ROOT, 'examples/tictactoe/rules.ts'), 'utf8');

/** A piece of the rules, what takes its place, a piece of the line that is blamed, and of the message. */
const MISTAKES = [
  ['return text;', 'return txet;', 'txet', "Cannot find name 'txet'"],
  [
    'square < SQUARES.length; square++) {\n      if (this',
    'square <= 9; square++) {\n      if (this',
    'this.after(SQ',
    'out of range',
  ],
  ['const FULL = 0o777;', 'const FULL = hasLine(0) ? 0 : 0o777;', 'const FULL', 'outside functions'],
  ['  legalMoves()', '  moves()', undefined, "'legalMoves' does not exist on type 'Position'"],
  ['export const MAX_STEP', 'const MAX_STEP', undefined, 'MAX_STEP'],
  ['return text;', 'return Math.random() < 2 ? text : "";', 'Math.random', 'nothing from outside'],
  ['MAX_STEP = 5', 'MAX_STEP = 2', 'MAX_STEP', 'must end every game'],
  ['lead > 1', 'lead > 0', 'static parse', 'all that toString() writes'],
  ["'line'", "'Three in a row'", 'outcome(): ', 'lowercase letters'],
  ["'a3', 'b3'", `'"a3"', 'b3'`, undefined, 'keep quotes'],
  ['Seat.First : Seat.Second', 'Seat.Second : Seat.First', 'toMove(): ', 'Seat.First starts'],
].slice(0, process.env.ALL_MISTAKES ? undefined : 3);

function projectWith(rules: string) {
  const cwd = scratchDirectory();
  symlinkSync(join(PROJECT_ROOT, 'node_modules'), join(cwd, 'node_modules'));
  writeFileSync(join(cwd, 'rules.ts'), rules);
  const run = (line: string) => startCommand(line.split(' '), { cwd }).finished;
  return { cwd, run, inspect: () => run('inspect game.wasm --games 4 --built-from rules.ts') };
}

const placeOf = (rules: string, piece?: string) =>
  piece ? `rules.ts:${rules.split('\n').findIndex((line) => line.includes(piece)) + 1}: ` : 'rules.ts: ';

it.each(MISTAKES)('names the place where %j has become %j', async (piece, mistake, line, words) => {
  const rules = RULES.replace(piece as string, mistake as string);
  const { run, inspect } = projectWith(rules);
  const built = await run('build rules.ts game.wasm');
  const { code, stdout, stderr } = built.code === 0 ? await inspect() : built;
  expect([code, stderr], stdout).toEqual([1, expect.stringContaining(placeOf(rules, line))]);
  expect(stderr).toContain(words);
  expect(stderr).not.toContain('assembly');
});

it('names the method whose answers disagree, and nothing in rules that pass', async () => {
  const { cwd, inspect } = projectWith(RULES);
  writeFileSync(join(cwd, 'game.wasm'), faultyGame('listsTakenSquare'));
  const { stdout, stderr } = await inspect();
  expect(stderr, stdout).toContain(placeOf(RULES, 'legalMoves()'));
  writeFileSync(join(cwd, 'game.wasm'), faultyGame());
  expect(await inspect()).toMatchObject({ code: 0, stderr: '' });
});
