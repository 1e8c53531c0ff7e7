import { expect, it, onTestFinished, vi } from 'vitest';
import { ChoiceFinder, choicesAt } from '../../../../server/pages/board/choices.js';
import { premoveAmong } from '../../../../server/pages/play/browser/premoves.js';
import { Failure } from '../../../../shared/failure.js';

const SET = { description: { variants: {} }, variants: { first: 'a', second: 'a' } };

/** Rules as a table: by position, what each move leads to. The first position is the initial one. */
function choicesIn(rules: Record<string, Record<string, string>>, position = Object.keys(rules)[0]) {
  const apply = async ({ position, move }: { position: string; move: string }) => {
    if (!rules[position]?.[move]) throw new Failure('failed', 'illegal');
    return { position: rules[position][move], irreversible: true, status: 'ongoing' };
  };
  return new ChoiceFinder({ apply }, SET, Object.keys(rules)[0]).find(
    position,
    'first',
    Object.keys(rules[position]),
  );
}

it.each([
  ['a mark that flips others', '.ox/... x', 'flip', 'xxx/... o', { to: 'a2' }],
  ['a mark that captures', '.ox/.x.', '7', 'x.x/.x.', { to: 'a2' }],
  ['a square counted from the top', '../..', 'a1', 'x./..', { to: 'a2' }],
  ['a step', '../x.', 'up', 'x./..', { from: 'a1', to: 'a2' }],
  ['a capture by replacement', '.o/x.', 'take', '.x/..', { from: 'a1', to: 'b2' }],
  ['a jump', '../o./x.', 'jump', 'x./../..', { from: 'a1', to: 'a3' }],
  ['a removal', 'xo/ox', 'lift', '.o/ox', { to: 'a2' }],
  ['a named square, while an old mark goes', '../x.', 'b2', '.x/..', { to: 'b2' }],
  ['a move on a FEEN board', '2/K1 / A/a', 'Ka2', 'K1/2 / a/A', { from: 'a1', to: 'a2' }],
  ['a pass', 'xo/.. x', 'pass', 'xo/.. o', undefined],
  ['a move that fills two cells', '../..', 'domino', 'xx/..', undefined],
  ['a position that is text', '7 sticks', 'a1', '6 sticks', undefined],
])('places %s', async (_, before, move, after, squares) => {
  const choices = await choicesIn({ [before]: { [move]: after } });
  expect(choices.map(({ from, to }) => ({ from, to }))).toEqual(squares ? [squares] : []);
});

it('gives a move its whole column only where the same move fills that column', async () => {
  const falling = await choicesIn({ '../..': { left: '../x.' }, '../x.': { left: 'o./x.' } });
  const fixed = await choicesIn({ '../..': { a1: '../x.' }, '../x.': { a2: 'o./x.' } });
  expect(choicesAt(falling, 'a2')).toMatchObject([{ move: 'left', to: 'a1' }]);
  expect(choicesAt(falling, 'b2')).toEqual([]);
  expect(choicesAt(fixed, 'a2')).toEqual([]);
});

it('goes by names or by nothing, and never by half an answer, when the module is too slow', async () => {
  let nowMs = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => (nowMs += 3000));
  onTestFinished(() => clock.mockRestore());
  expect(await choicesIn({ '../..': { cross: 'x./..', other: '.x/..', nought: 'o./..' } })).toEqual([]);
  const named = await choicesIn({ '../..': { a2: 'x./..', b2: '.x/..', a1: '../x.' } });
  expect(named.map(({ to }) => to)).toEqual(['a2', 'b2', 'a1']);
});

it('keeps both moves that fill one cell, and lets no premove choose between them', async () => {
  const choices = await choicesIn({ '../..': { cross: 'x./..', nought: 'o./..', other: '.x/..' } });
  expect(choicesAt(choices, 'a2').map(({ move }) => move)).toEqual(['cross', 'nought']);
  expect([premoveAmong(choices, { to: 'a2' }), premoveAmong(choices, { to: 'b2' })]).toEqual([
    undefined,
    'other',
  ]);
});
