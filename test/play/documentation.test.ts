import { readFileSync } from 'node:fs';
import { blake2b } from '@noble/hashes/blake2.js';
import { describe, expect, it } from 'vitest';
import * as play from '../../play/play.js';
import { PROJECT_ROOT, startProgram } from '../support/command.js';

const page = readFileSync(new URL('../../docs/clients/play.md', import.meta.url), 'utf8');
const found = (pattern: RegExp) => pattern.exec(page)?.[1] ?? '';
const SECRET = found(/the seed are both `(\w+)`/);

function table(firstHeading: string) {
  const rows = found(new RegExp(`^\\| ${firstHeading} \\|.*\n.*\n((?:\\|.*\n)+)`, 'm'));
  const cellsOf = (row: string) => row.replaceAll('`', '').slice(2, -2).split(' | ');
  return rows.trim().split('\n').map(cellsOf);
}

describe('docs/clients/play.md', () => {
  it('has the right commitments to choices', () => {
    expect(table('Game')).toHaveLength(5);
    for (const [game, number, seat, choice, commitment] of table('Game')) {
      const round = play.createRound({ game, number: Number(number), seats: [seat], choices: [choice] });
      expect(play.seal(round, seat, choice, SECRET).commitment).toBe(commitment);
    }
  });

  it('spells out the bytes of the first', () => {
    const bytes = Buffer.from(found(/```hex\n([^`]+)```/).replace(/\s/g, ''), 'hex');
    expect(Buffer.from(blake2b(bytes, { dkLen: 32 })).toString('hex')).toBe(table('Game')[0][4]);
  });

  it('has the right commitment to the seed', () => {
    expect(play.commitSeed(SECRET)).toBe(found(/The commitment to the seed is `(\w+)`/));
  });

  it('has the right rolls, one of them after rejected draws', () => {
    expect(table('Word').map((row) => row[4])).toEqual(['0', '0', '0', '0', '0', '9', '0', '0']);
    for (const [word, stream, index, sides, , draw, value] of table('Word')) {
      expect(play.createDice(SECRET, word).roll(stream, Number(index), Number(sides))).toBe(Number(value));
      expect((Number.parseInt(draw, 16) % Number(sides)) + 1).toBe(Number(value));
    }
  });

  it('has samples that print what they say', async () => {
    const samples = [...page.matchAll(/```js\n([^`]+)```/g)].map((match) => match[1]);
    expect(samples).toHaveLength(2);
    for (const input of samples) {
      const stdout = [...input.matchAll(/\/\/ → (.*\n)/g)].map((match) => match[1]).join('');
      const options = { input, cwd: PROJECT_ROOT, env: { FORCE_COLOR: '0' } };
      const running = startProgram(process.execPath, ['--input-type=module'], options);
      expect(await running.finished).toMatchObject({ code: 0, stdout });
    }
  });

  it('names every export', () => {
    expect(Object.keys(play).filter((name) => !page.includes(`\`${name}`))).toEqual([]);
  });
});
